#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "partition/key.h"

namespace shmdis::partition {

inline constexpr uint32_t kMostPartitions = 1024;

// A change to a dictionary that cannot be made. The text gives the reason, and names the place in a range table.
class Refused : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Which partition each key belongs in: by the rule of a range table that covers it, or else by its slot.
// docs/dictionaries.md describes the table. A plain value, private to a thread.
class Routing {
 public:
  static constexpr size_t kMostJsonBytes = 1024 * 1024;

  explicit Routing(uint32_t partition_count = 1) : partition_count_(partition_count) {}
  // A table that states no number of partitions gets as many as its rules need, and at least `least_partitions`.
  // Throws Refused.
  static Routing from_json(std::string_view json, uint32_t least_partitions = 1);
  // On one line. `from_json` reads it back.
  [[nodiscard]] std::string json() const;
  // Throws Refused if the table names a partition that would be gone.
  [[nodiscard]] Routing resized(uint32_t partition_count) const;

  [[nodiscard]] uint32_t partition_count() const { return partition_count_; }
  [[nodiscard]] bool has_table() const { return !rules_.empty() || !hashed_.empty(); }
  [[nodiscard]] uint32_t partition_of(const Key& key) const;

  bool operator==(const Routing&) const = default;

 private:
  // Both ends are included. A rule has numbers or texts for its ends, never both.
  struct Rule {
    std::string prefix;
    std::optional<uint64_t> first_number;
    std::optional<uint64_t> last_number;
    std::string first_text;
    std::string last_text;  // covers every name that begins with it
    uint32_t partition = 0;

    [[nodiscard]] bool numeric() const { return first_number || last_number; }
    bool operator==(const Rule&) const = default;
  };
  // The names from `first` up to those that begin with `last`. Spans do not overlap. A span has one rule of text, or
  // all the numeric rules of one prefix in order.
  struct Span {
    std::string first;
    std::string last;
    std::vector<uint32_t> rules;

    [[nodiscard]] bool reaches(std::string_view name) const { return name.substr(0, last.size()) <= last; }
    bool operator==(const Span&) const = default;
  };
  class Reader;
  friend struct Layout;

  void index_rules();
  [[nodiscard]] const Rule* rule_for(std::string_view name) const;

  uint32_t partition_count_;
  std::vector<Rule> rules_;
  std::vector<uint32_t> hashed_;  // where the keys that no rule covers go; everywhere if empty
  std::vector<Span> spans_;
};

// Where a database's keys are. While it is being repartitioned, a key may still be where an earlier routing put it.
struct Layout {
  Routing routing;
  std::vector<Routing> earlier;

  // This layout's keys, on their way to another routing.
  [[nodiscard]] Layout heading_for(const Routing& goal) const;
  [[nodiscard]] bool moving() const { return !earlier.empty(); }
  [[nodiscard]] uint32_t partitions_in_use() const;

  [[nodiscard]] std::string serialize() const;
  static Layout parse(std::string_view serialized);
};

}  // namespace shmdis::partition
