#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "tests/support/client.h"

// The differential test sends the same random commands to shmdis and to the Redis named by $SHMDIS_TEST_REDIS, and
// expects the same replies and the same keyspace. Each family of commands is a file with a list of forms.
// $SHMDIS_TEST_SEED and $SHMDIS_TEST_LENGTH (commands for each protocol version) select another or a longer run.
//
// A form's pattern is a line of words:
//
//   GET  16          itself
//   key  value       a placeholder, in lower case, from vocabulary.cpp or the family's own `words`
//   [a b]            present or not
//   (a | b c)        one of them; also allowed inside the other brackets
//   {a b}            one to four times
//   #{a b}           the same, after the number of times
//   ={a}             as many times as the last #{...}
//   *{a b}           many times: dozens, or hundreds if the family is `large`
namespace shmdis::test {

// How to get replies that two correct servers must agree on.
struct Comparison {
  Reply (*ask)(Client& server, const Command& command);
  // Positive integers under `exact_from` depend on the clock, and may differ by `tolerance`.
  std::int64_t tolerance = 0;
  std::int64_t exact_from = std::numeric_limits<std::int64_t>::max();

  bool agree(const Reply& first, const Reply& second) const;
};

extern const Comparison kExact;
extern const Comparison kUnordered;
extern const Comparison kUnorderedPairs;
extern const Comparison kTypeOnly;  // For what describes Redis's internals. Errors are still exact.
extern const Comparison kSecondsLeft;
extern const Comparison kMillisecondsLeft;
extern const Comparison kDeadlineSeconds;
extern const Comparison kDeadlineMilliseconds;
extern const Comparison kFullScan;      // Follows the cursor to the end.
extern const Comparison kRandomSample;  // Each server's picks must be in its own data.
extern const Comparison kRandomPop;     // What was popped is put back.
extern const Comparison kUnblocked;     // Runs inside MULTI, where a blocking command does not wait.
extern const Comparison kDistances;     // Of a search WITHDIST, without the members, which may tie.
extern const Comparison kWithMessages;  // All that the connection has been sent, in any order.

struct Form {
  const char* pattern;
  int weight = 2;
  Comparison comparison = kExact;
  bool mutate = true;  // Off where a valid mutant could leave later replies unspecified.
};

struct Family {
  std::vector<Form> forms;
  // Patterns to run in order on the empty servers, at the start of each round.
  std::vector<const char*> prefill;
  // Placeholders, new or replaced, that stand for one of a list of words.
  std::map<std::string, std::vector<std::string>> words;
  bool mixed_types = true;  // Keys of every type are present, and are sometimes used.
  bool large = false;       // Few keys, with thousands of elements.
  bool notifications = true;
  bool followed = true;  // Off where the commands change no keys, or could cut a replica off.
  int connections = 1;
  bool repartitioning = false;  // shmdis's databases keep changing layout. $SHMDIS_TEST_REPARTITIONING=1 forces it.
  bool (*meets_redis_bug)(const Command& command) = nullptr;  // Such a command is not sent.
};

// Fails the current test once for each distinct mismatch, or skips it if there is no Redis. Then follows
// Redis and Valkey through the same commands.
void compare_with_redis(const Family& family);

// Sends the commands to a primary alone, and compares its keys with those of shmdis as its replica.
void follow_through(const Family& family, bool valkey, std::int64_t seed, std::int64_t length);

}  // namespace shmdis::test
