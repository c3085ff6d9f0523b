#include "redis-compat/rdb/value_writer.h"

#include "partition/values/hash_value.h"
#include "partition/values/list_value.h"
#include "partition/values/set_value.h"
#include "partition/values/sorted_set_value.h"
#include "redis-compat/rdb/streams.h"

namespace shmdis::rdb {

using partition::Element;
using partition::Item;
using partition::Type;

// Collections are written element by element. Every version reads those forms, and packs what is small as it loads.
Tag ValueWriter::choose_tag(const Item& item) {
  switch (item.type()) {
    case Type::string:
      return Tag::string;
    case Type::list:
      return Tag::list;
    case Type::set:
      return Tag::set;
    case Type::zset:
      return Tag::zset;
    case Type::hash:
      if (item.entry().part_deadline_ms() == partition::kNoDeadline) return Tag::hash;
      version_ = std::max(version_, for_valkey() ? kValkeyVersion : kRedisFieldDeadlineVersion);
      return for_valkey() ? Tag::valkey_hash_with_deadlines : Tag::hash_with_deadlines;
    case Type::lock:
      return Tag::lock;
    case Type::rate:
      return Tag::rate;
    case Type::stream:
      break;
  }
  if (for_valkey() || fits_shared_form(item, settings_)) return Tag::stream_3;
  version_ = kNewestRedisVersion;
  return Tag::stream_5;
}

void ValueWriter::value(Item item, std::optional<std::string_view> name) {
  const Tag chosen = choose_tag(item);
  tag(chosen);
  if (name) string(*name);
  const auto write_text = [&](std::string_view text) { string(text); };
  switch (item.type()) {
    case Type::string:
    case Type::lock:
    case Type::rate:
      return string(item.value());
    case Type::list: {
      const partition::ListValue list(item);
      length(list.size());
      return list.for_each(write_text);
    }
    case Type::set: {
      const partition::SetValue set(item);
      length(set.size());
      return set.for_each(write_text);
    }
    case Type::zset: {
      const partition::SortedSetValue set(item);
      length(set.size());
      // Redis's skip list is quickest to build from the top.
      return set.for_each({0, set.size()}, true, [&](std::string_view member, double score) {
        string(member);
        fixed(score);
      });
    }
    case Type::hash:
      return hash(item, chosen);
    case Type::stream:
      return write_stream(*this, item, chosen, now_ms_);
  }
}

void ValueWriter::hash(Item& item, Tag tag) {
  const partition::HashValue hash(item);
  const int64_t earliest_ms = item.entry().part_deadline_ms();
  if (tag == Tag::hash_with_deadlines) fixed(earliest_ms);
  length(hash.size());
  hash.for_each([&](const Element& field) {
    if (tag == Tag::hash_with_deadlines) length(field.has_deadline() ? field.deadline_ms - earliest_ms + 1 : 0);
    string(field.name);
    string(field.value);
    if (tag == Tag::valkey_hash_with_deadlines) fixed<int64_t>(field.has_deadline() ? field.deadline_ms : -1);
  });
}

}  // namespace shmdis::rdb
