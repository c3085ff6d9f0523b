#include <gtest/gtest.h>

#include <array>

#include "tests/support/eventually.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

class PubSub : public testing::Test {
 protected:
  // What a RESP2 subscriber has been sent so far.
  static std::string messages(Client& subscriber) {
    Reply all{Reply::Type::array};
    for (Reply next = subscriber("PING"); next[0] != "pong"; next = subscriber.read()) all.elements.push_back(next);
    return all.plain();
  }

  Server server_;
  std::vector<Client> subscribers_ = server_.connect_to_each_worker();
  std::vector<Client> publishers_ = server_.connect_to_each_worker();
};

TEST_F(PubSub, EachPublishersMessagesArriveInOrderAndAllSubscribersAgree) {
  constexpr int kEach = 2000;
  for (Client& subscriber : subscribers_) subscriber("SUBSCRIBE news");
  for (int i = 0; i < kEach; ++i) {
    for (const int publisher : {0, 1}) publishers_[publisher].send({"PUBLISH", "news", 2 * i + publisher});
  }
  std::array next = {0, 1};
  for (int i = 0; i < 2 * kEach; ++i) {
    const Reply message = subscribers_[0].read();
    const int number = std::stoi(message[2].text);
    ASSERT_EQ(number, std::exchange(next[number % 2], next[number % 2] + 2));
    ASSERT_EQ(subscribers_[1].read(), message);
  }
}

TEST_F(PubSub, PlainPatternAndShardChannelsAreSeparate) {
  subscribers_[0].pipeline({"SUBSCRIBE news", "PSUBSCRIBE n*"});
  subscribers_[1]("SSUBSCRIBE news");
  EXPECT_EQ(publishers_[1]("PUBLISH news a"), 2);
  EXPECT_EQ(publishers_[0]("SPUBLISH news b"), 1);
  EXPECT_EQ(publishers_[0]("PUBLISH other c"), 0);
  EXPECT_EQ(messages(subscribers_[0]), "[[message, news, a], [pmessage, n*, news, a]]");
  EXPECT_EQ(messages(subscribers_[1]), "[[smessage, news, b]]");
}

TEST_F(PubSub, NoMessageIsLostBetweenTheTwoConfirmations) {
  for (int i = 0; i < 300; ++i) {
    ASSERT_EQ(subscribers_[0]("SUBSCRIBE c"), "[subscribe, c, 1]");
    ASSERT_EQ(publishers_[1]({"PUBLISH", "c", i}), 1);
    ASSERT_EQ(subscribers_[0]("UNSUBSCRIBE c")[2], std::to_string(i));
    ASSERT_EQ(subscribers_[0].read(), "[unsubscribe, c, 0]");
  }
}

TEST_F(PubSub, ASlowSubscriberIsCutOffAndHoldsUpNobody) {
  publishers_[0]({"CONFIG", "SET", "client-output-buffer-limit", "pubsub 1mb 0 0"});
  Client& slow = subscribers_[0];
  Client& quick = publishers_[0];  // on the same worker
  slow("SUBSCRIBE c");
  quick("SUBSCRIBE c");
  const std::string payload(64 * 1024, 'x');
  bool cut_off = false;
  for (int sent = 0; sent < 2000 && !cut_off; ++sent) {
    cut_off = publishers_[1]({"PUBLISH", "c", payload}) == 1;
    ASSERT_EQ(quick.read()[2].text, payload);
  }
  ASSERT_TRUE(cut_off);
  EXPECT_EQ(publishers_[1].info_number("client_output_buffer_limit_disconnections"), 1);
  while (!slow.read().is_closed()) {
  }
}

TEST_F(PubSub, SubscriptionsEndWithTheirWorker) {
  for (Client& subscriber : subscribers_) subscriber.pipeline({"SUBSCRIBE c", "PSUBSCRIBE c*"});
  server_.kill_worker(server_.workers().at(0));
  Client client = std::move(server_.connect_to_each_worker()[0]);
  ASSERT_TRUE(eventually([&] { return client("PUBSUB NUMSUB c") == "[c, 1]"; }));
  EXPECT_EQ(client("PUBLISH c a"), 2);
  EXPECT_EQ(std::max(subscribers_[0].read().plain(), subscribers_[1].read().plain()), "[message, c, a]");
}

TEST_F(PubSub, AKeyThatExpiresUnreadIsAnnouncedOnce) {
  publishers_[0]("CONFIG SET notify-keyspace-events Egx");
  subscribers_[1]("SUBSCRIBE __keyevent@0__:expired");
  publishers_[1]("SET k 1 PX 20");
  EXPECT_EQ(subscribers_[1].read(), "[message, __keyevent@0__:expired, k]");
  for (Client& client : publishers_) EXPECT_EQ(client("GET k"), "(nil)");
  EXPECT_EQ(messages(subscribers_[1]), "[]");
}

TEST_F(PubSub, NotificationsFollowWhatIsCommitted) {
  publishers_[0]("CONFIG SET notify-keyspace-events KA");
  subscribers_[0]("SUBSCRIBE __keyspace@0__:q");
  publishers_[0].send("BLPOP q 0");
  ASSERT_TRUE(eventually([&] { return publishers_[1].info_number("blocked_clients") == 1; }));
  publishers_[1].pipeline({"MULTI", "SET q v", "DISCARD", "MULTI", "RPUSH q a", "INCR q", "EXEC"});
  for (const char* event : {"rpush", "lpop", "del"}) EXPECT_EQ(subscribers_[0].read()[2], event);
  EXPECT_EQ(messages(subscribers_[0]), "[]");
}

TEST_F(PubSub, FieldsThatExpireAndKeysThatAreEvictedAreAnnounced) {
  publishers_[0]("CONFIG SET notify-keyspace-events KA maxmemory 4mb maxmemory-policy volatile-ttl");
  subscribers_[0]("SUBSCRIBE __keyspace@0__:k");
  publishers_[1]("HSETEX k PX 10 FIELDS 1 f v");
  for (const char* event : {"hset", "hexpire", "hexpired", "del"}) EXPECT_EQ(subscribers_[0].read()[2], event);
  const std::string large(2'500'000, 'x');
  publishers_[1].pipeline({{"SET", "k", large, "EX", 100}, {"SET", "other", large}});
  for (const char* event : {"set", "expire", "evicted"}) EXPECT_EQ(subscribers_[0].read()[2], event);
}

}  // namespace
}  // namespace shmdis::test
