// A command is declared once, in a row of its family's table. Dispatch, arity errors, locking, access control, COMMAND
// and the command reference all read that row.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "shm/function_ref.h"

namespace shmdis::compat {

class Call;
// A request's words, the command's name first.
using Words = std::span<const std::string_view>;

// Redis's command flags.
inline constexpr uint32_t kWrite = 1U << 0;
inline constexpr uint32_t kReadOnly = 1U << 1;
inline constexpr uint32_t kDenyOom = 1U << 2;
inline constexpr uint32_t kAdmin = 1U << 3;
inline constexpr uint32_t kPubSub = 1U << 4;
inline constexpr uint32_t kNoScript = 1U << 5;
inline constexpr uint32_t kBlocking = 1U << 6;
inline constexpr uint32_t kLoading = 1U << 7;
inline constexpr uint32_t kStale = 1U << 8;
inline constexpr uint32_t kSkipMonitor = 1U << 9;
inline constexpr uint32_t kSkipSlowlog = 1U << 10;
inline constexpr uint32_t kFast = 1U << 11;
inline constexpr uint32_t kNoAuth = 1U << 12;
inline constexpr uint32_t kNoMandatoryKeys = 1U << 13;
inline constexpr uint32_t kNoMulti = 1U << 14;
inline constexpr uint32_t kAllowBusy = 1U << 15;
// Ours, which COMMAND does not show.
inline constexpr uint32_t kDangerous = 1U << 16;        // in @dangerous though not kAdmin
inline constexpr uint32_t kBrief = 1U << 17;            // as quick as a kFast command, so timed only now and then
inline constexpr uint32_t kMayWrite = 1U << 18;         // held back by a pause of writes, though not kWrite
inline constexpr uint32_t kNotQueued = 1U << 19;        // runs at once after MULTI
inline constexpr uint32_t kWhileSubscribed = 1U << 20;  // allowed for a RESP2 subscriber
inline constexpr uint32_t kAfterMail = 1U << 21;        // its reply follows the messages sent before it ran
inline constexpr uint32_t kRunsOthers = 1U << 22;       // EXEC and scripts, whose commands are each checked for memory
inline constexpr uint32_t kAnyTime = kNoScript | kLoading | kStale;

// What a command does to a key, as in Redis's key specifications.
inline constexpr uint16_t kRO = 1U << 0;
inline constexpr uint16_t kRW = 1U << 1;
inline constexpr uint16_t kOW = 1U << 2;
inline constexpr uint16_t kRM = 1U << 3;
inline constexpr uint16_t kAccess = 1U << 4;
inline constexpr uint16_t kUpdate = 1U << 5;
inline constexpr uint16_t kInsert = 1U << 6;
inline constexpr uint16_t kDelete = 1U << 7;
inline constexpr uint16_t kNotKey = 1U << 8;
inline constexpr uint16_t kIncomplete = 1U << 9;
inline constexpr uint16_t kVariableFlags = 1U << 10;
inline constexpr uint16_t kStored = kOW | kUpdate;
inline constexpr uint16_t kPopped = kRW | kAccess | kDelete;

using KeyVisitor = FunctionRef<void(size_t index, uint16_t flags)>;

// Where some of a command's keys are among its words. Make one with the functions below.
struct KeySpec {
  enum class Kind : uint8_t { none, range, counted, unknown };

  Kind kind = Kind::none;
  uint16_t flags = 0;
  int8_t start = 0;  // of the first key, of the count, or of the search for `keyword`
  int8_t last = 0;   // of a range: relative to its first key, or if negative to the end of the words
  int8_t step = 1;
  int8_t share = 0;  // if above 1, a range takes only this fraction of the words that remain
  const char* keyword = nullptr;
};

constexpr KeySpec key_at(int8_t index, uint16_t flags) { return {KeySpec::Kind::range, flags, index}; }
// `last` is -1 for the last word, -2 for the one before.
constexpr KeySpec keys_from(int8_t first, uint16_t flags, int8_t last = -1, int8_t step = 1) {
  return {KeySpec::Kind::range, flags, first, last, step};
}
// The word at `index` is the number of keys, which follow it.
constexpr KeySpec keys_counted_at(int8_t index, uint16_t flags, int8_t step = 1) {
  return {KeySpec::Kind::counted, flags, index, 0, step};
}
constexpr KeySpec keys_after(const char* keyword, int8_t from, uint16_t flags, int8_t last = 0, int8_t share = 0) {
  return {KeySpec::Kind::range, flags, from, last, 1, share, keyword};
}
// Keys that only Command::find_keys, or only running the command, can find.
constexpr KeySpec keys_unknown(uint16_t flags) { return {KeySpec::Kind::unknown, flags}; }

// COMMAND DOCS's group, which also gives the command's first ACL category.
enum class Group : uint8_t {
  generic,
  string,
  bitmap,
  hash,
  list,
  set,
  sorted_set,
  stream,
  hyperloglog,
  geo,
  pubsub,
  transactions,
  scripting,
  connection,
  cluster,
  server,
};

struct CommandRow {
  std::string_view name;  // in lower case; a subcommand's is "client|list"
  void (*handler)(Call&);
  int arity;  // counting the name; if negative, at least that many
  uint32_t flags;
  std::array<KeySpec, 3> keys;
  std::string_view syntax;  // after the name: "key value [NX | XX] [EX seconds]", "key member [member ...]"
  std::string_view summary;
  // Replaces `keys` in finding a request's keys, where their places or flags depend on its options.
  void (*find_keys)(Words words, KeyVisitor visit) = nullptr;
};

// A container such as CLIENT needs no row, and gets a HELP subcommand made from its subcommands' rows.
struct Family {
  Group group;
  std::span<const CommandRow> rows;
};

// Visits the keys of a request whose arity is right. Returns false if its count of keys is malformed.
bool for_each_key(const CommandRow& row, Words words, KeyVisitor visit);

// Whether a client's word is this keyword, in any letter case. `keyword` is in lower case.
[[gnu::always_inline]] constexpr bool is_word(std::string_view word, std::string_view keyword) {
  if (word.size() != keyword.size()) return false;
  for (size_t index = 0; index < keyword.size(); ++index) {
    const bool letter = keyword[index] >= 'a' && keyword[index] <= 'z';
    if ((word[index] | (letter ? 0x20 : 0)) != keyword[index]) return false;
  }
  return true;
}

}  // namespace shmdis::compat
