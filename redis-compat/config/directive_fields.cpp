#include "redis-compat/config/directive_fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "redis-compat/event_classes.h"
#include "shm/decimal.h"

namespace shmdis::compat {
namespace {

constexpr size_t kMaxBindAddresses = 16;

Refusal store_bind(Settings& settings, const DirectiveValue& value) {
  settings.bind = split_at(value.text, " ");
  std::erase(settings.bind, "");
  return settings.bind.size() > kMaxBindAddresses ? "Too many bind addresses specified." : Refusal();
}

std::string spell_bind(const Settings& settings, const Syntax& /*syntax*/) { return join_words(settings.bind); }

Refusal store_policy(Settings& settings, const DirectiveValue& value) {
  settings.maxmemory_policy = partition::parse_policy(value.text).value();
  return std::nullopt;
}

std::string spell_policy(const Settings& settings, const Syntax& /*syntax*/) {
  return std::string(partition::policy_name(settings.maxmemory_policy));
}

OutputBufferLimit* find_output_limit(Settings& settings, std::string_view client_class) {
  if (client_class == "normal") return &settings.normal_output_limit;
  if (client_class == "replica" || client_class == "slave") return &settings.replica_output_limit;
  return client_class == "pubsub" ? &settings.pubsub_output_limit : nullptr;
}

// Any number of "CLASS HARD SOFT SECONDS". Classes that are not named keep their limits.
Refusal store_output_limits(Settings& settings, const DirectiveValue& value) {
  const std::vector<std::string> words = split_at(value.text, " ");
  if (words.size() % 4 != 0) return "Wrong number of arguments in buffer limit configuration.";
  for (size_t i = 0; i < words.size(); i += 4) {
    OutputBufferLimit* limit = find_output_limit(settings, lower_case(words[i]));
    if (limit == nullptr) return "Invalid client class specified in buffer limit configuration.";
    const std::optional<uint64_t> hard_bytes = parse_size_bytes(words[i + 1]);
    const std::optional<uint64_t> soft_bytes = parse_size_bytes(words[i + 2]);
    DirectiveValue seconds;
    if (!hard_bytes || !soft_bytes || parse_value({ValueKind::integer, 0, INT32_MAX}, words[i + 3], seconds)) {
      return "Error in hard, soft or soft_seconds setting in buffer limit configuration.";
    }
    *limit = {*hard_bytes, *soft_bytes, static_cast<uint64_t>(seconds.number)};
  }
  return std::nullopt;
}

std::string spell_output_limits(const Settings& settings, const Syntax& /*syntax*/) {
  const auto spell = [](const OutputBufferLimit& limit) {
    return fmt::format("{} {} {}", limit.hard_bytes, limit.soft_bytes, limit.soft_seconds);
  };
  return fmt::format("normal {} slave {} pubsub {}", spell(settings.normal_output_limit),
                     spell(settings.replica_output_limit), spell(settings.pubsub_output_limit));
}

Refusal store_client_memory(Settings& settings, const DirectiveValue& value) {
  const std::string_view text = value.text;
  settings.maxmemory_clients_is_percent = text.ends_with('%');
  if (settings.maxmemory_clients_is_percent) {
    const int64_t percent = parse_integer(text.substr(0, text.size() - 1)).value_or(-1);
    if (percent > 100) return "percentage argument must be less or equal to 100";
    settings.maxmemory_clients = static_cast<uint64_t>(percent);
    if (percent >= 0) return std::nullopt;
  } else if (const std::optional<uint64_t> size_bytes = parse_size_bytes(text)) {
    settings.maxmemory_clients = *size_bytes;
    return std::nullopt;
  }
  return "argument must be a memory or percent value";
}

std::string spell_client_memory(const Settings& settings, const Syntax& /*syntax*/) {
  const bool is_percent = settings.maxmemory_clients_is_percent && settings.maxmemory_clients != 0;
  return fmt::format("{}{}", settings.maxmemory_clients, is_percent ? "%" : "");
}

Refusal store_event_classes(Settings& settings, const DirectiveValue& value) {
  const std::optional<uint32_t> classes = parse_event_classes(value.text);
  if (!classes) return "Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'.";
  settings.notify_keyspace_events = *classes;
  return std::nullopt;
}

Refusal store_percentiles(Settings& settings, const DirectiveValue& value) {
  settings.latency_tracking_info_percentiles.clear();
  for (const std::string& word : split_at(value.text, " ")) {
    double percentile = 0;
    const char* const end = word.data() + word.size();
    const auto [stop, error] = std::from_chars(word.data(), end, percentile);
    if (stop != end || error != std::errc()) return "Invalid latency-tracking-info-percentiles parameters";
    const bool in_range = percentile >= 0 && percentile <= 100;
    if (!in_range) return "latency-tracking-info-percentiles parameters should sit between [0.0,100.0]";
    settings.latency_tracking_info_percentiles.push_back(percentile);
  }
  return std::nullopt;
}

std::string spell_percentiles(const Settings& settings, const Syntax& /*syntax*/) {
  std::vector<std::string> words;
  for (const double percentile : settings.latency_tracking_info_percentiles) {
    std::string& word = words.emplace_back(fmt::format("{:f}", percentile));
    word.erase(word.find_last_not_of('0') + 1);
    if (word.ends_with('.')) word.pop_back();
  }
  return join_words(words);
}

Refusal store_save_rules(Settings& settings, const DirectiveValue& value) {
  constexpr const char* kInvalid = "Invalid save parameters";
  std::vector<std::string> words = split_at(value.text, " ");
  std::erase(words, "");
  if (words.size() % 2 != 0) return kInvalid;
  settings.save_rules.clear();
  for (size_t index = 0; index < words.size(); index += 2) {
    const int64_t seconds = parse_integer(words[index]).value_or(-1);
    const int64_t changes = parse_integer(words[index + 1]).value_or(-1);
    if (seconds < 1 || changes < 0) return kInvalid;
    settings.save_rules.push_back({seconds, static_cast<uint64_t>(changes)});
  }
  return std::nullopt;
}

std::string spell_save_rules(const Settings& settings, const Syntax& /*syntax*/) {
  std::vector<std::string> words;
  for (const SaveRule& rule : settings.save_rules) words.push_back(fmt::format("{} {}", rule.seconds, rule.changes));
  return join_words(words);
}

Refusal store_primary(Settings& settings, const DirectiveValue& value) {
  settings.primary = {};
  if (value.text.empty() || lower_case(value.text) == "no one") return std::nullopt;
  const std::vector<std::string> words = split_at(value.text, " ");
  if (words.size() != 2) return "wrong number of arguments";
  const int64_t port = parse_integer(words[1]).value_or(-1);
  if (port < 0 || port > UINT16_MAX) return "Invalid master port";
  const auto is_printable = [](char byte) { return byte > ' ' && byte < 0x7f; };
  if (words[0].empty() || !std::ranges::all_of(words[0], is_printable)) return "Invalid master host";
  settings.primary = {words[0], static_cast<int>(port)};
  return std::nullopt;
}

Refusal store_snapshot_name(Settings& settings, const DirectiveValue& value) {
  if (value.text.empty()) return "dbfilename can't be empty";
  if (value.text.find('/') != std::string::npos) return "dbfilename can't be a path, just a filename";
  settings.dbfilename = value.text;
  return std::nullopt;
}

template <std::string Settings::*kMember>
Refusal store_shutdown_options(Settings& settings, const DirectiveValue& value) {
  std::vector<std::string> given = split_at(lower_case(value.text), " ");
  std::vector<std::string> options;
  std::erase(given, "default");
  for (const char* option : {"save", "nosave", "now", "force"}) {
    if (std::erase(given, option) != 0) options.emplace_back(option);
  }
  if (!given.empty()) return "argument(s) must be one of the following: default, save, nosave, now, force";
  settings.*kMember = options.empty() ? "default" : join_words(options);
  return (settings.*kMember).starts_with("save nosave")
             ? "shutdown options SAVE and NOSAVE can't be used simultaneously"
             : Refusal();
}

}  // namespace

constexpr Field kPrimaryField = {store_primary,
                                 [](const Settings& settings, const Syntax&) { return settings.primary.text(); }};
constexpr Field kSaveRulesField = {store_save_rules, spell_save_rules};
constexpr Field kSnapshotNameField = {store_snapshot_name, kField<&Settings::dbfilename>.spell};
constexpr Field kOnSigtermField = {store_shutdown_options<&Settings::shutdown_on_sigterm>,
                                   kField<&Settings::shutdown_on_sigterm>.spell};
constexpr Field kOnSigintField = {store_shutdown_options<&Settings::shutdown_on_sigint>,
                                  kField<&Settings::shutdown_on_sigint>.spell};
constexpr Field kBindField = {store_bind, spell_bind};
constexpr Field kPolicyField = {store_policy, spell_policy};
constexpr Field kOutputLimitsField = {store_output_limits, spell_output_limits};
constexpr Field kPercentilesField = {store_percentiles, spell_percentiles};
constexpr Field kClientMemoryField = {store_client_memory, spell_client_memory};
constexpr Field kEventClassesField = {
    store_event_classes,
    [](const Settings& settings, const Syntax&) { return spell_event_classes(settings.notify_keyspace_events); },
    [](const Settings& settings) { return abbreviate_event_classes(settings.notify_keyspace_events); },
};

}  // namespace shmdis::compat
