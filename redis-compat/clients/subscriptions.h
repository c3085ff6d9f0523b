// Who subscribes to what, across all threads. Each function runs inside a transaction.
#pragma once

#include "redis-compat/clients/session.h"

namespace shmdis::compat {

class Engine;
class WorkingSpace;

// Both do nothing if it is so already.
void subscribe(Engine& engine, Session& session, Topic topic, std::string_view name);
void unsubscribe(Engine& engine, Session& session, Topic topic, std::string_view name);
void unsubscribe_from_all(Engine& engine, Session& session);

// Without a lock: false if a message to any channel would reach nobody.
bool anyone_subscribes(Engine& engine);
// `topic` is a channel or a shard channel. Returns how many subscriptions the message reached. It is copied for each
// pattern that matches, out of `space` if there is one.
size_t publish(Engine& engine, Topic topic, std::string_view channel, std::string_view message,
               WorkingSpace* space = nullptr);

size_t count_subscribers(Engine& engine, Topic topic, std::string_view name);
// Visits the names that have a subscriber.
void for_each_subscribed(Engine& engine, Topic topic, FunctionRef<void(std::string_view)> visit);

}  // namespace shmdis::compat
