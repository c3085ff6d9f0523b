#include "redis-compat/clients/subscriptions.h"
#include "redis-compat/cluster/agent_mail.h"
#include "redis-compat/engine/engine.h"
#include "redis-compat/glob.h"
#include "redis-compat/working_space.h"

namespace shmdis::compat {
namespace {

void confirm(const Call& call, Topic topic, std::optional<std::string_view> name) {
  const auto size_of = [&](Topic each) { return call.session.subscriptions[static_cast<size_t>(each)].size(); };
  call.reply.push(3);
  call.reply.bulk(call.command.name);
  name ? call.reply.bulk(*name) : call.reply.null();
  const size_t count =
      topic == Topic::shard_channel ? size_of(topic) : size_of(Topic::channel) + size_of(Topic::pattern);
  call.reply.integer(static_cast<int64_t>(count));
}

template <Topic kTopic>
void subscribe_to(Call& call) {
  if (kTopic == Topic::shard_channel && call.caller == Call::Caller::transaction) {
    fail("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client");
  }
  for (const std::string_view name : call.words.subspan(1)) {
    subscribe(call.engine, call.session, kTopic, name);
    confirm(call, kTopic, name);
  }
}

template <Topic kTopic>
void unsubscribe_from(Call& call) {
  std::vector<std::string> names(call.words.begin() + 1, call.words.end());
  const auto& current = call.session.subscriptions[static_cast<size_t>(kTopic)];
  if (names.empty()) names.assign(current.begin(), current.end());
  if (names.empty()) confirm(call, kTopic, std::nullopt);
  for (const std::string& name : names) {
    unsubscribe(call.engine, call.session, kTopic, name);
    confirm(call, kTopic, name);
  }
}

template <Topic kTopic>
void publish_to(Call& call) {
  if (kTopic == Topic::channel && call.engine.cluster() != nullptr) {
    tell_agent(call, AgentOrder::Kind::publish, call.words.subspan(1));
  }
  WorkingSpace space(call.engine);
  space.take(2 * call.engine.effects().mail_bytes());  // from earlier in a transaction or script
  call.reply.integer(static_cast<int64_t>(publish(call.engine, kTopic, call[1], call[2], &space)));
}

template <Topic kTopic>
void list_channels(Call& call) {
  if (call.size() > 3) call.fail_subcommand_syntax();
  const auto start = call.reply.defer();
  size_t count = 0;
  for_each_subscribed(call.engine, kTopic, [&](std::string_view name) {
    if (call.size() == 3 && !glob_match(call[2], name)) return;
    call.reply.bulk(name);
    ++count;
  });
  call.reply.finish_array(start, count);
}

template <Topic kTopic>
void count_by_channel(Call& call) {
  call.reply.array(2 * (call.size() - 2));
  for (const std::string_view name : call.words.subspan(2)) {
    call.reply.field(name, static_cast<int64_t>(count_subscribers(call.engine, kTopic, name)));
  }
}

void count_patterns(Call& call) {
  int64_t count = 0;
  for_each_subscribed(call.engine, Topic::pattern, [&](std::string_view) { ++count; });
  call.reply.integer(count);
}

constexpr uint32_t kPubSubFlags = kPubSub | kLoading | kStale;
constexpr uint32_t kSubscribing = kPubSubFlags | kNoScript | kWhileSubscribed;
constexpr uint32_t kUnsubscribing = kSubscribing | kAfterMail;
using enum Topic;

// clang-format off
constexpr CommandRow kPubsubRows[] = {
    {"subscribe", subscribe_to<channel>, -2, kSubscribing | kDenyOom, {},
     "channel [channel ...]", "Listens to channels."},
    {"psubscribe", subscribe_to<pattern>, -2, kSubscribing | kDenyOom, {},
     "pattern [pattern ...]", "Listens to every channel that matches a pattern."},
    {"ssubscribe", subscribe_to<shard_channel>, -2, kSubscribing | kDenyOom, {keys_from(1, kNotKey)},
     "shardchannel [shardchannel ...]", "Listens to shard channels."},
    {"unsubscribe", unsubscribe_from<channel>, -1, kUnsubscribing, {},
     "[channel [channel ...]]", "Stops listening to some or all channels."},
    {"punsubscribe", unsubscribe_from<pattern>, -1, kUnsubscribing, {},
     "[pattern [pattern ...]]", "Stops listening to some or all patterns."},
    {"sunsubscribe", unsubscribe_from<shard_channel>, -1, kUnsubscribing, {keys_from(1, kNotKey)},
     "[shardchannel [shardchannel ...]]", "Stops listening to some or all shard channels."},
    {"publish", publish_to<channel>, 3, kPubSubFlags | kFast | kMayWrite, {},
     "channel message", "Sends a message to a channel's listeners."},
    {"spublish", publish_to<shard_channel>, 3, kPubSubFlags | kFast | kMayWrite, {key_at(1, kNotKey)},
     "shardchannel message", "Sends a message to a shard channel's listeners."},
    {"pubsub|channels", list_channels<channel>, -2, kPubSubFlags, {},
     "[pattern]", "Lists the channels that have listeners."},
    {"pubsub|shardchannels", list_channels<shard_channel>, -2, kPubSubFlags, {},
     "[pattern]", "Lists the shard channels that have listeners."},
    {"pubsub|numsub", count_by_channel<channel>, -2, kPubSubFlags, {},
     "[channel [channel ...]]", "Counts the listeners of each channel."},
    {"pubsub|shardnumsub", count_by_channel<shard_channel>, -2, kPubSubFlags, {},
     "[shardchannel [shardchannel ...]]", "Counts the listeners of each shard channel."},
    {"pubsub|numpat", count_patterns, 2, kPubSubFlags, {},
     "", "Counts the patterns that have listeners."},
};
// clang-format on

}  // namespace

Family pubsub_commands() { return {Group::pubsub, kPubsubRows}; }

}  // namespace shmdis::compat
