#include "redis-compat/acl/user.h"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>

#include "redis-compat/config/directive_syntax.h"
#include "resp/words.h"
#include "shm/hash.h"

namespace shmdis::compat {
namespace {

constexpr size_t kPasswordDigestChars = size_t{2} * SHA256_DIGEST_LENGTH;
constexpr std::string_view kNextSelector = "(";

std::string digest_password(std::string_view password) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(password.data()), password.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

Selector new_selector(ChannelAccess channels) {
  Selector selector;
  if (channels == ChannelAccess::allchannels) selector.apply("allchannels");
  return selector;
}

// Joins the words of each selector.
std::vector<std::string> gather_rules(std::span<const std::string> words) {
  std::vector<std::string> rules;
  for (auto first = words.begin(); first != words.end();) {
    auto last = first;
    if (first->starts_with('(')) {
      last = std::find_if(first, words.end(), [](const std::string& word) { return word.ends_with(')'); });
    }
    if (last == words.end()) throw RuleError{kUnclosedSelector, *first};
    rules.push_back(join_words({first, last + 1}));
    first = last + 1;
  }
  return rules;
}

}  // namespace

User::User(std::string_view name, ChannelAccess channels)
    : name_(name), serial_(name == kDefaultUser ? 0 : shm::random_seed()), selectors_{new_selector(channels)} {}

User User::make_default(std::string_view password) {
  User user(kDefaultUser, ChannelAccess::allchannels);
  for (const std::string_view rule : {"on", "allkeys", "allcommands"}) user.apply_rule(rule, {});
  user.set_only_password(password);
  return user;
}

std::string User::serialize() const {
  std::string line = fmt::format("{} {}", resp::quote_word(name_), serial_);
  const auto add = [&](const std::vector<std::string>& rules) {
    for (const std::string& rule : rules) line.append(" ").append(resp::quote_word(rule));
  };
  add(own_rules());
  for (const Selector& selector : selectors_) {
    line.append(" ").append(kNextSelector);
    add(selector.rules());
  }
  return line;
}

User User::parse(std::string_view line) {
  const std::vector<std::string> words = resp::split_words(line).value();
  User user(words.at(0), ChannelAccess::resetchannels);
  user.serial_ = std::stoull(words.at(1));
  user.selectors_.clear();
  for (const std::string& rule : std::span(words).subspan(2)) {
    if (rule == kNextSelector) {
      user.selectors_.emplace_back();
    } else if (user.selectors_.empty()) {
      user.apply_rule(rule, {});
    } else {
      user.selectors_.back().apply(rule);
    }
  }
  return user;
}

void User::apply(std::span<const std::string> words, ChannelAccess channels) {
  for (const std::string& rule : gather_rules(words)) {
    try {
      apply_rule(rule, channels);
    } catch (const RuleError& error) {
      throw RuleError{error.cause, rule};
    }
  }
}

void User::apply_rule(std::string_view rule, ChannelAccess channels) {
  if (rule.empty()) return;
  const std::string word = lower_case(rule);
  if (word == "on" || word == "off") {
    enabled_ = word == "on";
  } else if (word == "skip-sanitize-payload" || word == "sanitize-payload") {
    skips_sanitizing_ = word != "sanitize-payload";
  } else if (word == "nopass" || word == "resetpass") {
    no_password_ = word == "nopass";
    password_digests_.clear();
  } else if (word.find_first_of("><#!") == 0) {
    change_password(rule);
  } else if (rule.starts_with('(') && rule.ends_with(')')) {
    const auto inner_rules = resp::split_words(rule.substr(1, rule.size() - 2));
    if (!inner_rules) throw RuleError{kBadRule};
    Selector& selector = selectors_.emplace_back(new_selector(channels));
    for (const std::string& inner_rule : *inner_rules) selector.apply(inner_rule);
  } else if (word == "clearselectors") {
    selectors_.resize(1);
  } else if (word == "reset") {
    User fresh(name_, channels);
    fresh.succeed(*this);
    *this = std::move(fresh);
  } else {
    selectors_.front().apply(rule);
  }
}

void User::change_password(std::string_view rule) {
  const bool is_digest = rule[0] == '#' || rule[0] == '!';
  const std::string digest = is_digest ? std::string(rule.substr(1)) : digest_password(rule.substr(1));
  if (digest.size() != kPasswordDigestChars || digest.find_first_not_of("0123456789abcdef") != std::string::npos) {
    throw RuleError{
        "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters"};
  }
  if (rule[0] == '>' || rule[0] == '#') {
    if (std::ranges::count(password_digests_, digest) == 0) password_digests_.push_back(digest);
    no_password_ = false;
  } else if (std::erase(password_digests_, digest) == 0) {
    throw RuleError{"The password you are trying to remove from the user does not exist"};
  }
}

void User::set_only_password(std::string_view password) {
  no_password_ = password.empty();
  password_digests_.clear();
  if (!no_password_) password_digests_.push_back(digest_password(password));
}

bool User::accepts(std::string_view password) const {
  const std::string given = digest_password(password);
  const auto matches = [&](const std::string& digest) {
    return CRYPTO_memcmp(digest.data(), given.data(), kPasswordDigestChars) == 0;
  };
  return enabled_ && (no_password_ || std::ranges::any_of(password_digests_, matches));
}

Verdict User::judge(const Command& command, Words words) const {
  Verdict nearest;
  for (const Selector& selector : selectors_) {
    const Verdict verdict = selector.judge(command, words);
    if (!verdict.denied()) return verdict;
    nearest = std::max(nearest, verdict);
  }
  return nearest;
}

bool User::may_do_everything() const { return std::ranges::any_of(selectors_, &Selector::allows_everything); }

bool User::may_read_every_key_with(const Command& command, Words words) const {
  return std::ranges::any_of(selectors_, [&](const Selector& selector) {
    return selector.reads_every_key() && !selector.judge(command, words).denied();
  });
}

bool User::may_use_channel(std::string_view name, bool is_pattern) const {
  return std::ranges::any_of(selectors_,
                             [&](const Selector& selector) { return selector.allows_channel(name, is_pattern); });
}

std::vector<std::string> User::flags() const {
  std::vector<std::string> flags = {enabled_ ? "on" : "off"};
  if (no_password_) flags.emplace_back("nopass");
  flags.emplace_back(skips_sanitizing_ ? "skip-sanitize-payload" : "sanitize-payload");
  return flags;
}

std::vector<std::string> User::own_rules() const {
  std::vector<std::string> rules = flags();
  for (const std::string& digest : password_digests_) rules.push_back('#' + digest);
  return rules;
}

std::string User::describe() const {
  std::string line = fmt::format("user {} {} {}", name_, join_words(own_rules()), join_words(selectors_[0].rules()));
  for (const Selector& selector : std::span(selectors_).subspan(1)) {
    std::vector<std::string> rules = selector.rules();
    // Inside a selector, these would be read back as a quotation or as its end.
    for (std::string& rule : rules) {
      if (rule.find_first_of("\"'") != std::string::npos || rule.ends_with(')')) rule = resp::quote_word(rule);
    }
    line += fmt::format(" ({})", join_words(rules));
  }
  return line;
}

}  // namespace shmdis::compat
