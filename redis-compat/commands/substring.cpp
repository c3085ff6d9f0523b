// Reading, writing and comparing parts of strings.
#include "partition/values/string_value.h"
#include "partition/values/subsequence.h"
#include "redis-compat/arguments/string_range.h"
#include "redis-compat/call.h"
#include "redis-compat/config/settings.h"
#include "redis-compat/working_space.h"

namespace shmdis::compat {
namespace {

using partition::CommonRun;

void reply_size(Call& call, size_t size) { call.reply.integer(static_cast<int64_t>(size)); }

void write_range(const Call& call, Item& item, size_t offset, std::string_view bytes) {
  if (offset + bytes.size() > call.settings().proto_max_bulk_len) {
    fail("ERR string exceeds maximum allowed size (proto-max-bulk-len)");
  }
  copy_bytes(partition::write_string_range(item, offset, bytes.size()), bytes);
}

void strlen(Call& call) { reply_size(call, call.read(1, Type::string).value().size()); }

void append(Call& call) {
  Item item = call.write(1, Type::string);
  item ? write_range(call, item, item.value().size(), call[2]) : item.assign(Type::string, call[2], kNoDeadline);
  call.notify(item, kEventString, "append");
  reply_size(call, item.value().size());
}

void setrange(Call& call) {
  const int64_t offset = to_integer(call[2]);
  if (offset < 0) fail("ERR offset is out of range");
  Item item = call.write(1, Type::string);
  if (!call[3].empty()) {
    write_range(call, item, static_cast<size_t>(offset), call[3]);
    call.notify(item, kEventString, "setrange");
  }
  reply_size(call, item.value().size());
}

void getrange(Call& call) {
  const StringRange range{to_integer(call[2]), to_integer(call[3])};
  const std::string_view value = call.read(1, Type::string).value();
  const StringRange::Bounds bounds = range.within(value.size());
  if (bounds.empty() || range.is_backwards_from_end()) return call.reply.bulk("");
  call.reply.bulk(value.substr(bounds.first, bounds.end - bounds.first));
}

struct LcsOptions {
  bool length_only = false;
  bool indexes = false;
  bool with_run_sizes = false;
  int64_t least_run_size = 0;

  explicit LcsOptions(Options options) {
    while (options) {
      if (options.take("len")) {
        length_only = true;
      } else if (options.take("idx")) {
        indexes = true;
      } else if (options.take("withmatchlen")) {
        with_run_sizes = true;
      } else if (options.take("minmatchlen", 1)) {
        least_run_size = to_integer(options.next());
      } else {
        fail(kSyntaxError);
      }
    }
    if (length_only && indexes) fail("ERR If you want both the length and indexes, please just use IDX.");
  }
};

void reply_runs(Call& call, std::vector<CommonRun> runs, const LcsOptions& options) {
  std::erase_if(runs, [&](const CommonRun& run) { return static_cast<int64_t>(run.size) < options.least_run_size; });
  call.reply.array(runs.size());
  for (const CommonRun& run : runs) {
    call.reply.array(options.with_run_sizes ? 3 : 2);
    for (const size_t offset : {run.first_offset, run.second_offset}) {
      call.reply.array(2);
      reply_size(call, offset);
      reply_size(call, offset + run.size - 1);
    }
    if (options.with_run_sizes) reply_size(call, run.size);
  }
}

void lcs(Call& call) {
  const Item items[] = {call.read(1), call.read(2)};
  for (const Item& item : items) {
    if (item && item.type() != Type::string) fail("ERR The specified keys must contain string values");
  }
  const LcsOptions options(call.options(3));
  const std::string_view first = items[0].value();
  const std::string_view second = items[1].value();
  // Redis's limit, which is on a table of four bytes for each pair of positions. Here it bounds the time.
  if (__uint128_t{first.size() + 1} * (second.size() + 1) * 4 > call.settings().proto_max_bulk_len) {
    fail("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len");
  }

  // Ours has a bit for each pair, in rows of whole words.
  WorkingSpace(call.engine).take((first.size() + 1) * ((second.size() + 63) / 64) * sizeof(uint64_t));
  std::vector<CommonRun> runs = partition::longest_common_subsequence(first, second);
  size_t size = 0;
  for (const CommonRun& run : runs) size += run.size;
  if (options.length_only) return reply_size(call, size);
  if (options.indexes) {
    call.reply.map(2);
    call.reply.bulk("matches");
    reply_runs(call, std::move(runs), options);
    call.reply.bulk("len");
    return reply_size(call, size);
  }
  char* end = call.reply.bulk_uninitialised(size) + size;
  for (const CommonRun& run : runs) copy_bytes(end -= run.size, first.substr(run.first_offset, run.size));
}

// clang-format off
constexpr CommandRow kSubstringRows[] = {
    {"strlen", strlen, 2, kReadOnly | kFast, {key_at(1, kRO)},
     "key", "Gives a string's size in bytes."},
    {"append", append, 3, kWrite | kDenyOom | kFast, {key_at(1, kRW | kInsert)},
     "key value", "Adds bytes to the end of a string."},
    {"setrange", setrange, 4, kWrite | kDenyOom | kBrief, {key_at(1, kRW | kUpdate)},
     "key offset value", "Writes bytes into a string at an offset, padding it with zeros if need be."},
    {"getrange", getrange, 4, kReadOnly | kBrief, {key_at(1, kRO | kAccess)},
     "key start end", "Gets part of a string."},
    {"substr", getrange, 4, kReadOnly | kBrief, {key_at(1, kRO | kAccess)},
     "key start end", "Gets part of a string, exactly as GETRANGE does."},
    {"lcs", lcs, -3, kReadOnly, {keys_from(1, kRO | kAccess, 1)},
     "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
     "Finds a longest subsequence that two strings share."},
};
// clang-format on

}  // namespace

Family substring_commands() { return {Group::string, kSubstringRows}; }

}  // namespace shmdis::compat
