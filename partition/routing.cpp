#include "partition/routing.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>

namespace shmdis::partition {
namespace {

[[noreturn]] void refuse_overlap(uint32_t one, uint32_t other) {
  throw Refused(fmt::format("rule {} overlaps rule {}", std::max(one, other) + 1, std::min(one, other) + 1));
}

}  // namespace

void Routing::index_rules() {
  std::map<std::string_view, std::vector<uint32_t>> families;
  for (uint32_t index = 0; index < rules_.size(); ++index) {
    const Rule& rule = rules_[index];
    if (rule.numeric()) {
      families[rule.prefix].push_back(index);
    } else {
      spans_.push_back({rule.prefix + rule.first_text, rule.prefix + rule.last_text, {index}});
    }
  }
  for (auto& [prefix, rules] : families) {
    const auto first_of = [&](uint32_t index) { return rules_[index].first_number.value_or(0); };
    std::sort(rules.begin(), rules.end(), [&](uint32_t a, uint32_t b) { return first_of(a) < first_of(b); });
    for (size_t next = 1; next < rules.size(); ++next) {
      const uint32_t previous = rules[next - 1];
      if (first_of(rules[next]) <= rules_[previous].last_number.value_or(UINT64_MAX)) {
        refuse_overlap(previous, rules[next]);
      }
    }
    spans_.push_back({std::string(prefix) + '0', std::string(prefix) + '9', std::move(rules)});
  }
  std::sort(spans_.begin(), spans_.end(), [](const Span& a, const Span& b) { return a.first < b.first; });
  for (size_t next = 1; next < spans_.size(); ++next) {
    if (spans_[next - 1].reaches(spans_[next].first)) refuse_overlap(spans_[next - 1].rules[0], spans_[next].rules[0]);
  }
}

const Routing::Rule* Routing::rule_for(std::string_view name) const {
  auto span = std::partition_point(spans_.begin(), spans_.end(), [&](const Span& each) { return each.first <= name; });
  if (span == spans_.begin() || !(--span)->reaches(name)) return nullptr;
  const Rule& any = rules_[span->rules[0]];
  if (!any.numeric()) return &any;
  uint64_t number = 0;
  if (std::from_chars(name.data() + any.prefix.size(), name.end(), number).ec != std::errc()) return nullptr;
  const auto starts_in_time = [&](uint32_t index) { return rules_[index].first_number.value_or(0) <= number; };
  const auto after = std::partition_point(span->rules.begin(), span->rules.end(), starts_in_time);
  if (after == span->rules.begin()) return nullptr;
  const Rule& rule = rules_[after[-1]];
  return number <= rule.last_number.value_or(UINT64_MAX) ? &rule : nullptr;
}

uint32_t Routing::partition_of(const Key& key) const {
  if (const Rule* rule = rule_for(key.name)) return rule->partition;
  return hashed_.empty() ? key.slot() % partition_count_ : hashed_[key.slot() % hashed_.size()];
}

Routing Routing::resized(uint32_t partition_count) const {
  const auto require_present = [&](uint32_t partition, const std::string& place) {
    if (partition < partition_count) return;
    throw Refused(fmt::format("{} names partition {}, but the last is {}", place, partition, partition_count - 1));
  };
  for (size_t index = 0; index < rules_.size(); ++index) {
    require_present(rules_[index].partition, fmt::format("rule {}", index + 1));
  }
  for (const uint32_t partition : hashed_) require_present(partition, "\"hashed\"");
  Routing changed = *this;
  changed.partition_count_ = partition_count;
  return changed;
}

Layout Layout::heading_for(const Routing& goal) const {
  Layout next{goal, earlier};
  next.earlier.push_back(routing);
  std::erase(next.earlier, goal);
  return next;
}

uint32_t Layout::partitions_in_use() const {
  uint32_t count = routing.partition_count();
  for (const Routing& each : earlier) count = std::max(count, each.partition_count());
  return count;
}

std::string Layout::serialize() const {
  std::string lines = routing.json();
  for (const Routing& each : earlier) lines += '\n' + each.json();
  return lines;
}

}  // namespace shmdis::partition
