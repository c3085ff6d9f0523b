// Requests that reach a worker from several connections in one turn of its loop.
#include <gtest/gtest.h>

#include <csignal>

#include "tests/support/eventually.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

class Gathering : public testing::Test {
 protected:
  // A worker gathers the requests only of connections whose last one was short.
  Gathering() {
    for (int each = 0; each < 8; ++each) clients_.push_back(server_.connect());
    for (Client& client : clients_) EXPECT_EQ(client("PING"), "PONG");
  }

  // One for each of the first clients.
  void send_together(const std::vector<std::string>& inputs) {
    const pid_t worker = server_.workers().front();
    kill(worker, SIGSTOP);
    for (size_t index = 0; index < inputs.size(); ++index) clients_[index].send_raw(inputs[index]);
    kill(worker, SIGCONT);
  }

  Server server_{{"--workers", "1", "--busy-reply-threshold", "20"}};
  std::vector<Client> clients_;
};

TEST_F(Gathering, KeepsEachConnectionsInputToItself) {
  const std::string large(5000, 'v');
  send_together({"*2\r\n$4\r\nECHO\r\n$4\r\nab", "SELECT 1\r\nSET k one\r\n", Command{"SET", "k", large}.encode(),
                 "*1\r\n$x\r\n", "INCR n\r\n"});
  EXPECT_EQ(clients_[1].read(), "OK");
  EXPECT_EQ(clients_[1].read(), "OK");
  EXPECT_EQ(clients_[2].read(), "OK");
  EXPECT_TRUE(clients_[3].read().is_error("ERR Protocol error"));
  EXPECT_EQ(clients_[4].read(), 1);
  clients_[0].send_raw("cd\r\n");
  EXPECT_EQ(clients_[0].read(), "abcd");
  EXPECT_EQ(clients_[0]("GET k"), large);
  EXPECT_EQ(clients_[1]("GET k"), "one");
}

TEST_F(Gathering, LeavesNobodyWaitingBehindABusyScript) {
  send_together({"PING\r\n", Command{"EVAL", "while true do end", 0}.encode(), "GET k\r\n"});
  EXPECT_EQ(clients_[0].read(), "PONG");
  // Which of them the kernel reports first is its own affair.
  const Reply reply = clients_[2].read();
  EXPECT_TRUE(reply.is_error("BUSY ") || reply.nil);
  ASSERT_TRUE(eventually([&] { return clients_[3]("SCRIPT KILL") == "OK"; }));
  EXPECT_TRUE(clients_[1].read().is_error("ERR Script killed"));
}

}  // namespace
}  // namespace shmdis::test
