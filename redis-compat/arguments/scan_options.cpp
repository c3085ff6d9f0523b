#include "redis-compat/arguments/scan_options.h"

#include <cerrno>
#include <cstdlib>

#include "partition/value_type.h"

namespace shmdis::compat {

uint64_t to_cursor(std::string_view word) {
  constexpr std::string_view kInvalid = "ERR invalid cursor";
  if (const auto cursor = parse_integer(word)) {
    if (*cursor < 0) fail(kInvalid);
    return static_cast<uint64_t>(*cursor);
  }
  // Unlike other numbers, a cursor may be anything that strtoull accepts.
  const std::string text(word);
  char* end = nullptr;
  errno = 0;
  const uint64_t cursor = std::strtoull(text.c_str(), &end, 10);
  if (errno != 0 || end == text.c_str() || *end != '\0') fail(kInvalid);
  return cursor;
}

ScanOptions ScanOptions::parse(Options options, std::optional<Type> collection) {
  ScanOptions scan;
  while (options) {
    if (options.take("count", 1)) {
      const int64_t count = to_integer(options.next());
      if (count < 1) fail(kSyntaxError);
      scan.count = static_cast<size_t>(count);
    } else if (options.take("match", 1)) {
      scan.pattern = options.next();
    } else if (!collection && options.take("type", 1)) {
      scan.type_name = options.next();
    } else if (options.take("novalues")) {
      if (collection != Type::hash) fail("ERR NOVALUES option can only be used in HSCAN");
      scan.names_only = true;
    } else if (options.take("noscores")) {
      if (collection != Type::zset) fail(kSyntaxError);
      scan.names_only = true;
    } else {
      fail(kSyntaxError);
    }
  }
  return scan;
}

bool ScanOptions::wants(const partition::Entry& entry) const {
  return (!type_name || is_word(*type_name, partition::value_type(entry.type).name)) && matches(entry.key());
}

void ScanReply::finish(uint64_t cursor) {
  resp::Buffer& buffer = reply_.buffer();
  const size_t end = buffer.size();
  reply_.array(2);
  reply_.bulk_integer(static_cast<int64_t>(cursor));
  reply_.array(count_);

  char head[4 * kMostIntegerChars];
  const size_t head_size = buffer.view().copy(head, sizeof head, end);
  std::memmove(buffer.data() + start_ + head_size, buffer.data() + start_, end - start_);
  std::memcpy(buffer.data() + start_, head, head_size);
}

}  // namespace shmdis::compat
