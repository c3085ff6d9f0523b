#pragma once

#include <functional>

#include "partition/item.h"
#include "partition/values/scored_member.h"
#include "redis-compat/config/settings.h"
#include "redis-compat/rdb/packed.h"
#include "redis-compat/rdb/texts.h"

namespace shmdis::rdb {

// Reads values in every form that Redis and Valkey have written. Elements go into the store a batch at a time, so the
// memory that it needs does not depend on any count in its input.
class ValueReader {
 public:
  // Called between the batches of a large value. It may commit, if it then finds the item again.
  using Pause = std::function<void(partition::Item&)>;

  // The reader and the settings are borrowed. `version` is that of the file or payload.
  ValueReader(Reader& reader, uint16_t version, const compat::Settings& settings, Pause pause = nullptr)
      : reader_(reader), version_(version), settings_(settings), pause_(std::move(pause)) {}

  // Into a missing key, which stays so if the value is an empty collection. Throws FormatError and OutOfMemory, after
  // which the changes must be undone.
  void read(Tag tag, partition::Item& item, int64_t deadline_ms);

 private:
  void read_collection(Tag tag);
  void read_strings(partition::Type type, size_t per_element);
  void read_packed(partition::Type type, PackedReader::Kind kind);
  void read_list_nodes();
  void read_sorted_set(Tag tag);
  void read_hash_with_deadlines(Tag tag);
  void read_packed_hash_with_deadlines(Tag tag);
  std::string_view string() { return reader_.string(scratch_); }

  void add(std::string_view text);
  // These follow the texts that they belong to.
  void add_score(double score);
  void add_field_deadline(int64_t deadline_ms);
  void store_batch();
  void store_scored(std::span<const std::string_view> members);
  void pause();

  Reader& reader_;
  uint16_t version_;
  const compat::Settings& settings_;
  Pause pause_;
  std::string scratch_;

  partition::Item* item_ = nullptr;
  partition::Type type_{};
  Texts texts_;
  std::vector<partition::ScoredMember> scored_;              // one for each text, given its member when it is stored
  std::vector<std::pair<size_t, int64_t>> field_deadlines_;  // with the index of the field's name
  std::vector<uint64_t> hashes_;
};

// The nine characters that name a module's type, from its id.
std::string module_name(uint64_t id);

}  // namespace shmdis::rdb
