// A lock or a semaphore: the leases that are out on one key. The key lasts as long as its last lease.
#pragma once

#include <optional>

#include "partition/value_type.h"

namespace shmdis::partition {

inline constexpr uint32_t kMostPermits = UINT16_MAX;
inline constexpr uint64_t kTokenEnd = uint64_t{1} << 53;

// Makes every later fencing token of the store higher than this one. It takes no lock, and is never undone.
void raise_token_floor(const Catalog& catalog, uint64_t token);

// The key must be missing or a lock. Changes throw OutOfMemory.
class LockValue {
 public:
  static const ValueType kType;

  explicit LockValue(Item& item) : item_(item) {}

  // Whether one more holder would stay within `permits`, and within what each present holder asked for.
  [[nodiscard]] bool has_room(uint32_t permits) const;
  // The last millisecond of the first lease to run out.
  [[nodiscard]] int64_t first_end_ms() const;

  // Returns the new lease's fencing token. Call it only if there is room.
  uint64_t grant(uint32_t permits, int64_t ttl_ms);
  // These two return false if the token has no lease, or its lease has run out.
  bool renew(uint64_t token, int64_t ttl_ms);
  bool release(uint64_t token);

  // Makes a missing key from the bytes of a lock, which may come from another store. False if they are malformed.
  bool restore(std::string_view bytes, int64_t deadline_ms);

 private:
  struct Lease {
    uint64_t token;
    int64_t end_ms : 48;
    uint64_t permits : 16;
  };
  static_assert(sizeof(Lease) == 16);

  template <class Visit>
  static void for_each_lease(std::string_view bytes, const Visit& visit);
  template <class Visit>
  void for_each_live_lease(const Visit& visit) const;
  static bool is_well_formed(std::string_view bytes);

  [[nodiscard]] std::optional<Lease> find(uint64_t token) const;
  // Drops the token's lease and those that have run out, and adds `added`.
  void rewrite(uint64_t token, std::optional<Lease> added);

  Item& item_;
};

}  // namespace shmdis::partition
