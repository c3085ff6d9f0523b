#include <gtest/gtest.h>

#include "tests/support/eventually.h"
#include "tests/support/server.h"
#include "tests/support/text.h"

namespace shmdis::test {
namespace {

using namespace std::string_literals;

struct BadInput {
  std::string bytes;
  std::string error;
};

void expect_protocol_errors(const Server& server, const std::vector<BadInput>& inputs) {
  for (const auto& [bytes, error] : inputs) {
    SCOPED_TRACE(quote(bytes));
    Client client = server.connect();
    client.send_raw(bytes);
    EXPECT_EQ(client.read(), "-ERR Protocol error: " + error);
    EXPECT_EQ(client.read(), "(closed)");
  }
}

TEST(Protocol, ReadsInlineCommands) {
  const Server server;
  Client client = server.connect();
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"PING\r\n", "PONG"},
      {"ping\n", "PONG"},
      {"\r\n\n  \r\n*0\r\n*-1\r\nPING\r\n", "PONG"},
      {"  ECHO \t spaced  \r\n", "spaced"},
      {"ECHO \"a b\\x00\\x41\\n\\\"\"\r\n", "a b\0A\n\""s},
      {"ECHO 'it\\'s \\n'\r\n", "it's \\n"},
      {"ECHO \"\"\r\n", ""},
      {"ECHO " + std::string(60'000, 'x') + "\r\n", std::string(60'000, 'x')},
      {"GET\r\n", "-ERR wrong number of arguments for 'get' command"},
      {"nonesuch a \"b\\r\\nc\"\r\n", "-ERR unknown command 'nonesuch', with args beginning with: 'a' 'b  c' "},
  };
  for (const auto& [bytes, reply] : cases) {
    client.send_raw(bytes);
    EXPECT_EQ(client.read(), reply) << quote(bytes);
  }
}

