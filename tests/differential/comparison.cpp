#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <span>
#include <utility>

#include "tests/differential/family.h"
#include "tests/differential/vocabulary.h"
#include "tests/support/text.h"

namespace shmdis::test {
namespace {

// Sorts runs of `width` elements by their first. Repeated runs are dropped if `unique`.
void sort_entries(std::vector<Reply>& elements, std::size_t width, bool unique) {
  if (elements.size() % width != 0) return;
  std::vector<std::span<Reply>> entries;
  for (std::size_t i = 0; i < elements.size(); i += width) entries.emplace_back(&elements[i], width);
  std::sort(entries.begin(), entries.end(), [](auto left, auto right) { return left[0].text < right[0].text; });
  if (unique) {
    const auto same = [](auto left, auto right) { return std::equal(left.begin(), left.end(), right.begin()); };
    entries.erase(std::unique(entries.begin(), entries.end(), same), entries.end());
  }
  std::vector<Reply> sorted;
  sorted.reserve(elements.size());
  for (const auto entry : entries) std::move(entry.begin(), entry.end(), std::back_inserter(sorted));
  elements = std::move(sorted);
}

Reply ask_plainly(Client& server, const Command& command) { return server(command); }

template <std::size_t kWidth>
Reply ask_sorted(Client& server, const Command& command) {
  Reply reply = server(command);
  sort_entries(reply.elements, kWidth, false);
  return reply;
}

Reply ask_for_type(Client& server, const Command& command) {
  const Reply reply = server(command);
  return reply.is_error() ? reply : Reply{reply.type, reply.nil};
}

Reply ask_for_full_scan(Client& server, const Command& command) {
  const std::string name = lower_case(command.words[0]);
  const std::size_t cursor = name == "scan" ? 1 : 2;
  if (cursor >= command.words.size() || command.words[cursor] != "0") return ask_for_type(server, command);

  Reply all{Reply::Type::array};
  Command next = command;
  do {
    Reply page = server(next);
    if (!page.is_aggregate()) return page;
    all.elements.insert(all.elements.end(), page[1].elements.begin(), page[1].elements.end());
    next.words[cursor] = page[0].text;
  } while (next.words[cursor] != "0");

  // How many digits of a score ZSCAN prints depends on Redis's encoding of the set.
  for (std::size_t i = 1; name == "zscan" && i < all.elements.size(); i += 2) {
    all.elements[i].text = fmt::format("{}", std::strtod(all.elements[i].text.c_str(), nullptr));
  }
  const bool no_values = lower_case(command.encode()).find("\nnovalues\r") != std::string::npos;
  sort_entries(all.elements, name == "zscan" || (name == "hscan" && !no_values) ? 2 : 1, true);
  return all;
}

// The scalars of a reply, in order.
void collect_leaves(Reply& reply, std::vector<Reply*>& leaves) {
  if (!reply.is_aggregate() && !reply.nil && !reply.is_error() && !reply.is_closed()) leaves.push_back(&reply);
  for (Reply& element : reply.elements) collect_leaves(element, leaves);
}

Command lookup_of(const Command& sampling, const std::string& pick) {
  const std::string name = lower_case(sampling.words[0]);
  if (name == "randomkey") return {"EXISTS", pick};
  return {name == "hrandfield" ? "HGET" : name == "zrandmember" ? "ZSCORE" : "SISMEMBER", sampling.words[1], pick};
}

// Blanks each pick that is in the data, with its right value, and is not a forbidden repeat.
Reply ask_for_sample(Client& server, const Command& command) {
  Reply reply = server(command);
  std::vector<Reply*> leaves;
  collect_leaves(reply, leaves);
  const bool may_repeat = command.words.size() > 2 && command.words[2].starts_with('-');
  const std::size_t width = command.words.size() > 3 ? 2 : 1;
  std::vector<Command> lookups;
  for (std::size_t i = 0; i + width <= leaves.size(); i += width)
    lookups.push_back(lookup_of(command, leaves[i]->text));

  std::set<std::string> seen;
  Reply** pick = leaves.data();
  for (const Reply& found : server.pipeline(lookups)) {
    const bool fresh = seen.insert(pick[0]->text).second;
    if (!found.nil && found != 0 && (fresh || may_repeat)) pick[0]->text = "(a member)";
    if (width == 2 && found.text == pick[1]->text) pick[1]->text = "(its value)";
    pick += width;
  }
  return reply;
}

// Each popped member must be gone. Had it never been there, putting it back shows in a later reply.
Reply ask_for_pop(Client& server, const Command& command) {
  Reply reply = server(command);
  std::vector<Reply*> leaves;
  collect_leaves(reply, leaves);
  if (leaves.empty()) return reply;
  Command put_back = {"SADD", command.words[1]};
  for (Reply* member : leaves) put_back.words.push_back(std::exchange(member->text, "(a member)"));
  return {Reply::Type::array, false, "", {reply, server({"EXISTS", command.words[1]}), server(put_back)}};
}

Reply ask_in_transaction(Client& server, const Command& command) {
  return {Reply::Type::array, false, "", server.pipeline({"MULTI", command, "EXEC"})};
}

Reply ask_for_distances(Client& server, const Command& command) {
  Reply reply = server(command);
  for (Reply& found : reply.elements) found.elements.at(0) = {};
  return reply;
}

Reply ask_with_messages(Client& server, const Command& command) {
  server.send_raw(command.encode() + Command("PING END").encode());
  Reply all{Reply::Type::array};
  for (Reply reply = server.read(); reply != "END" && reply != "[pong, END]"; reply = server.read()) {
    if (reply.is_closed()) return reply;
    // Unsubscribing from everything pairs names with counts in any order.
    const bool any_name = command.words.size() == 1 && reply.is_aggregate() && reply[0].text.ends_with("unsubscribe");
    if (any_name) all.elements.push_back(std::exchange(reply.elements[1], {}));
    all.elements.push_back(std::move(reply));
  }
  std::ranges::sort(all.elements, {}, &Reply::plain);
  return all;
}

constexpr std::int64_t kToleranceSeconds = 10;

}  // namespace

bool Comparison::agree(const Reply& first, const Reply& second) const {
  if (first == second) return true;
  if (tolerance == 0 || first.type != second.type || first.nil != second.nil) return false;
  if (first.type == Reply::Type::integer) {
    const auto [low, high] = std::minmax({first.number(), second.number()});
    return low > 0 && high < exact_from && high - low <= tolerance;
  }
  return first.is_aggregate() &&
         std::equal(first.elements.begin(), first.elements.end(), second.elements.begin(), second.elements.end(),
                    [this](const Reply& left, const Reply& right) { return agree(left, right); });
}

constinit const Comparison kExact{ask_plainly};
constinit const Comparison kUnordered{ask_sorted<1>};
constinit const Comparison kUnorderedPairs{ask_sorted<2>};
constinit const Comparison kTypeOnly{ask_for_type};
constinit const Comparison kSecondsLeft{ask_plainly, kToleranceSeconds};
constinit const Comparison kMillisecondsLeft{ask_plainly, kToleranceSeconds * 1000};
constinit const Comparison kDeadlineSeconds{ask_plainly, kToleranceSeconds, kFixedDeadlinesSeconds};
constinit const Comparison kDeadlineMilliseconds{ask_plainly, kToleranceSeconds * 1000, kFixedDeadlinesSeconds * 1000};
constinit const Comparison kFullScan{ask_for_full_scan};
constinit const Comparison kRandomSample{ask_for_sample};
constinit const Comparison kRandomPop{ask_for_pop};
constinit const Comparison kUnblocked{ask_in_transaction};
constinit const Comparison kDistances{ask_for_distances};
constinit const Comparison kWithMessages{ask_with_messages};

}  // namespace shmdis::test
