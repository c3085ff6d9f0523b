#include "partition/values/lock_value.h"

#include "partition/keyspace.h"
#include "shm/audit.h"

namespace shmdis::partition {
namespace {

// A token is the larger of the store's last token plus one and a floor that follows the clock. The counter makes tokens
// rise for as long as the store lasts, whatever the clock does. The floor makes them rise from one store to the next,
// provided that the new one's clock is past the old one's last token.
constexpr int64_t kTokenEpochMs = 1'735'689'600'000;  // the start of 2025
constexpr uint64_t kTokensPerMs = 4096;
// The clock gets here in 2092. Above it only the counter moves, so no wild clock or payload can use the tokens up.
constexpr uint64_t kHighestFloor = kTokenEnd - (uint64_t{1} << 48);

uint64_t issue_token(const Keyspace& keyspace) {
  const auto elapsed_ms = static_cast<uint64_t>(std::max<int64_t>(keyspace.now_ms() - kTokenEpochMs, 0));
  raise_token_floor(keyspace.catalog(), elapsed_ms * kTokensPerMs);
  return ++keyspace.catalog().last_lock_token;
}

}  // namespace

void raise_token_floor(const Catalog& catalog, uint64_t token) {
  const uint64_t floor = std::min(token, kHighestFloor);
  uint64_t last = catalog.last_lock_token.load();
  while (last < floor && !catalog.last_lock_token.compare_exchange_weak(last, floor)) continue;
}

const ValueType LockValue::kType{
    .name = "lock",
    .audit = [](shm::Audit&, const Item& item) { shm::Audit::require(is_well_formed(item.value()), "a bad lock"); },
    .encoding = [](const Item&) { return std::string_view("raw"); },
};

template <class Visit>
void LockValue::for_each_lease(std::string_view bytes, const Visit& visit) {
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(Lease)) visit(load<Lease>(bytes.data() + offset));
}

template <class Visit>
void LockValue::for_each_live_lease(const Visit& visit) const {
  const int64_t now_ms = item_.keyspace().now_ms();
  for_each_lease(item_.value(), [&](const Lease& lease) {
    if (lease.end_ms >= now_ms) visit(lease);
  });
}

bool LockValue::is_well_formed(std::string_view bytes) {
  if (bytes.empty() || bytes.size() % sizeof(Lease) != 0 || bytes.size() > kMostPermits * sizeof(Lease)) return false;
  bool sound = true;
  for_each_lease(bytes, [&](const Lease& lease) {
    sound &= lease.token != 0 && lease.token < kTokenEnd && lease.end_ms > 0 && lease.permits != 0;
  });
  return sound;
}

bool LockValue::has_room(uint32_t permits) const {
  uint32_t holders = 0;
  for_each_live_lease([&](const Lease& lease) {
    ++holders;
    permits = std::min(permits, static_cast<uint32_t>(lease.permits));
  });
  return holders < permits;
}

int64_t LockValue::first_end_ms() const {
  int64_t end_ms = item_.deadline_ms();
  for_each_live_lease([&](const Lease& lease) { end_ms = std::min<int64_t>(end_ms, lease.end_ms); });
  return end_ms;
}

std::optional<LockValue::Lease> LockValue::find(uint64_t token) const {
  std::optional<Lease> found;
  for_each_live_lease([&](const Lease& lease) {
    if (lease.token == token) found = lease;
  });
  return found;
}

void LockValue::rewrite(uint64_t token, std::optional<Lease> added) {
  std::string bytes;
  bytes.reserve(item_.value().size() + sizeof(Lease));
  int64_t last_end_ms = 0;
  const auto keep = [&](const Lease& lease) {
    bytes += bytes_of(lease);
    last_end_ms = std::max<int64_t>(last_end_ms, lease.end_ms);
  };
  for_each_live_lease([&](const Lease& lease) {
    if (lease.token != token) keep(lease);
  });
  if (added) keep(*added);
  bytes.empty() ? item_.remove() : item_.assign(Type::lock, bytes, last_end_ms);
}

uint64_t LockValue::grant(uint32_t permits, int64_t ttl_ms) {
  const uint64_t token = issue_token(item_.keyspace());
  rewrite(token, Lease{token, item_.keyspace().now_ms() + ttl_ms, permits});
  return token;
}

bool LockValue::renew(uint64_t token, int64_t ttl_ms) {
  std::optional<Lease> lease = find(token);
  if (!lease) return false;
  lease->end_ms = item_.keyspace().now_ms() + ttl_ms;
  rewrite(token, lease);
  return true;
}

bool LockValue::release(uint64_t token) {
  if (!find(token)) return false;
  rewrite(token, std::nullopt);
  return true;
}

bool LockValue::restore(std::string_view bytes, int64_t deadline_ms) {
  if (!is_well_formed(bytes)) return false;
  int64_t last_end_ms = 0;
  for_each_lease(bytes, [&](const Lease& lease) {
    raise_token_floor(item_.keyspace().catalog(), lease.token);
    last_end_ms = std::max<int64_t>(last_end_ms, lease.end_ms);
  });
  item_.assign(Type::lock, bytes, std::min(deadline_ms, last_end_ms));
  return true;
}

}  // namespace shmdis::partition
