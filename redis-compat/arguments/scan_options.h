// What SCAN, HSCAN, SSCAN and ZSCAN have in common. The last three check the cursor, then the key, and read their
// options only if the key is present.
#pragma once

#include "redis-compat/call.h"
#include "redis-compat/glob.h"

namespace shmdis::compat {

uint64_t to_cursor(std::string_view word);

struct ScanOptions {
  std::string_view pattern = "*";
  size_t count = 10;
  std::optional<std::string_view> type_name;  // SCAN's TYPE, in any letter case
  bool names_only = false;                    // HSCAN's NOVALUES, or ZSCAN's NOSCORES

  // `collection` is the type that is being scanned, or nothing for a database.
  static ScanOptions parse(Options options, std::optional<Type> collection);

  [[nodiscard]] bool matches(std::string_view name) const { return pattern == "*" || glob_match(pattern, name); }
  // Whether a key has the name and the type that are asked for.
  [[nodiscard]] bool wants(const partition::Entry& entry) const;
};

// The reply, whose elements are known before the cursor that leads it. Write nothing else until it is finished.
class ScanReply {
 public:
  explicit ScanReply(resp::Writer& reply) : reply_(reply), start_(reply.buffer().size()) {}

  void add(std::string_view element) {
    reply_.bulk(element);
    ++count_;
  }
  void finish(uint64_t cursor);

 private:
  resp::Writer& reply_;
  size_t start_;
  size_t count_ = 0;
};

}  // namespace shmdis::compat