TEST(Protocol, BadInputLosesOnlyItsConnection) {
  const Server server({"--proto-max-bulk-len", "1mb"});
  std::vector<Client> bystanders = server.connect_to_each_worker();
  const std::string endless(70'000, '1');
  expect_protocol_errors(server, {
                                     {"*x\r\n", "invalid multibulk length"},
                                     {"*2147483648\r\n", "invalid multibulk length"},
                                     {"*99999999999999999999\r\n", "invalid multibulk length"},
                                     {"*1\r\nPING\r\n", "expected '$', got 'P'"},
                                     {"*1\r\n$x\r\n", "invalid bulk length"},
                                     {"*1\r\n$-1\r\n", "invalid bulk length"},
                                     {"*1\r\n$1048577\r\n", "invalid bulk length"},
                                     {"*1\r\n$9223372036854775807\r\n", "invalid bulk length"},
                                     {"ECHO \"open\r\n", "unbalanced quotes in request"},
                                     {"ECHO 'a'b\r\n", "unbalanced quotes in request"},
                                     {endless, "too big inline request"},
                                     {"*" + endless, "too big mbulk count string"},
                                     {"*1\r\n$" + endless, "too big bulk count string"},
                                 });
  for (Client& bystander : bystanders) EXPECT_EQ(bystander("PING"), "PONG");
}

TEST(Protocol, RunsWhatPrecedesBadInputOrQuitAndNothingAfter) {
  const Server server;
  for (const std::string ending : {"*x\r\n", "QUIT\r\n"}) {
    Client client = server.connect();
    client.send_raw("SET before 1\r\n" + ending + "SET after 1\r\n");
    EXPECT_EQ(client.read(), "OK");
    EXPECT_EQ(client.read(), ending == "QUIT\r\n" ? "OK" : "-ERR Protocol error: invalid multibulk length");
    EXPECT_EQ(client.read(), "(closed)");
    EXPECT_EQ(server.connect()("MGET before after"), "[1, (nil)]");
  }
}

TEST(Protocol, LimitsAreTightUntilAuth) {
  const Server server({"--requirepass", "secret"});
  expect_protocol_errors(
      server, {{"*11\r\n", "unauthenticated multibulk length"}, {"*1\r\n$16385\r\n", "unauthenticated bulk length"}});
  // The limits lift as AUTH runs, even for a command in the same packet.
  const std::vector<Reply> replies = server.connect().pipeline(
      {"AUTH secret", "EXISTS a b c d e f g h i j k l", {"SET", "k", std::string(20'000, 'v')}});
  EXPECT_EQ(replies[1], 0);
  EXPECT_EQ(replies[2], "OK");
}

TEST(Protocol, AnnouncedLengthsTakeNoMemory) {
  const Server server;
  std::vector<Client> clients = server.connect_to_each_worker();
  for (Client& client : clients) {
    client.send_raw("PING\r\n*2147483647\r\n$536870912\r\nonly this");
    EXPECT_EQ(client.read(), "PONG");
  }
  server.connect_to_each_worker();
  for (const pid_t worker : server.workers()) {
    const long resident_pages = std::stol(split(read_file("/proc/" + std::to_string(worker) + "/statm"), ' ').at(1));
    EXPECT_LT(resident_pages * getpagesize(), 256 << 20);
  }
}

TEST(Protocol, DropsAnHttpRequest) {
  const Server server;
  for (const std::string head : {"POST / HTTP/1.1\r\n", "GET / HTTP/1.1\r\nHost: localhost\r\n"}) {
    Client client = server.connect();
    client.send_raw(head + "\r\nSET body 1\r\n");
    Reply reply = client.read();
    if (reply.is_error("ERR wrong number of arguments for 'get'")) reply = client.read();
    EXPECT_EQ(reply, "(closed)") << head;
  }
  EXPECT_EQ(server.connect()("EXISTS body"), 0);
}

TEST(Protocol, ReadsRequestsSplitAtEveryByte) {
  const Server server;
  Client client = server.connect();
  const std::string bytes = Command{"SET", "key", "a\r\nvalue"}.encode() + "APPEND key \"!\"\r\n";
  for (std::size_t cut = 1; cut < bytes.size(); ++cut) {
    // The reply to PING shows that the server has read the first part by itself.
    client.send_raw("PING\r\n" + bytes.substr(0, cut));
    ASSERT_EQ(client.read(), "PONG");
    client.send_raw(bytes.substr(cut));
    ASSERT_EQ(client.read(), "OK") << cut;
    ASSERT_EQ(client.read(), 9) << cut;
  }
}

TEST(Protocol, DiscardsARequestThatIsCutOff) {
  const Server server;
  Client client = server.connect();
  server.connect().send_raw("SET whole 1\r\n*3\r\n$3\r\nSET\r\n$4\r\npart\r\n$5\r\nval");
  EXPECT_TRUE(eventually([&] { return client("GET whole") == "1" && client.info_number("connected_clients") == 1; }));
  EXPECT_EQ(client("EXISTS part"), 0);
}

TEST(Protocol, AnswersAClientLibrarysGreetingInOnePacket) {
  const Server server;
  const std::vector<Reply> replies =
      server.connect().pipeline({"HELLO 3", "CLIENT SETINFO LIB-NAME tester", "CLIENT NONESUCH ON", "GET missing"});
  EXPECT_EQ(replies[0].type, Reply::Type::map);
  EXPECT_EQ(replies[0].field("server"), "redis");
  EXPECT_EQ(replies[0].field("version"), "8.8.0");
  EXPECT_EQ(replies[0].field("proto"), 3);
  EXPECT_EQ(replies[0].field("id").type, Reply::Type::integer);
  EXPECT_EQ(replies[0].field("mode"), "standalone");
  EXPECT_EQ(replies[0].field("role"), "master");
  EXPECT_EQ(replies[0].field("modules").type, Reply::Type::array);
  EXPECT_EQ(replies[1], "OK");
  EXPECT_EQ(replies[2], "-ERR unknown subcommand 'NONESUCH'. Try CLIENT HELP.");
  EXPECT_EQ(replies[3].type, Reply::Type::null);
}

TEST(Protocol, ServesOthersWhileOneWritesHalfAMillionRequestsUnread) {
  constexpr int kRequests = 500'000;
  const Server server;
  Client writer = server.connect();
  const std::string value(40, 'v');
  ASSERT_EQ(writer({"SET", "k", value}), "OK");
  const std::string request = Command("GET k").encode();
  std::string requests;
  for (int i = 0; i < kRequests; ++i) requests += request;
  writer.send_raw(requests);
  for (Client& other : server.connect_to_each_worker()) EXPECT_EQ(other("GET k"), value);
  for (int i = 0; i < kRequests; ++i) ASSERT_EQ(writer.read().text, value) << i;
}

}  // namespace
}  // namespace shmdis::test
