#include <gtest/gtest.h>
#include <sched.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <csignal>

#include "tests/client/attached.h"
#include "tests/support/assertions.h"
#include "tests/support/eventually.h"
#include "tests/support/random.h"

namespace shmdis::test {
namespace {

constexpr int kWriters = 2;
constexpr int kKills = 40;

// What each writer has been told was written. It is shared with the test, so it outlives the writer.
class Acknowledged {
 public:
  Acknowledged()
      : counts_(static_cast<Counts*>(
            mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {}
  Acknowledged(const Acknowledged&) = delete;
  Acknowledged& operator=(const Acknowledged&) = delete;
  ~Acknowledged() { munmap(counts_, sizeof(Counts)); }

  std::atomic<int64_t>& operator[](int writer) const { return (*counts_)[writer]; }

 private:
  using Counts = std::array<std::atomic<int64_t>, kWriters>;
  Counts* counts_;
};

std::string value_of(int64_t count) { return std::string(count * 7919 % 30'000, static_cast<char>('a' + count % 26)); }

int64_t number_at(Attached& attached, const std::string& key) {
  return std::stoll(std::string(attached.get(key).value_or("0")));
}

// It declares no keys, so it often meets the other writer's locks out of order.
constexpr const char* kWritingScript = R"(
  redis.call('INCR', 'count:' .. ARGV[1])
  redis.call('INCR', 'total')
  for _ = 1, 50 do
    redis.call('RPUSH', 'list:' .. ARGV[1], 'element')
    redis.call('LPOP', 'list:' .. ARGV[1])
  end
  return redis.call('SET', 'value:' .. ARGV[1], ARGV[2]))";

// Nearly all its time goes on transactions and scripts over several partitions, one of which it shares with the other
// writer.
bool write_for_ever(const std::string& store, int writer, std::atomic<int64_t>& acknowledged) {
  Attached attached(store);
  const std::string name = std::to_string(writer);
  std::string pushes;
  for (int push = 0; push < 50; ++push) pushes += "RPUSH list:" + name + " element\r\nLPOP list:" + name + "\r\n";
  for (int64_t count = number_at(attached, "count:" + name) + 1;; ++count) {
    const std::string requests = count % 2 == 0
                                     ? Command{"EVAL", kWritingScript, 0, name, value_of(count)}.encode()
                                     : "MULTI\r\nINCR count:" + name + "\r\nINCR total\r\n" + pushes +
                                           Command{"SET", "value:" + name, value_of(count)}.encode() + "EXEC\r\n";
    if (!attached.execute(requests).ends_with("+OK\r\n")) return false;
    acknowledged = count;
  }
}

void verify(Attached& attached, const Acknowledged& acknowledged) {
  int64_t total = 0;
  for (int writer = 0; writer < kWriters; ++writer) {
    const std::string name = std::to_string(writer);
    const int64_t count = number_at(attached, "count:" + name);
    EXPECT_GE(count, acknowledged[writer]) << "a write was lost";
    EXPECT_LE(count, acknowledged[writer] + 1);
    EXPECT_TRUE(attached.get("value:" + name) == value_of(count)) << "a transaction was torn";
    EXPECT_EQ(attached.command({"LLEN", "list:" + name}), ":0\r\n");
    total += count;
  }
  EXPECT_EQ(number_at(attached, "total"), total);
}

bool enter_pid_namespace() { return unshare(CLONE_NEWPID) == 0 || unshare(CLONE_NEWUSER | CLONE_NEWPID) == 0; }

// Kills one writer, sees the other go on, and kills that too.
void kill_writers(const Server& server, bool in_namespaces) {
  const Acknowledged acknowledged;
  Attached attached(server.store());
  Random random(1);
  for (int round = 0; round < kKills / kWriters && !testing::Test::HasFailure(); ++round) {
    std::array<std::optional<Fork>, kWriters> writers;
    const auto progresses = [&](int writer) {
      const int64_t before = acknowledged[writer];
      return eventually([&] { return acknowledged[writer] > before + 2; });
    };
    for (int writer = 0; writer < kWriters; ++writer) {
      const auto write = [&] { return write_for_ever(server.store(), writer, acknowledged[writer]); };
      // Each is process 1 of its namespace.
      writers[writer].emplace(
          [&] { return in_namespaces ? enter_pid_namespace() && Fork(write).wait() != 1 : write(); });
      ASSERT_TRUE(progresses(writer));
    }
    for (int writer = 0; writer < kWriters; ++writer) {
      ASSERT_TRUE(progresses(writer));
      usleep(random.below(500));
      kill(in_namespaces ? children_of(writers[writer]->pid()).at(0) : writers[writer]->pid(), SIGKILL);
      EXPECT_EQ(writers[writer]->wait(), in_namespaces ? 0 : kSignalled + SIGKILL);
    }
    verify(attached, acknowledged);
  }
  EXPECT_TRUE(succeeded(server.check()));
}

TEST(AttachedCrash, LosesNothingWithAServer) {
  const Server server;
  kill_writers(server, false);
  EXPECT_GT(server.connect()("INCR total").number(), kKills);
}

TEST(AttachedCrash, LosesNothingWithNoServer) {
  Server server;
  server.stop();
  kill_writers(server, false);
  server.start();
  EXPECT_GT(server.connect()("INCR total").number(), kKills);
}

TEST(AttachedCrash, LosesNothingInAnotherPidNamespace) {
  if (Fork(enter_pid_namespace).wait() != 0) GTEST_SKIP() << "this user may not make a PID namespace";
  const Server server;
  kill_writers(server, true);
}

TEST(AttachedCrash, AStoppedProgramIsNamed) {
  const Server server({"--busy-reply-threshold", "50"});
  Client client = server.connect();
  const Acknowledged acknowledged;
  Fork writer([&] { return write_for_ever(server.store(), 0, acknowledged[0]); });
  ASSERT_TRUE(eventually([&] { return acknowledged[0] > 0 && !client("GET total").is_error(); }));
  Reply reply;
  ASSERT_TRUE(eventually([&] {
    kill(writer.pid(), SIGCONT);
    sleep_ms(2);
    kill(writer.pid(), SIGSTOP);
    sleep_ms(2);
    reply = client("GET total");
    return reply.is_error("BUSY Process");
  }));
  EXPECT_TRUE(mentions(reply.text, std::to_string(writer.pid())));
  EXPECT_TRUE(mentions(server.log(), std::to_string(writer.pid())));
  writer.kill();
  EXPECT_FALSE(client("GET total").is_error());
}

}  // namespace
}  // namespace shmdis::test
