// RESTORE's payloads and whole snapshots.
#include <sys/mman.h>

#include "redis-compat/rdb/packed.h"
#include "redis-compat/rdb/payload.h"
#include "redis-compat/rdb/snapshot_reader.h"
#include "redis-compat/rdb/snapshot_writer.h"
#include "shm/invariant.h"
#include "shm/mapped_file.h"
#include "tests/fuzz/checksum.h"
#include "tests/fuzz/sandbox.h"
#include "tests/fuzz/targets.h"
#include "tests/support/files.h"

namespace shmdis::test {
namespace {

using namespace std::string_literals;
using rdb::Tag;

// A value that was let in must be as usable as one that commands made.
void use_value(EngineSandbox& sandbox) {
  static const std::map<std::string, std::string> uses = {
      {"string", "PFCOUNT k\nPFADD k a\nAPPEND k a\n"},
      {"list", "LRANGE k 0 -1\nLINSERT k AFTER a b\nLREM k 0 a\nRPOP k 2\n"},
      {"set", "SMEMBERS k\nSADD k 7 a\nSPOP k 2\n"},
      {"zset", "ZRANGE k 0 -1 WITHSCORES\nZINCRBY k 1 a\nGEOPOS k b\nZPOPMIN k 2\n"},
      {"hash", "HGETALL k\nHPTTL k FIELDS 2 a b\nHSET k a 1\nHDEL k b\n"},
      {"rate", "RATE.SET p TOKEN 5 1000\nRATE.HIT k p\nRATE.SET p SLIDING 50 1000\nRATE.HIT k p\n"},
      {"lock", "LOCK.ACQUIRE k 1000 PERMITS 3\nLOCK.RENEW k 1 1000\n"},
      {"stream",
       "XINFO STREAM k FULL\nXINFO GROUPS k\nXINFO CONSUMERS k a\nXREVRANGE k + -\nXADD k * a 1\n"
       "XADD k IDMP a b * a 1\nXREADGROUP GROUP a b STREAMS k >\nXREADGROUP GROUP a b STREAMS k 0\nXPENDING k a\n"
       "XAUTOCLAIM k a c 0 0\nXACKDEL k a IDS 1 1-1\nXGROUP DELCONSUMER k a c\nXTRIM k MAXLEN 1\n"},
  };
  const Reply type = sandbox("TYPE k");
  if (type == "none") return;
  sandbox.send("COPY k copy REPLACE\n" + uses.at(type.text));
  sandbox.audit();
}

void run_restore(std::string_view input) {
  static EngineSandbox sandbox;
  if (sandbox({"RESTORE", "k", 0, with_checksum(input), "REPLACE"}).is_error()) return;
  const std::vector<Reply> dumped = sandbox.send("DUMP k\n");
  if (!dumped.empty() && !dumped[0].nil) SHMDIS_REQUIRE(sandbox({"RESTORE", "again", 0, dumped[0].text}) == "OK");
  use_value(sandbox);
  sandbox("FLUSHDB");
  while (sandbox.engine().do_housekeeping()) continue;
}

std::string payload_of(Tag tag, const std::string& before, std::string_view packed) {
  rdb::Writer writer;
  writer.tag(tag);
  writer.buffer().append(before);
  writer.string(packed);
  return without_checksum(rdb::seal_payload(writer, rdb::kNewestRedisVersion));
}

// The forms that only Redis writes.
Seeds packed_payloads() {
  rdb::ListpackWriter writer;
  for (const int64_t number : {1L, 5000L, 1L << 45}) {
    writer.integer(number + 1);
    writer.text(std::to_string(number) + ".5");
    writer.integer(number);
  }
  writer.text("7.5");
  writer.integer(-3);
  writer.integer(0);
  const std::string listpack(writer.finish());
  const std::string ziplist = "\x19\0\0\0\x14\0\0\0\4\0\0\1a\3\xf2\2\xfe\x50\3\xc0\0\1\xff"s;
  Seeds seeds = {payload_of(Tag::set_intset, "", "\2\0\0\0\2\0\0\0\1\0\2\0"s),
                 payload_of(Tag::hash_zipmap, "", "\1\1a\1\0b\xff"s), payload_of(Tag::list_ziplists, "\1", ziplist),
                 payload_of(Tag::list_listpacks, "\1\2", listpack),
                 payload_of(Tag::hash_listpack_with_deadlines, std::string(8, '\0'), listpack)};
  for (const Tag tag : {Tag::list_ziplist, Tag::zset_ziplist, Tag::hash_ziplist}) {
    seeds.push_back(payload_of(tag, "", ziplist));
  }
  for (const Tag tag : {Tag::set_listpack, Tag::zset_listpack, Tag::hash_listpack}) {
    seeds.push_back(payload_of(tag, "", listpack));
  }
  return seeds;
}

void write_saved_keys(EngineSandbox& sandbox) {
  sandbox.send(kSmallKeys);
  sandbox.send(
      "COPY stream receipts\nXADD receipts IDMP a b * a 1\nXNACK receipts a FAIL IDS 1 1-1\nXDEL stream 1-1\n"
      "SETRANGE compressed 200 a\n");
}

Seeds restore_seeds() {
  Seeds seeds = packed_payloads();
  EngineSandbox sandbox;
  write_saved_keys(sandbox);
  for (const Reply& key : sandbox("KEYS *").elements) {
    for (const char* dialect : {"valkey", "redis"}) {
      sandbox({"CONFIG", "SET", "rdb-dialect", dialect});
      seeds.push_back(without_checksum(sandbox({"DUMP", key.text}).text));
    }
  }
  return seeds;
}

std::string save(EngineSandbox& sandbox) {
  const shm::Descriptor file(memfd_create("snapshot", MFD_CLOEXEC));
  rdb::write_snapshot(sandbox.engine().keyspace(), sandbox.engine().settings(), {file.get(), 1});
  return std::string(shm::MappedFile(file).bytes());
}

void load_into(EngineSandbox& sandbox, std::string_view snapshot) {
  compat::Engine& engine = sandbox.engine();
  rdb::SnapshotReader(snapshot, engine.settings()).load(engine.keyspace());
}

void run_snapshot(std::string_view input) {
  std::optional<EngineSandbox> sandbox(std::in_place);
  try {
    load_into(*sandbox, with_checksum(input));
  } catch (const std::runtime_error&) {
    return sandbox->audit();
  } catch (const shm::OutOfMemory&) {
    return sandbox->audit();
  }
  sandbox->send("DICT.LIST\nPARTITION.INFO\nRATE.HIT rate a\nFCALL f 0\nINFO keyspace\n");
  sandbox->audit();
  const std::string saved = save(*sandbox);
  load_into(sandbox.emplace(), saved);
}

Seeds snapshot_seeds() {
  Seeds seeds = {without_checksum(read_file(SHMDIS_SOURCE_DIRECTORY "/tests/fixtures/redis-6.2.rdb"))};
  EngineSandbox sandbox;
  sandbox("DICT.CREATE cache 1mb allkeys-lfu DB 1");
  sandbox({"FUNCTION", "LOAD", "#!lua name=a\nredis.register_function('f', function() return 1 end)"});
  sandbox.send("RATE.SET a TOKEN 5 1000\nSELECT 1\nSET u:1 a EX 100000\n");
  sandbox({"PARTITION.RANGES", R"({"rules":[{"prefix":"u:","from":0,"to":9,"partition":1}]})", "ASYNC"});
  sandbox("SELECT 0");
  while (sandbox.engine().do_housekeeping()) continue;
  seeds.push_back(without_checksum(save(sandbox)));
  write_saved_keys(sandbox);
  seeds.push_back(without_checksum(save(sandbox)));
  return seeds;
}

}  // namespace

const FuzzTarget kRestoreTarget{"restore", run_restore, restore_seeds};
const FuzzTarget kSnapshotTarget{"snapshot", run_snapshot, snapshot_seeds};

}  // namespace shmdis::test
