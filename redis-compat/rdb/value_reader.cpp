#include "redis-compat/rdb/value_reader.h"

#include <fmt/core.h>

#include <cmath>

#include "partition/values/hash_value.h"
#include "partition/values/list_value.h"
#include "partition/values/lock_value.h"
#include "partition/values/rate_value.h"
#include "partition/values/set_value.h"
#include "partition/values/sorted_set_value.h"
#include "redis-compat/rdb/streams.h"
#include "resp/reals.h"

namespace shmdis::rdb {
namespace {

using partition::Item;
using partition::Type;
using Kind = PackedReader::Kind;

constexpr size_t kBatchTexts = 2048;
constexpr size_t kBatchBytes = 1024 * 1024;
constexpr int64_t kLastStorableFieldDeadlineMs = (int64_t{1} << 8 * partition::Element::kDeadlineBytes) - 1;

double to_score(std::string_view text) { return resp::parse_double(text).value_or(NAN); }

double read_text_score(Reader& reader) {
  constexpr uint8_t kNotANumber = 253;
  constexpr uint8_t kInfinity = 254;
  const uint8_t size = reader.byte();
  if (size < kNotANumber) return to_score(reader.bytes(size));
  return size == kNotANumber ? NAN : size == kInfinity ? INFINITY : -INFINITY;
}

void read_lock(std::string_view bytes, Item& item, int64_t deadline_ms) {
  if (!partition::LockValue(item).restore(bytes, deadline_ms)) damaged("a lock is malformed");
}

void read_rate(std::string_view bytes, Item& item, int64_t deadline_ms) {
  if (!partition::RateState::is_well_formed(bytes)) damaged("the state of a rate limit is malformed");
  item.assign(Type::rate, bytes, deadline_ms);
}

[[noreturn]] void refuse_type(Tag tag) {
  throw Unsupported(fmt::format("a value is of type {}, which shmdis does not know", static_cast<int>(tag)));
}

}  // namespace

std::string module_name(uint64_t id) {
  constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  std::string name;
  for (int shift = 58; shift >= 10; shift -= 6) name += kAlphabet[id >> shift & 63];
  return name;
}

void ValueReader::read(Tag tag, Item& item, int64_t deadline_ms) {
  if (tag == Tag::string) return item.assign(Type::string, string(), deadline_ms);
  if (tag == Tag::lock) return read_lock(string(), item, deadline_ms);
  if (tag == Tag::rate) return read_rate(string(), item, deadline_ms);
  if (version_ == kValkeyVersion && tag > Tag::valkey_hash_with_deadlines) refuse_type(tag);
  item_ = &item;
  read_collection(tag);
  store_batch();
  if (item && deadline_ms != partition::kNoDeadline) item.set_deadline(deadline_ms);
}

void ValueReader::read_collection(Tag tag) {
  const auto add_text = [&](std::string_view text) { add(text); };
  switch (tag) {
    case Tag::list:
      return read_strings(Type::list, 1);
    case Tag::list_ziplist:
      return read_packed(Type::list, Kind::ziplist);
    case Tag::list_ziplists:
      for (size_t left = reader_.count(); left > 0; --left) read_packed(Type::list, Kind::ziplist);
      return;
    case Tag::list_listpacks:
      return read_list_nodes();
    case Tag::set:
      return read_strings(Type::set, 1);
    case Tag::set_intset:
      type_ = Type::set;
      return read_intset(string(), add_text);
    case Tag::set_listpack:
      return read_packed(Type::set, Kind::listpack);
    case Tag::zset_text_scores:
    case Tag::zset:
      return read_sorted_set(tag);
    case Tag::zset_ziplist:
      return read_packed(Type::zset, Kind::ziplist);
    case Tag::zset_listpack:
      return read_packed(Type::zset, Kind::listpack);
    case Tag::hash:
      return read_strings(Type::hash, 2);
    case Tag::hash_zipmap:
      type_ = Type::hash;
      return read_zipmap(string(), add_text);
    case Tag::hash_ziplist:
      return read_packed(Type::hash, Kind::ziplist);
    case Tag::hash_listpack:
      return read_packed(Type::hash, Kind::listpack);
    case Tag::early_hash_with_deadlines:
    case Tag::hash_with_deadlines:
      return read_hash_with_deadlines(tag);
    case Tag::early_hash_listpack_with_deadlines:
    case Tag::hash_listpack_with_deadlines:
      return read_packed_hash_with_deadlines(tag);
    case Tag::stream_1:
    case Tag::stream_2:
    case Tag::stream_3:
    case Tag::stream_4:
    case Tag::stream_5:
      return read_stream(reader_, tag, *item_, settings_, [&] { pause(); });
    case Tag::early_module:
    case Tag::module:
      throw Unsupported(
          fmt::format("a value is of the module type '{}', and shmdis has no modules", module_name(reader_.length())));
    case Tag::array:
      throw Unsupported("a value is an array, which shmdis lacks");
    case Tag::key_metadata:
      throw Unsupported("a key carries a module's metadata, and shmdis has no modules");
    default:
      refuse_type(tag);
  }
}

void ValueReader::read_strings(Type type, size_t per_element) {
  type_ = type;
  for (size_t left = reader_.count() * per_element; left > 0; --left) add(string());
}

void ValueReader::read_packed(Type type, Kind kind) {
  type_ = type;
  PackedReader pack(string(), kind);
  while (!pack.at_end()) {
    add(pack.text());
    if (type == Type::zset) add_score(to_score(pack.text()));
  }
}

void ValueReader::read_list_nodes() {
  constexpr uint64_t kOneElement = 1;
  constexpr uint64_t kListpack = 2;
  type_ = Type::list;
  for (size_t left = reader_.count(); left > 0; --left) {
    const uint64_t container = reader_.length();
    if (container != kOneElement && container != kListpack) damaged("a list has a node of an unknown kind");
    container == kOneElement ? add(string()) : read_packed(Type::list, Kind::listpack);
  }
}

void ValueReader::read_sorted_set(Tag tag) {
  type_ = Type::zset;
  for (size_t left = reader_.count(); left > 0; --left) {
    add(string());
    add_score(tag == Tag::zset ? reader_.fixed<double>() : read_text_score(reader_));
  }
}

void ValueReader::read_hash_with_deadlines(Tag tag) {
  type_ = Type::hash;
  const bool from_valkey = version_ == kValkeyVersion;
  const uint64_t origin_ms = tag == Tag::hash_with_deadlines ? reader_.fixed<uint64_t>() - 1 : 0;
  for (size_t left = reader_.count(); left > 0; --left) {
    const uint64_t distance_ms = from_valkey ? 0 : reader_.length();
    add(string());
    add(string());
    if (distance_ms != 0) add_field_deadline(static_cast<int64_t>(origin_ms + distance_ms));
    if (!from_valkey) continue;
    // Valkey allows later times than Redis, whose limit of the year 10889 is also ours.
    if (const auto time_ms = reader_.fixed<int64_t>(); time_ms != -1) {
      add_field_deadline(std::min(time_ms, kLastStorableFieldDeadlineMs));
    }
  }
}

void ValueReader::read_packed_hash_with_deadlines(Tag tag) {
  type_ = Type::hash;
  if (tag == Tag::hash_listpack_with_deadlines) reader_.fixed<int64_t>();  // the earliest
  PackedReader pack(string(), Kind::listpack);
  while (!pack.at_end()) {
    add(pack.text());
    add(pack.text());
    if (const int64_t deadline_ms = pack.integer(); deadline_ms != 0) add_field_deadline(deadline_ms);
  }
}

void ValueReader::add(std::string_view text) {
  const bool full = texts_.size() >= kBatchTexts || texts_.size_bytes() >= kBatchBytes;
  if (full && texts_.size() % 2 == 0) {  // so that no field is parted from its value
    store_batch();
    pause();
  }
  texts_.add(text);
}

void ValueReader::add_score(double score) {
  if (std::isnan(score)) damaged("a score is not a number");
  scored_.push_back({{}, score});
}

void ValueReader::add_field_deadline(int64_t deadline_ms) {
  if (deadline_ms < 0 || deadline_ms > kLastStorableFieldDeadlineMs) damaged("a field has an impossible deadline");
  field_deadlines_.emplace_back(texts_.size() - 2, std::max<int64_t>(deadline_ms, 1));
}

void ValueReader::store_batch() {
  const std::span<const std::string_view> texts = texts_.views();
  if (texts.empty()) return;
  if (type_ == Type::list) {
    partition::ListValue(*item_).push(partition::End::back, texts);
  } else if (type_ == Type::set) {
    if (partition::SetValue(*item_).add_all(texts) != texts.size()) damaged("a set has a member twice");
  } else if (type_ == Type::zset) {
    store_scored(texts);
  } else {
    partition::HashValue hash(*item_);
    if (texts.size() % 2 != 0) damaged("a field has no value");
    if (hash.set_all(texts) != texts.size() / 2) damaged("a hash has a field twice");
    for (const auto& [index, deadline_ms] : field_deadlines_) hash.set({texts[index], texts[index + 1], deadline_ms});
  }
  texts_.clear();
  scored_.clear();
  field_deadlines_.clear();
}

void ValueReader::store_scored(std::span<const std::string_view> members) {
  for (size_t index = 0; index < members.size(); ++index) scored_[index].member = members[index];
  partition::SortedSetValue set(*item_);
  if (!*item_) {
    // A new set is built in one step, if its members are sure to differ.
    hashes_.clear();
    for (const std::string_view member : members) hashes_.push_back(shm::hash_bytes(member, 0));
    std::sort(hashes_.begin(), hashes_.end());
    if (std::adjacent_find(hashes_.begin(), hashes_.end()) == hashes_.end()) {
      std::sort(scored_.begin(), scored_.end());
      return set.assign(scored_);
    }
  }
  for (const auto& [member, score] : scored_) {
    if (set.add(member, score, {.only_new = true}).kind != partition::SortedSetValue::Outcome::Kind::added) {
      damaged("a sorted set has a member twice");
    }
  }
}

void ValueReader::pause() {
  if (pause_) pause_(*item_);
}

}  // namespace shmdis::rdb
