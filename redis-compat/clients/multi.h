// A session's side of MULTI and WATCH.
#pragma once

#include "redis-compat/call.h"
#include "redis-compat/clients/session.h"

namespace shmdis::compat {

void enqueue(CommandQueue& queue, const Command& command, Words words);
// Of all its commands, one after another.
std::vector<std::string_view> words_of(const CommandQueue& queue);

// These run inside a transaction.
void watch(Engine& engine, Session& session, const partition::Key& key);
// Removes the keys' notes. Returns whether they were all still there, that is, whether no key has changed.
bool remove_watches(Engine& engine, std::span<const WatchedKey> keys);
// Leaves MULTI and forgets the watched keys, when the transaction commits. Returns whether none of them has changed.
bool end_multi(Engine& engine, Session& session);

// Leaves MULTI at once.
void drop_queue(Session& session);

}  // namespace shmdis::compat
