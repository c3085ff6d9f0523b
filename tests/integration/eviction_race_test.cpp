#include <gtest/gtest.h>

#include <thread>

#include "tests/support/eventually.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

// Moving keys overdraws the budget, and takes them from under a worker that is looking for some to evict.
TEST(EvictionRace, RepartitioningNeverMakesACacheRefuseAWrite) {
  const Server server({"--workers", "4", "--dict", "cache 1mb allkeys-lru db 0"});
  std::vector<Client> clients = server.connect_to_each_worker();
  std::vector<std::jthread> writers;
  for (size_t index = 1; index < clients.size(); ++index) {
    writers.emplace_back([&client = clients[index], index](const std::stop_token& stop) {
      for (int64_t key = int64_t{1} << (32 + index); !stop.stop_requested();) {
        std::vector<Command> writes;
        while (writes.size() < 100) {
          writes.push_back({"HSET", ++key % 500, key, std::string(key % 900, 'v')});
          writes.push_back({"EVAL", "return redis.call('HSET', KEYS[1], ARGV[1], 1)", 1, key % 300, -key});
        }
        for (const Reply& reply : client.pipeline(writes)) ASSERT_EQ(reply, 1);
      }
    });
  }
  ASSERT_TRUE(eventually([&] { return clients[0].info_number("evicted_keys") > 0; }));
  for (int round = 0; round < 30 && !HasFailure(); ++round) {
    ASSERT_EQ(clients[0]({"PARTITION.RESIZE", round % 2 == 0 ? 1 : 16}), "OK");
  }
}

}  // namespace
}  // namespace shmdis::test
