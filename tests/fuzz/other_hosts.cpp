// What comes from other hosts: a cluster's map, a shipment of keys, and all that a primary sends its replica.
#include <fmt/core.h>
#include <sys/socket.h>

#include "cluster/local_host.h"
#include "cluster/plan.h"
#include "cluster/replica/applier.h"
#include "cluster/replica/handshake.h"
#include "redis-compat/cluster/shipment.h"
#include "redis-compat/config/text_file.h"
#include "shm/invariant.h"
#include "tests/fuzz/checksum.h"
#include "tests/fuzz/sandbox.h"
#include "tests/fuzz/targets.h"

namespace shmdis::test {
namespace {

using compat::ClusterMap;

void require_readable(const ClusterMap& map) {
  const std::string text = map.serialize();
  SHMDIS_REQUIRE(ClusterMap::parse(text).serialize() == text);
}

// Whatever the operator makes of a map that was let in must be let in too.
void run_map(std::string_view input) {
  ClusterMap map;
  try {
    map = cluster::parse_map(input);
  } catch (const std::runtime_error&) {
    return;
  }
  require_readable(map);
  if (map.members.empty()) return;
  const auto member = static_cast<compat::MemberIndex>(input.size() % map.members.size());
  const auto rebalance = [](ClusterMap& edited, compat::MemberIndex) { cluster::plan_rebalance(edited); };
  for (const auto plan : {+rebalance, &cluster::plan_drain, &cluster::forget_member}) {
    ClusterMap planned = map;
    try {
      plan(planned, member);
    } catch (const std::runtime_error&) {
      continue;
    }
    require_readable(planned);
  }
}

Seeds map_seeds() {
  std::string hosts = "cluster 7 secret\n";
  for (const int index : {0, 1, 2}) hosts += fmt::format("host {0:040} store{0} ::1 700{0} {1}\n", index, index / 2);
  return {hosts + "slots 0 16383 0 - 0\nforgotten \"a b\"\npolicy api token 5 1000 2\n",
          hosts + "slots 0 9 0 1 1\nslots 10 99 2 0 1\nslots 100 999 1 2 0\nslots 1000 16383 2 - 0\n"};
}

void run_shipment(std::string_view input) {
  static EngineSandbox sandbox;
  static uint64_t number = 0;
  compat::Engine& engine = sandbox.engine();
  sandbox("RPUSH string old");
  ++number;
  try {
    engine.transact_patiently([&] {
      compat::receive_shipment(engine, "source", number, with_checksum(input), [](uint32_t) { return true; });
    });
  } catch (const compat::CommandError&) {
    SHMDIS_REQUIRE(sandbox("KEYS *") == "[string]");
  } catch (const shm::OutOfMemory&) {
    SHMDIS_REQUIRE(sandbox("KEYS *") == "[string]");
  }
  sandbox.audit();
  sandbox("FLUSHDB");
  while (sandbox.engine().do_housekeeping()) continue;
}

Seeds shipment_seeds() {
  EngineSandbox sandbox;
  sandbox.send(kSmallKeys);
  compat::Engine& engine = sandbox.engine();
  Seeds seeds;
  for (const Reply& key : sandbox("KEYS *").elements) {
    compat::Shipment shipment;
    engine.transact_patiently([&] { shipment = compat::pack_shipment(engine, Arguments{key.text, "string"}); });
    seeds.push_back(without_checksum(shipment.payload));
  }
  return seeds;
}

// The snapshot is only received: it has a target of its own.
void follow(compat::Engine& engine, cluster::Wire& wire) {
  const cluster::Offer offer = cluster::shake_hands(wire, engine.settings(), compat::Position{});
  if (offer.after_snapshot) cluster::receive_snapshot(wire, engine.settings().dir, engine.state().link);
  engine.transact_patiently([&] { compat::store_position(engine.keyspace(), offer.position); });
  cluster::Applier applier(engine, offer.position, [] {});
  while (true) {
    wire.input().consume(applier.apply(wire.input().view()));
    SHMDIS_REQUIRE(applier.applied_offset() <= applier.used_offset());
    wire.receive();
  }
}

void run_primary(std::string_view input) {
  int ends[2];
  SHMDIS_REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
  const shm::Descriptor primary(ends[0]);
  cluster::Wire wire(shm::Descriptor{ends[1]}, [](cluster::Wire&) {});
  SHMDIS_REQUIRE(compat::write_all(primary.get(), input) && shutdown(primary.get(), SHUT_WR) == 0);
  EngineSandbox sandbox;
  try {
    follow(sandbox.engine(), wire);
  } catch (const std::runtime_error&) {
    sandbox.audit();
  }
}

Seeds primary_seeds() {
  const std::string greeting = "+OK\r\n+OK\r\n-ERR unknown\r\n";
  const std::string full = greeting + fmt::format("\n+FULLRESYNC {:040} 17\r\n\n", 1);
  const std::string stream =
      Command("SELECT 1").encode() + Command("SET a 1 PXAT 1").encode() +
      "MULTI\nINCR a\nSELECT 0\nRPUSH b c\nEXEC\nPING\nREPLCONF GETACK *\nPUBLISH a b\nFLUSHALL\n";
  return {greeting + "+CONTINUE\r\n" + stream + std::string(kSmallKeys), full + "$5\r\nREDIS" + stream,
          full + fmt::format("$EOF:{0:040}\r\nREDIS{0:040}", 2)};
}

}  // namespace

const FuzzTarget kMapTarget{"map", run_map, map_seeds};
const FuzzTarget kShipmentTarget{"shipment", run_shipment, shipment_seeds};
const FuzzTarget kPrimaryTarget{"primary", run_primary, primary_seeds};

}  // namespace shmdis::test
