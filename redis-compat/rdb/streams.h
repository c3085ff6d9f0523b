// Streams in the RDB format. Each of the five forms adds to the one before:
//
//   1  entries, in listpacks; groups, their pending entries and their consumers
//   2  the counts of entries added and read, and the greatest deleted id
//   3  when each consumer was last active; this is the last form that Valkey has
//   4  receipts for idempotent producers
//   5  pending entries that were released
#pragma once

#include "partition/item.h"
#include "redis-compat/config/settings.h"
#include "redis-compat/rdb/reader.h"
#include "redis-compat/rdb/writer.h"

namespace shmdis::rdb {

// The flags of an entry in a listpack.
inline constexpr int64_t kEntryDeleted = 1;
inline constexpr int64_t kEntrySharesNames = 2;

// Whether form 3 can say all that there is to say about this stream.
bool fits_shared_form(const partition::Item& item, const compat::Settings& settings);
// In form 3 or 5. Form 3 leaves out receipts, and gives released entries to a consumer that is made for them.
void write_stream(Writer& writer, const partition::Item& item, Tag form, int64_t now_ms);

// Into a missing key. Calls `pause` now and then, when nothing is borrowed from the item. Throws FormatError.
void read_stream(Reader& reader, Tag form, partition::Item& item, const compat::Settings& settings,
                 FunctionRef<void()> pause);

}  // namespace shmdis::rdb
