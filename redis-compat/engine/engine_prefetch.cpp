// What an engine does for a batch before any of it runs: finding its commands, and fetching what they will reach.
//
// The processor overlaps only the cache misses that lie within a few hundred instructions of each other. So each step
// is a short loop of its own, over the whole batch.
#include "partition/value_type.h"
#include "redis-compat/engine/engine.h"

namespace shmdis::compat {
namespace {

using partition::BodyHeader;
using partition::ValueType;

constexpr size_t kLeastForeseenRequests = 4;
// What was fetched for more would leave the cache before its turn.
constexpr size_t kMostPrefetchedKeys = 1024;

// Gives it room for this many, and gives up what a huge request left.
template <class T>
void fit(std::vector<T>& scratch, size_t count) {
  constexpr size_t kKeptCount = 64 * 1024;
  if (scratch.size() < count || scratch.capacity() > std::max(count, kKeptCount)) scratch = std::vector<T>(count);
}

}  // namespace

void Engine::prepare(const Session& session, const resp::Batch& batch) {
  fit(digests_, batch.word_count());
  fit(key_words_, batch.word_count());
  const std::string_view* const all_words = batch.words();
  uint64_t* const digests = digests_.data();
  std::fill_n(digests, batch.word_count(), 0);
  Request* request = requests_.data();
  uint32_t* const keys = key_words_.data();
  size_t key_count = 0;
  size_t element_requests = 0;

  for (const resp::Batch::Request& parsed : batch.requests()) {
    const Words words(all_words + parsed.first_word, parsed.word_count);
    const Command* command = commands_.resolve(words);
    if (command != nullptr && !command->accepts_word_count(words.size())) command = nullptr;
    *request++ = {command, words, digests + parsed.first_word};
    if (command == nullptr || command->key_shape == Command::KeyShape::none) continue;
    element_requests += command->reaches_element ? 1 : 0;
    const uint32_t start = parsed.first_word;
    if (command->key_shape == Command::KeyShape::general) [[unlikely]] {
      for_each_key(*command, words, [&](size_t index, uint16_t) {
        if (std::exchange(digests[start + index], 1) == 0) keys[key_count++] = start + static_cast<uint32_t>(index);
      });
      continue;
    }
    const KeySpec& spec = command->keys[0];
    const uint32_t first = start + static_cast<uint8_t>(spec.start);
    const uint32_t last = spec.last < 0 ? start + parsed.word_count + spec.last : first;
    for (uint32_t index = first; index <= last; index += spec.step) keys[key_count++] = index;
  }

  if (key_count == 0) return;

  const uint64_t seed = keyspace_.hash_seed();
  for (const uint32_t index : std::span(keys, key_count)) digests[index] = partition::digest_of(all_words[index], seed);

  const partition::Database database = *session.database;
  const auto space_of = [&](uint32_t index) -> const partition::Space& {
    return database.route({all_words[index], digests[index]}).data;
  };
  const size_t entry_bytes = space_of(keys[0]).typical_entry_bytes();
  const shm::Transaction::PeekScope peeking(transaction_);
  shm::Prefetcher prefetcher(keyspace_.base(), entry_bytes);
  for (const uint32_t index : std::span(keys, std::min(key_count, kMostPrefetchedKeys))) {
    prefetcher.add(space_of(index).table, digests[index]);
  }
  prefetcher.fetch_blocks();
  if (element_requests >= kLeastForeseenRequests)
    prefetch_bodies(*session.database, {requests_.data(), request}, entry_bytes != 0);
}

void Engine::prefetch_bodies(const partition::Database& database, std::span<const Request> requests, bool among_many) {
  // This finds each key once more, so it gives up, and returns false, where `fetch` turns out to have nothing to do.
  const auto for_each_body = [&](const auto& fetch) {
    int credit = 2;
    for (const auto& [command, words, digests] : requests) {
      if (command == nullptr || !command->reaches_element) continue;
      const size_t key = static_cast<uint8_t>(command->keys[0].start);
      const size_t last = words.size() - 1;
      const std::string_view name = words[command->group == Group::sorted_set ? last : std::min(key + 1, last)];
      bool fetched = false;
      keyspace_.glance_at(database, {words[key], digests[key]}, [&](const partition::Entry& entry) {
        fetched = entry.form == partition::Form::body &&
                  fetch(partition::value_type(entry.type), entry.body_header(keyspace_.base()), name);
      });
      credit += fetched ? 1 : -1;
      if (credit == 0) return false;
    }
    return true;
  };
  const auto fetch_root = [](const ValueType& type, const BodyHeader& header, std::string_view /*name*/) {
    shm::prefetch_bytes(&header, sizeof header + type.root_bytes);
    return true;
  };
  // The roots of a few collections stay in the cache.
  if (among_many && !for_each_body(fetch_root)) return;
  shm::Prefetcher prefetcher(keyspace_.base());
  for_each_body([&](const ValueType& type, const BodyHeader& header, std::string_view name) {
    if (type.foresee != nullptr) type.foresee(&header + 1, name, prefetcher);
    return type.foresee != nullptr;
  });
  prefetcher.fetch_blocks();
}

void Engine::prefetch(const Session& session, const resp::Batch& batch) {
  keyspace_.read_clock();
  prepare(session, batch);
}

}  // namespace shmdis::compat
