// Rate limits.
#include "redis-compat/cluster/agent_mail.h"
#include "redis-compat/engine/engine.h"
#include "redis-compat/limits/range.h"
#include "redis-compat/limits/throttle.h"

namespace shmdis::compat {
namespace {

// The keyspace's time is too coarse. Read under a key's lock, this one also rises from each hit on it to the next.
template <class Unit>
int64_t precise_time() {
  return std::chrono::duration_cast<Unit>(std::chrono::system_clock::now().time_since_epoch()).count();
}

void reply_integers(const Call& call, std::initializer_list<int64_t> numbers) {
  call.reply.array(numbers.size());
  for (const int64_t number : numbers) call.reply.integer(number);
}

// The number after `keyword`, which is the only option that there is.
std::optional<int64_t> sole_option(Options options, std::string_view keyword) {
  if (!options) return std::nullopt;
  if (options.left() != 2 || !options.take(keyword)) fail(kSyntaxError);
  return to_integer(options.next());
}

// A later command of the same transaction may copy what this one has changed.
void forget_copies_on_undo(const Call& call) {
  call.engine.effects().on_undo([&engine = call.engine] { engine.rate_policies().forget(); });
}

// In a cluster, the reply comes once every host has the change.
void reply_when_shared(const Call& call, std::string_view reply) {
  if (!ask_agent(call, AgentOrder::Kind::share_policies, {&reply, 1})) call.reply.raw(reply);
}

void set_policy(Call& call) {
  const int64_t burst = sole_option(call.options(5), "burst").value_or(0);
  store_rate_policy(call.keyspace, call[1], make_rate_policy(call[2], to_integer(call[3]), to_integer(call[4]), burst));
  forget_copies_on_undo(call);
  reply_when_shared(call, "+OK\r\n");
}

void get_policy(Call& call) {
  const std::optional<RatePolicy> policy = find_rate_policy(call.keyspace, call[1]);
  if (!policy) return call.reply.null();
  call.reply.map(4);
  call.reply.field("algorithm", algorithm_name(*policy));
  call.reply.field("limit", policy->limit);
  call.reply.field("period_ms", policy->period_ms);
  call.reply.field("burst", policy->burst);
}

void list_policies(Call& call) {
  const auto policies = all_rate_policies(call.keyspace);
  call.reply.array(policies.size());
  for (const auto& [name, policy] : policies) call.reply.bulk(name);
}

void delete_policy(Call& call) {
  reply_when_shared(call, remove_rate_policy(call.keyspace, call[1]) ? ":1\r\n" : ":0\r\n");
}

void hit(Call& call) {
  const int64_t cost = in_range("cost", sole_option(call.options(3), "cost").value_or(1), 0, RatePolicy::kMostAmount);
  Item item = call.write(1, Type::rate);
  const RatePolicy* policy = call.engine.rate_policies().find(call.keyspace, call.engine.state(), call[2]);
  if (policy == nullptr) fail("ERR no such rate policy '{}'", excerpt(call[2], partition::kMostNameBytes));
  const partition::RateVerdict verdict = hit_rate(item, *policy, cost, precise_time<std::chrono::microseconds>());
  if (verdict.allowed && cost > 0) call.notify(item, kEventModule, "rate.hit");
  reply_integers(call, {verdict.allowed ? 1 : 0, verdict.remaining, verdict.wait_ms, verdict.reset_ms});
}

// As in redis-cell and Dragonfly, the key is a string that holds the arrival time in nanoseconds.
void throttle(Call& call) {
  constexpr int64_t kNsPerSecond = 1'000'000'000;
  constexpr int64_t kNsPerMs = 1'000'000;
  if (call.size() > 6) call.fail_arity();
  const auto number = [&](size_t index, int64_t least, int64_t most) {
    return to_integer_in(call[index], least, most, kNotAnInteger);
  };
  const int64_t interval_ns = number(4, 0, INT64_MAX / kNsPerSecond) * kNsPerSecond / number(3, 1, INT64_MAX);
  if (interval_ns == 0) fail("ERR zero rates are not supported");
  const int64_t most_units = Throttle::kLongestNs / interval_ns;
  const Throttle rule{number(2, 0, most_units - 1) + 1, interval_ns};
  const int64_t quantity = call.size() == 6 ? number(5, 0, most_units) : 1;

  Item item = call.write(1, Type::string);
  const Throttle::Verdict verdict =
      rule.apply(item ? to_integer(item.value()) : 0, quantity, precise_time<std::chrono::nanoseconds>());
  if (!verdict.limited && quantity > 0) {
    item.assign(Type::string, IntegerText(verdict.arrival_ns).view(), verdict.arrival_ns / kNsPerMs);
    call.notify(item, kEventModule, "cl.throttle");
  }
  reply_integers(
      call, {verdict.limited ? 1 : 0, rule.limit, verdict.remaining, verdict.retry_seconds, verdict.reset_seconds});
}

// clang-format off
constexpr CommandRow kPolicyRows[] = {
    {"rate.set", set_policy, -5, kAdmin | kMayWrite, {},
     "policy <FIXED | SLIDING | TOKEN | LEAKY> limit period_ms [BURST size]", "Creates or changes a rate policy."},
    {"rate.get", get_policy, 2, kLoading | kStale, {},
     "policy", "Gives a rate policy's algorithm, limit, period and burst."},
    {"rate.list", list_policies, 1, kLoading | kStale, {},
     "", "Lists the names of the rate policies."},
    {"rate.del", delete_policy, 2, kAdmin | kMayWrite, {},
     "policy", "Removes a rate policy."},
};
constexpr CommandRow kHitRows[] = {
    {"rate.hit", hit, -3, kWrite | kDenyOom | kFast, {key_at(1, kRW | kAccess | kUpdate)},
     "key policy [COST amount]", "Counts a request against a key's quota, if the policy allows it."},
    {"cl.throttle", throttle, -5, kWrite | kDenyOom | kFast, {key_at(1, kRW | kAccess | kUpdate)},
     "key max_burst count period [quantity]", "Applies the generic cell rate algorithm, as redis-cell does."},
};
// clang-format on

}  // namespace

Family rate_policy_commands() { return {Group::server, kPolicyRows}; }
Family rate_commands() { return {Group::generic, kHitRows}; }

}  // namespace shmdis::compat
