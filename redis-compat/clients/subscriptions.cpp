#include "redis-compat/clients/subscriptions.h"

#include "redis-compat/clients/registry.h"
#include "redis-compat/engine/engine.h"
#include "redis-compat/glob.h"
#include "redis-compat/working_space.h"

namespace shmdis::compat {
namespace {

Registry registry_of(Engine& engine, Topic topic) { return {engine.keyspace(), static_cast<Registry::Kind>(topic)}; }

void update_mode(Engine& engine, Session& session) {
  const auto& all = session.subscriptions;
  const bool any = std::any_of(all.begin(), all.end(), [](const auto& names) { return !names.empty(); });
  engine.effects().set(session.modes, (session.modes & ~kSubscribed) | (any ? kSubscribed : 0));
}

}  // namespace

void subscribe(Engine& engine, Session& session, Topic topic, std::string_view name) {
  auto& names = session.subscriptions[static_cast<size_t>(topic)];
  if (!names.emplace(name).second) return;
  engine.effects().on_undo([&names, added = std::string(name)] { names.erase(added); });
  registry_of(engine, topic).add(name, engine.address_of(session));
  update_mode(engine, session);
}

void unsubscribe(Engine& engine, Session& session, Topic topic, std::string_view name) {
  auto& names = session.subscriptions[static_cast<size_t>(topic)];
  const auto found = names.find(name);
  if (found == names.end()) return;
  registry_of(engine, topic).remove(name, engine.address_of(session));
  engine.effects().on_undo([&names, removed = *found] { names.insert(removed); });
  names.erase(found);
  update_mode(engine, session);
}

void unsubscribe_from_all(Engine& engine, Session& session) {
  for (const Topic topic : {Topic::channel, Topic::pattern, Topic::shard_channel}) {
    const auto& names = session.subscriptions[static_cast<size_t>(topic)];
    while (!names.empty()) unsubscribe(engine, session, topic, *names.begin());
  }
}

bool anyone_subscribes(Engine& engine) {
  return !registry_of(engine, Topic::channel).empty() || !registry_of(engine, Topic::pattern).empty();
}

size_t publish(Engine& engine, Topic topic, std::string_view channel, std::string_view message, WorkingSpace* space) {
  size_t reached = 0;
  std::vector<Address> readers;
  const auto send = [&](std::initializer_list<std::string_view> parts) {
    if (readers.empty()) return;
    resp::Writer push;
    push.array(parts.size());
    for (const std::string_view part : parts) push.bulk(part);
    if (space != nullptr) space->take(2 * push.buffer().size());  // as a letter, and then in a mailbox
    engine.effects().send(readers, Mail::push, push.buffer().view());
    reached += readers.size();
  };
  registry_of(engine, topic).find(channel, readers);
  send({topic == Topic::channel ? "message" : "smessage", channel, message});
  if (topic != Topic::channel) return reached;

  Registry patterns = registry_of(engine, Topic::pattern);
  patterns.for_each_name([&](std::string_view pattern) {
    if (!glob_match(pattern, channel)) return;
    patterns.find(pattern, readers);
    send({"pmessage", pattern, channel, message});
  });
  return reached;
}

size_t count_subscribers(Engine& engine, Topic topic, std::string_view name) {
  std::vector<Address> readers;
  registry_of(engine, topic).find(name, readers);
  return readers.size();
}

void for_each_subscribed(Engine& engine, Topic topic, FunctionRef<void(std::string_view)> visit) {
  registry_of(engine, topic).for_each_name([&](std::string_view name) {
    if (count_subscribers(engine, topic, name) > 0) visit(name);
  });
}

}  // namespace shmdis::compat
