#include <gtest/gtest.h>

#include <array>
#include <numeric>
#include <set>
#include <thread>

#include "tests/support/assertions.h"
#include "tests/support/eventually.h"
#include "tests/support/kill_loop.h"

namespace shmdis::test {
namespace {

// The reader and the writer are on different workers.
class Streams : public testing::Test {
 protected:
  void block(Client& client, const Command& command, int64_t blocked_clients = 1) {
    client.send(command);
    ASSERT_TRUE(eventually([&] { return writer_.info_number("blocked_clients") == blocked_clients; }));
  }

  Server server_;
  std::vector<Client> clients_ = server_.connect_to_each_worker();
  Client& reader_ = clients_[0];
  Client& writer_ = clients_[1];
};

TEST_F(Streams, ABlockedReaderGetsOnlyWhatIsAddedAfterItBegan) {
  writer_("XADD s 1-1 old 1");
  block(reader_, "XREAD BLOCK 0 STREAMS missing s $ $");
  writer_.pipeline({"MULTI", "XADD s 2-1 a 1", "XADD s 2-2 b 2", "EXEC"});
  EXPECT_EQ(reader_.read(), "[[s, [[2-1, [a, 1]], [2-2, [b, 2]]]]]");

  reader_("HELLO 3");
  block(reader_, "XREAD BLOCK 0 STREAMS s 5");
  writer_.pipeline({"XADD s 4-1 early 1", "DEL s", "SET s text", "DEL s", "XADD s 6-1 c 3"});
  const Reply reply = reader_.read();
  EXPECT_EQ(reply.type, Reply::Type::map);
  EXPECT_EQ(reply.field("s"), "[[6-1, [c, 3]]]");
  EXPECT_EQ(reader_("XREAD BLOCK 10 STREAMS s $"), "(nil)");
}

TEST_F(Streams, BlockedConsumersAreServedInTurn) {
  Client second = server_.connect();
  writer_("XGROUP CREATE s g $ MKSTREAM");
  block(reader_, "XREADGROUP GROUP g first BLOCK 0 STREAMS s >");
  block(second, "XREADGROUP GROUP g second BLOCK 0 STREAMS s >", 2);
  writer_.pipeline({"XADD s 1-1 a 1", "XADD s 1-2 b 2"});
  EXPECT_EQ(reader_.read(), "[[s, [[1-1, [a, 1]]]]]");
  EXPECT_EQ(second.read(), "[[s, [[1-2, [b, 2]]]]]");
  EXPECT_EQ(writer_("XPENDING s g"), "[2, 1-1, 1-2, [[first, 1], [second, 1]]]");
}

TEST_F(Streams, ABlockedConsumerHearsThatItsGroupHasGone) {
  for (const char* command : {"XGROUP DESTROY s g", "DEL s", "FLUSHALL", "RENAME s t", "PEXPIRE s 1", "SET s text"}) {
    writer_("XGROUP CREATE s g $ MKSTREAM");
    block(reader_, "XREADGROUP GROUP g c BLOCK 0 STREAMS s >");
    writer_(command);
    EXPECT_TRUE(reader_.read().is_error(command[0] == 'S' ? "WRONGTYPE" : "NOGROUP")) << command;
  }
}

TEST_F(Streams, ABlockedConsumerClaimsEntriesThatBecomeIdleOrAreReleased) {
  writer_.pipeline({"XADD s 1-1 a 1", "XGROUP CREATE s g 0", "XREADGROUP GROUP g slow STREAMS s >"});
  const Reply claimed = reader_("XREADGROUP GROUP g eager BLOCK 0 CLAIM 250 STREAMS s >")[0][1][0];
  EXPECT_EQ(claimed[0], "1-1");
  EXPECT_GE(claimed[2].number(), 250);
  EXPECT_EQ(reader_("XREADGROUP GROUP g eager BLOCK 150 CLAIM 9000000 STREAMS s >"), "(nil)");

  block(reader_, "XREADGROUP GROUP g last BLOCK 0 CLAIM 9000000 STREAMS s >");
  EXPECT_EQ(writer_("XNACK s g FAIL IDS 1 1-1"), 1);
  EXPECT_EQ(reader_.read()[0][1][0][3], 2);
  EXPECT_EQ(writer_("XPENDING s g"), "[1, 1-1, 1-1, [[last, 1]]]");
}

TEST_F(Streams, EachEntryGoesToExactlyOneConsumer) {
  constexpr size_t kEntries = 2000;
  writer_("XGROUP CREATE s g $ MKSTREAM");
  std::vector<Client> consumers = server_.connect_to_each_worker();
  std::vector<std::vector<std::string>> got(consumers.size());
  std::vector<std::jthread> threads;
  for (size_t index = 0; index < consumers.size(); ++index) {
    threads.emplace_back([&, index] {
      for (;;) {
        const Reply reply = consumers[index]({"XREADGROUP", "GROUP", "g", index, "BLOCK", 0, "STREAMS", "s", ">"});
        if (!reply.is_aggregate()) return;
        for (const Reply& entry : reply[0][1].elements) got[index].push_back(entry[0].text);
      }
    });
  }
  for (size_t index = 0; index < kEntries; ++index) writer_("XADD s * a 1");
  EXPECT_TRUE(eventually([&] { return writer_("XPENDING s g")[0] == kEntries; }));
  writer_("DEL s");
  threads.clear();
  got[0].insert(got[0].end(), got[1].begin(), got[1].end());
  EXPECT_EQ(got[0].size(), kEntries);
  EXPECT_EQ(std::set(got[0].begin(), got[0].end()).size(), kEntries);
}

TEST_F(Streams, GroupsAndReceiptsOutliveEveryProcess) {
  writer_("XGROUP CREATE s g $ MKSTREAM");
  const Reply id = writer_("XADD s IDMPAUTO producer * a 1");
  reader_("XREADGROUP GROUP g c STREAMS s >");
  const Reply before = writer_("XINFO STREAM s FULL");
  server_.kill_all();
  server_.start();
  Client client = server_.connect();
  EXPECT_EQ(client("XINFO STREAM s FULL"), before);
  EXPECT_EQ(client("XADD s IDMPAUTO producer * a 1"), id);
  EXPECT_TRUE(succeeded(server_.check()));
}

TEST_F(Streams, ChangesAreAnnouncedAndOnlyThoseToEntriesAbortAWatcher) {
  writer_("CONFIG SET notify-keyspace-events Kt");
  reader_("SUBSCRIBE __keyspace@0__:s");
  writer_.pipeline({"XGROUP CREATE s g $ MKSTREAM", "XADD s 1-1 a 1", "XADD s MAXLEN 1 1-2 a 1", "WATCH s",
                    "XREADGROUP GROUP g c STREAMS s >", "XACK s g 1-2", "XGROUP SETID s g 0",
                    "XGROUP DELCONSUMER s g c", "XDEL s 9-9", "XTRIM s MAXLEN 1", "MULTI", "XDEL s 1-2"});
  EXPECT_EQ(writer_("EXEC"), "[1]");
  EXPECT_EQ(writer_.pipeline({"WATCH s", "XADD s 2-1 a 1", "MULTI", "EXEC"}).back(), "(nil)");
  writer_.pipeline({"XSETID s 5-5", "XGROUP DESTROY s g"});
  for (const char* event : {"xgroup-create", "xadd", "xadd", "xtrim", "xgroup-createconsumer", "xgroup-setid",
                            "xgroup-delconsumer", "xdel", "xadd", "xsetid", "xgroup-destroy"}) {
    EXPECT_EQ(reader_.read()[2], event);
  }
}

// Each client sends a numbered job until it is acknowledged, and then finishes whichever jobs it is given.
class JobQueue : public Workload {
 public:
  bool step(int index, Client& client, Random& /*random*/) override {
    if (!send_job(index, client)) return false;
    const Reply jobs = client({"XREADGROUP", "GROUP", "g", index, "BLOCK", 1, "STREAMS", "jobs", "jobs", "0", ">"});
    for (const Reply& stream : jobs.elements) {
      for (const Reply& job : stream[1].elements) {
        client.pipeline({"MULTI", {"XACKDEL", "jobs", "g", "IDS", 1, job[0].text}, "INCR finished", "EXEC"});
      }
    }
    return !jobs.is_closed();
  }

  void verify(Client& client) override {
    for (int index = 0; index < kClients; ++index) EXPECT_TRUE(send_job(index, client));
    const int64_t sent = std::reduce(sent_.begin(), sent_.end());
    EXPECT_EQ(client("XINFO STREAM jobs").field("entries-added"), sent);
    EXPECT_EQ(client("GET finished").number() + client("XLEN jobs").number(), sent);
  }

 private:
  bool send_job(int index, Client& client) {
    if (client({"XADD", "jobs", "IDMP", index, sent_[index], "*", "job", sent_[index]}).is_closed()) return false;
    ++sent_[index];
    return true;
  }

  std::array<int64_t, kClients> sent_{};
};

TEST_F(Streams, JobsAreAddedAndFinishedExactlyOnceWhileProcessesAreKilled) {
  writer_.pipeline({"XGROUP CREATE jobs g $ MKSTREAM", "XCFGSET jobs IDMP-DURATION 86400"});
  JobQueue queue;
  run_kill_loop(server_, queue, {Victim::worker, Victim::everything}, 12);
}

}  // namespace
}  // namespace shmdis::test
