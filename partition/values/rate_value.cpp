#include "partition/values/rate_value.h"

#include <numeric>

#include "shm/audit.h"
#include "shm/varint.h"

namespace shmdis::partition {
namespace {

using Wide = __uint128_t;

constexpr int64_t kUsPerMs = 1000;
// Times are cut short here, at 285 years.
constexpr int64_t kLongestUs = int64_t{1} << 53;
constexpr size_t kMostVarintBytes = 8;

constexpr int64_t to_ms(int64_t duration_us) { return (duration_us + kUsPerMs - 1) / kUsPerMs; }

}  // namespace

const ValueType RateState::kType{
    .name = "rate",
    .audit = [](shm::Audit&, const Item& item) { shm::Audit::require(is_well_formed(item.value()), "a bad rate"); },
    .encoding = [](const Item&) { return std::string_view("raw"); },
};

// The bytes are varints: `drained_`, then for each entry the time since the one before, and its amount.
bool RateState::is_well_formed(std::string_view bytes) {
  size_t numbers = 0;
  size_t run = 0;
  for (const char byte : bytes) {
    if (++run > kMostVarintBytes) return false;
    if ((byte & 0x80) != 0) continue;
    ++numbers;
    run = 0;
  }
  if (run != 0 || numbers < 3 || numbers % 2 == 0 || numbers / 2 > kMostEntries) return false;
  const RateState state(bytes);
  const auto is_in_range = [](const Use& use) { return use.amount > 0 && use.amount <= RatePolicy::kMostAmount; };
  return std::all_of(state.uses_, state.uses_ + state.size_, is_in_range) &&
         state.uses_[state.size_ - 1].time_us < kLongestUs;
}

RateState::RateState(std::string_view bytes) {
  if (bytes.empty()) return;
  const char* next = bytes.data();
  drained_ = static_cast<int64_t>(read_varint(next));
  for (int64_t time_us = 0; next != bytes.end();) {
    time_us += static_cast<int64_t>(read_varint(next));
    uses_[size_++] = {time_us, static_cast<int64_t>(read_varint(next))};
  }
}

std::string_view RateState::encode(char (&buffer)[kMostBytes]) const {
  char* end = write_varint(buffer, drained_);
  int64_t time_us = 0;
  for (const Use& use : std::span(uses_, size_)) {
    end = write_varint(write_varint(end, use.time_us - time_us), use.amount);
    time_us = use.time_us;
  }
  return {buffer, end};
}

int64_t RateState::total() const {
  return std::accumulate(uses_, uses_ + size_, int64_t{0},
                         [](int64_t sum, const Use& use) { return sum + use.amount; });
}

RateVerdict RateState::hit(const RatePolicy& policy, int64_t cost, int64_t now_us) {
  if (!empty() && uses_[size_ - 1].time_us > now_us) [[unlikely]] {
    const int64_t step_us = uses_[size_ - 1].time_us - now_us;
    for (Use& use : std::span(uses_, size_)) use.time_us = std::max<int64_t>(use.time_us - step_us, 0);
  }
  return policy.is_bucket() ? hit_bucket(policy, cost, now_us) : hit_window(policy, cost, now_us);
}

RateVerdict RateState::hit_window(const RatePolicy& policy, int64_t cost, int64_t now_us) {
  const int64_t period_us = policy.period_ms * kUsPerMs;
  const auto has_lapsed = [&](const Use& use) { return use.time_us + period_us <= now_us; };
  size_ = static_cast<size_t>(std::remove_if(uses_, uses_ + size_, has_lapsed) - uses_);
  drained_ = 0;

  int64_t spare = policy.limit - total();
  RateVerdict verdict{.allowed = cost <= std::max<int64_t>(spare, 0)};
  if (verdict.allowed) {
    if (cost > 0) add_to_window(policy, cost, now_us);
    spare -= cost;
  } else if (cost > policy.limit) {
    verdict.wait_ms = RateVerdict::kNever;
  } else {
    const Use* last_needed = uses_;
    for (int64_t freed = last_needed->amount; spare + freed < cost;) freed += (++last_needed)->amount;
    verdict.wait_ms = to_ms(last_needed->time_us + period_us - now_us);
  }
  end_us_ = empty() ? now_us : uses_[size_ - 1].time_us + period_us;
  verdict.remaining = std::max<int64_t>(spare, 0);
  verdict.reset_ms = to_ms(end_us_ - now_us);
  return verdict;
}

void RateState::add_to_window(const RatePolicy& policy, int64_t cost, int64_t now_us) {
  if (!empty()) {
    Use& last = uses_[size_ - 1];
    const int64_t slice_us = (policy.period_ms * kUsPerMs + kSlices - 1) / kSlices;
    const bool fixed = policy.algorithm == RateAlgorithm::fixed;
    if (fixed || size_ == kMostEntries || (policy.limit > kSlices && last.time_us >= now_us - now_us % slice_us)) {
      last = {fixed ? last.time_us : now_us, last.amount + cost};
      return;
    }
  }
  uses_[size_++] = {now_us, cost};
}

// One unit fills the bucket by period_us, and it drains by `limit` each microsecond.
RateVerdict RateState::hit_bucket(const RatePolicy& policy, int64_t cost, int64_t now_us) {
  const int64_t unit = policy.period_ms * kUsPerMs;
  const auto times = [](int64_t first, int64_t second) {
    return Wide{static_cast<uint64_t>(first)} * static_cast<uint64_t>(second);
  };
  const auto drain_time_us = [&](Wide volume) {
    return static_cast<int64_t>(std::min<Wide>((volume + policy.limit - 1) / policy.limit, kLongestUs));
  };
  const Wide capacity = times(policy.burst, unit);
  Wide level = 0;
  if (!empty()) {
    // Both guards matter only if the policy has changed.
    level = std::min(times(total(), unit) - (drained_ < unit ? drained_ : 0), capacity);
    level -= std::min(level, times(now_us - uses_[size_ - 1].time_us, policy.limit));
  }

  const Wide wanted = level + times(cost, unit);
  RateVerdict verdict{.allowed = wanted <= capacity};
  if (verdict.allowed) {
    if (policy.algorithm == RateAlgorithm::leaky) verdict.wait_ms = to_ms(drain_time_us(level));
    level = wanted;
  } else {
    verdict.wait_ms = cost > policy.burst ? RateVerdict::kNever : to_ms(drain_time_us(wanted - capacity));
  }
  const auto units = static_cast<int64_t>((level + unit - 1) / unit);
  uses_[0] = {now_us, units};
  size_ = units > 0 ? 1 : 0;
  drained_ = static_cast<int64_t>(times(units, unit) - level);
  end_us_ = now_us + drain_time_us(level);
  verdict.remaining = policy.burst - units;
  verdict.reset_ms = to_ms(end_us_ - now_us);
  return verdict;
}

RateVerdict hit_rate(Item& item, const RatePolicy& policy, int64_t cost, int64_t now_us) {
  RateState state(item.value());
  const RateVerdict verdict = state.hit(policy, cost, now_us);
  // A hit that uses nothing moves the deadline only if the policy has changed or the clock has gone back.
  const int64_t deadline_ms = state.end_us() / kUsPerMs;
  if (state.empty()) {
    item.remove();
  } else if ((verdict.allowed && cost > 0) || deadline_ms != item.deadline_ms()) {
    char buffer[RateState::kMostBytes];
    item.assign(Type::rate, state.encode(buffer), deadline_ms);
  }
  return verdict;
}

}  // namespace shmdis::partition
