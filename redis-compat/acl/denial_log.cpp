#include "redis-compat/acl/denial_log.h"

#include "partition/values/list_value.h"
#include "redis-compat/server_state.h"

namespace shmdis::compat {
namespace {

using partition::End;

constexpr std::string_view kLogName = "denials";
constexpr std::string_view kCountName = "denial count";
constexpr size_t kEntriesSearched = 10;
constexpr int64_t kRepeatWindowMs = 60000;
constexpr std::array kTexts = {&Denial::object, &Denial::user, &Denial::client};

std::string encode(const Denial& denial) {
  std::string bytes(bytes_of(denial.facts));
  for (const auto text : kTexts) bytes.append(bytes_of((denial.*text).size())).append(denial.*text);
  return bytes;
}

Denial decode(std::string_view bytes) {
  Denial denial{load<Denial::Facts>(bytes.data())};
  bytes.remove_prefix(sizeof(Denial::Facts));
  for (const auto text : kTexts) {
    denial.*text = bytes.substr(sizeof(size_t), load<size_t>(bytes.data()));
    bytes.remove_prefix(sizeof(size_t) + (denial.*text).size());
  }
  return denial;
}

bool repeats(const Denial& denial, const Denial& earlier) {
  return denial.facts.reason == earlier.facts.reason && denial.facts.context == earlier.facts.context &&
         denial.facts.updated_ms - earlier.facts.updated_ms <= kRepeatWindowMs && denial.object == earlier.object &&
         denial.user == earlier.user;
}

int64_t take_id(partition::Keyspace& keyspace) {
  partition::Item item = system_item(keyspace, kCountName);
  const int64_t id = item ? load<int64_t>(item.value().data()) : 0;
  item.assign(partition::Type::string, bytes_of(id + 1), partition::kNoDeadline);
  return id;
}

std::vector<std::string> newest(const partition::ListValue& log, size_t most) {
  std::vector<std::string> entries;
  if (const size_t count = std::min(most, log.size()); count > 0) {
    log.for_each(End::front, 0, count, [&](std::string_view bytes) { entries.emplace_back(bytes); });
  }
  return entries;
}

}  // namespace

void log_denial(partition::Keyspace& keyspace, Denial denial, uint64_t most_entries) {
  partition::Item item = system_item(keyspace, kLogName);
  partition::ListValue log(item);
  for (const std::string& bytes : newest(log, kEntriesSearched)) {
    const Denial earlier = decode(bytes);
    if (!repeats(denial, earlier)) continue;
    denial.facts.created_ms = earlier.facts.created_ms;
    denial.facts.count += earlier.facts.count;
    denial.facts.id = earlier.facts.id;
    log.remove(End::front, bytes, 1);
    break;
  }
  const bool is_new = denial.facts.count == 1;
  if (is_new) denial.facts.id = take_id(keyspace);
  log.push(End::front, encode(denial));
  if (log.size() > most_entries) log.drop(End::back, log.size() - most_entries);
}

std::vector<Denial> latest_denials(partition::Keyspace& keyspace, size_t most) {
  partition::Item item = system_item(keyspace, kLogName);
  std::vector<Denial> denials;
  std::ranges::transform(newest(partition::ListValue(item), most), std::back_inserter(denials), decode);
  return denials;
}

void clear_denials(partition::Keyspace& keyspace) {
  if (partition::Item item = system_item(keyspace, kLogName)) item.remove();
}

}  // namespace shmdis::compat
