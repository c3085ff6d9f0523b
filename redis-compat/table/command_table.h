#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "redis-compat/table/command.h"
#include "shm/bytes.h"

namespace shmdis::compat {

// A row, with what the table works out from it.
struct Command : CommandRow {
  enum class KeyShape : uint8_t {
    none,
    one,      // at keys[0].start
    range,    // keys[0] is a plain range, and the only specification
    general,  // ask for_each_key
  };

  Group group;
  KeyShape key_shape;
  bool reaches_element;  // its one key is a collection
  uint16_t id;
  const Command* container;
  std::vector<const Command*> subcommands;

  [[nodiscard]] bool accepts_word_count(size_t count) const {
    return static_cast<int64_t>(count) == arity || (arity < 0 && static_cast<int64_t>(count) >= -arity);
  }
};

// Every command, gathered from the families. Immutable.
class CommandTable {
 public:
  static const CommandTable& instance();

  // In order of id, subcommands included.
  [[nodiscard]] const std::deque<Command>& all() const { return commands_; }
  // By name in any letter case, such as "GET" or "client|list". Null if there is none.
  [[nodiscard]] const Command* find(std::string_view name) const;

  // The command or subcommand that a request asks for, or null.
  [[nodiscard, gnu::always_inline]] const Command* resolve(Words words) const {
    const Folded folded = fold(words[0]);
    for (size_t index = folded.hash();; index = (index + 1) % kQuickPlaces) {
      if (quick_[index].name == folded && quick_[index].command != nullptr) [[likely]] {
        return quick_[index].command;
      }
      if (quick_[index].command == nullptr) return resolve_slowly(words);
    }
  }

 private:
  static constexpr size_t kQuickPlaces = 1024;

  // A name of 3 to 16 letters as its two ends, in lower case. No other text folds to the same.
  struct Folded {
    uint64_t front;
    uint64_t back;
    uint64_t size;

    bool operator==(const Folded& other) const {
      return ((front ^ other.front) | (back ^ other.back) | (size ^ other.size)) == 0;
    }
    [[nodiscard]] size_t hash() const { return (front + back * 31) * 0x9e3779b97f4a7c15 >> 54; }
  };
  struct QuickPlace {
    Folded name;
    const Command* command;
  };

  [[gnu::always_inline]] static Folded fold(std::string_view name) {
    constexpr uint64_t kLowerCase = 0x2020202020202020;
    const auto ends = [&]<class Word>(Word) -> Folded {
      return {load<Word>(name.data()) | kLowerCase, load<Word>(name.end() - sizeof(Word)) | kLowerCase, name.size()};
    };
    if (name.size() >= 8) return ends(uint64_t{});
    if (name.size() >= 4) return ends(uint32_t{});
    return name.size() >= 2 ? ends(uint16_t{}) : Folded{};
  }

  CommandTable();
  Command& add(const CommandRow& row, Group group);
  Command& container_named(std::string_view name, Group group);
  [[nodiscard]] const Command* resolve_slowly(Words words) const;

  QuickPlace quick_[kQuickPlaces] = {};
  std::vector<const Command*> other_fast_;  // fast commands whose names cannot be folded, such as RATE.HIT
  std::deque<Command> commands_;
  std::deque<std::string> help_names_;
  std::map<std::string_view, Command*> by_name_;
};

// Redis's error for a request that resolves to nothing, and for one with the wrong number of words.
std::string unknown_command_error(Words words);
std::string arity_error(const CommandRow& command);

}  // namespace shmdis::compat
