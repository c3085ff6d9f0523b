#pragma once

#include <bitset>
#include <map>
#include <string>
#include <vector>

#include "redis-compat/monitoring/statistics.h"
#include "redis-compat/table/command.h"

namespace shmdis::compat {

struct Command;

// Thrown for a rule that cannot be applied.
struct RuleError {
  std::string_view cause;  // in Redis's words
  std::string rule = {};   // may hold a password
};
inline constexpr std::string_view kBadRule = "Syntax error";
inline constexpr std::string_view kUnknownName = "Unknown command or category name in ACL";
inline constexpr std::string_view kUnclosedSelector = "Unmatched parenthesis in selector definition";

// Why a request is refused. Of two verdicts, the greater came nearer to allowing it.
struct Verdict {
  enum class Reason : uint8_t { none, command, key, auth, channel };

  Reason reason = Reason::none;
  size_t word = 0;  // the index of the key or channel

  [[nodiscard]] bool denied() const { return reason != Reason::none; }
  bool operator<(const Verdict& other) const { return std::pair(reason, word) < std::pair(other.reason, other.word); }
};

// Names and patterns may not, since white space separates them in files.
bool has_space(std::string_view text);

// Commands, with the keys and channels on which they may be used. It starts with none of any.
class Selector {
 public:
  // May leave the selector partly changed when it throws RuleError.
  void apply(std::string_view rule);

  // The request's arity must be right.
  [[nodiscard]] Verdict judge(const Command& command, Words words) const;
  [[nodiscard]] bool allows_everything() const { return all_keys_ && all_channels_ && commands_.all(); }
  [[nodiscard]] bool reads_every_key() const;
  // A subscription to a pattern needs that very pattern.
  [[nodiscard]] bool allows_channel(std::string_view name, bool is_pattern) const;

  [[nodiscard]] std::vector<std::string> key_rules() const;
  [[nodiscard]] std::vector<std::string> channel_rules() const;
  [[nodiscard]] std::vector<std::string> command_rules() const;
  // Rules that make this selector from a new one.
  [[nodiscard]] std::vector<std::string> rules() const;

 private:
  struct KeyPattern {
    std::string glob;
    bool read;
    bool write;
    bool is_prefix;  // plain text and then a star, as nearly all are
  };

  void add_key_pattern(std::string_view rule);
  void add_channel_pattern(std::string_view glob);
  void reset_commands(bool allow);
  void change_category(std::string_view name, bool allow);
  void change_named(const std::string& name, bool allow);
  void change(const Command& command, bool allow);
  [[nodiscard]] bool allows_command(const Command& command, Words words) const;
  [[nodiscard]] bool allows_key(std::string_view name, uint16_t flags) const;

  std::bitset<kMostCommands> commands_;                           // by id
  std::multimap<uint16_t, std::string> allowed_first_arguments_;  // of commands that are otherwise denied
  std::vector<std::string> command_rules_;                        // those since the last +@all or -@all
  std::vector<KeyPattern> keys_;
  std::vector<std::string> channels_;
  bool starts_from_all_ = false;
  bool all_keys_ = false;
  bool all_channels_ = false;
};

}  // namespace shmdis::compat
