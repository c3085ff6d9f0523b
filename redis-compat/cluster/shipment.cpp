#include "redis-compat/cluster/shipment.h"

#include "redis-compat/engine/engine.h"
#include "redis-compat/rdb/payload.h"
#include "redis-compat/rdb/value_reader.h"
#include "redis-compat/rdb/value_writer.h"

namespace shmdis::compat {
namespace {

using partition::Key;
using partition::Keyspace;

constexpr size_t kFullBytes = 256 * 1024;

struct Receipt {
  uint64_t number;
  uint64_t landed;
};

void store_shipped_keys(Engine& engine, std::string_view sealed, FunctionRef<bool(uint32_t slot)> expects) {
  Keyspace& keyspace = engine.keyspace();
  const partition::Database& database = keyspace.database(0);
  std::optional<rdb::Payload> payload = rdb::open_payload(sealed);
  if (!payload) fail("ERR the shipment's version or checksum is wrong");
  rdb::Reader& records = payload->records;
  rdb::ValueReader values(records, payload->version, engine.settings());
  std::string scratch;
  while (!records.at_end()) {
    const auto deadline_ms = records.fixed<int64_t>();
    const rdb::Tag tag = records.tag();
    const Key key = keyspace.key(records.string(scratch));
    Item item = keyspace.find(database, key);
    if (!expects(key.slot())) fail("ERR slot {} is not moving to this host from that one", key.slot());
    // It is here already only if either host has gone back to a snapshot. Clients have been using the source's.
    if (item) item.remove();
    values.read(tag, item, deadline_ms);
  }
}

}  // namespace

PendingShipment::PendingShipment(Keyspace& keyspace) : item_(system_item(keyspace, "cluster-shipment")) {
  if (item_) head_ = load<Head>(item_.value().data());
}

bool PendingShipment::may_have(const Key& key) const {
  const auto digest_at = [&](size_t index) {
    return load<uint64_t>(item_.value().data() + sizeof(Head) + index * sizeof(uint64_t));
  };
  size_t low = 0;
  for (size_t high = head_.key_count; low < high;) {
    const size_t middle = (low + high) / 2;
    digest_at(middle) < key.digest ? low = middle + 1 : high = middle;
  }
  return low < head_.key_count && digest_at(low) == key.digest;
}

std::vector<std::string> PendingShipment::names() const {
  rdb::Reader reader(item_.value().substr(sizeof(Head) + head_.key_count * sizeof(uint64_t)));
  std::vector<std::string> names(head_.key_count);
  for (std::string& name : names) name = reader.bytes(reader.length());
  return names;
}

void PendingShipment::replace(std::span<const Key> keys) {
  head_ = {head_.number + 1, item_.keyspace().now_ms(), keys.size()};
  std::vector<uint64_t> digests;
  for (const Key& key : keys) digests.push_back(key.digest);
  std::sort(digests.begin(), digests.end());
  rdb::Writer writer;
  writer.fixed(head_);
  for (const uint64_t digest : digests) writer.fixed(digest);
  for (const Key& key : keys) {
    writer.length(key.name.size());
    writer.buffer().append(key.name);
  }
  item_.assign(Type::string, writer.buffer().view(), kNoDeadline);
}

Shipment pack_shipment(Engine& engine, std::span<const std::string> names) {
  Keyspace& keyspace = engine.keyspace();
  const partition::Database& database = keyspace.database(0);
  const Settings plain{.rdbcompression = false};
  rdb::ValueWriter writer(plain, keyspace.now_ms());
  std::vector<Key> keys;
  size_t taken = 0;
  while (taken < names.size() && keys.size() < kMostShippedKeys && writer.buffer().size() < kFullBytes) {
    const Item item = keyspace.find(database, keyspace.key(names[names.size() - ++taken]));
    if (!item) continue;
    writer.fixed(item.deadline_ms());
    writer.value(item, item.key().name);
    keys.push_back(item.key());
  }
  PendingShipment pending(keyspace);
  pending.replace(keys);
  return {pending.number(), taken, keys.size(), std::string(rdb::seal_payload(writer, writer.version()))};
}

void settle_shipment(Engine& engine, uint64_t number, bool landed) {
  Keyspace& keyspace = engine.keyspace();
  PendingShipment pending(keyspace);
  if (pending.number() != number) return;
  const std::vector<std::string> names = pending.names();
  pending.replace({});
  if (!landed) return;
  keyspace.transaction().allow_overdraft();
  const partition::Database& database = keyspace.database(0);
  for (const std::string& name : names) keyspace.find(database, keyspace.key(name)).remove();
}

void abandon_shipment(Keyspace& keyspace) { PendingShipment(keyspace).replace({}); }

bool receive_shipment(Engine& engine, std::string_view source_store_id, uint64_t number, std::string_view payload,
                      FunctionRef<bool(uint32_t slot)> expects) {
  const std::string name = fmt::format("cluster-receipt:{}", source_store_id);
  const Item receipt = system_item(engine.keyspace(), name);
  const Receipt last = receipt ? load<Receipt>(receipt.value().data()) : Receipt{};
  if (number < last.number) fail("ERR shipment {} has been overtaken by shipment {}", number, last.number);
  if (number == last.number) return last.landed != 0;
  try {
    if (!payload.empty()) store_shipped_keys(engine, payload, expects);
  } catch (const rdb::FormatError& error) {
    fail("ERR the shipment is damaged: {}", error.what());
  }
  const Receipt next{number, payload.empty() ? 0U : 1U};
  system_item(engine.keyspace(), name).assign(Type::string, bytes_of(next), kNoDeadline);
  return next.landed != 0;
}

}  // namespace shmdis::compat
