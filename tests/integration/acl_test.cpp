#include <gtest/gtest.h>
#include <sys/stat.h>

#include "tests/support/assertions.h"
#include "tests/support/eventually.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

constexpr const char* kNoKey = "-NOPERM No permissions to access a key";

// An administrator on one worker, and the user "app" on the other.
class Acl : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(admin_("ACL SETUSER app on >secret ~app:* &news.* +@all -@admin"), "OK");
    ASSERT_EQ(app_("AUTH app secret"), "OK");
  }

  Server server_;
  std::vector<Client> clients_ = server_.connect_to_each_worker();
  Client& admin_ = clients_[0];
  Client& app_ = clients_[1];
};

TEST_F(Acl, AChangeIsInForceOnEveryWorkerOnceAcknowledged) {
  for (int round = 0; round < 100; ++round) {
    ASSERT_EQ(admin_("ACL SETUSER app ~* &* +@all"), "OK");
    ASSERT_EQ(app_("SET other 1"), "OK");
    ASSERT_EQ(admin_("ACL SETUSER app resetkeys"), "OK");
    ASSERT_EQ(app_("SET other 1"), kNoKey);
  }
  EXPECT_TRUE(mentions(admin_("CLIENT LIST").text, "user=app"));
  EXPECT_EQ(app_.pipeline({"RESET", "ACL WHOAMI"}).back(), "default");
}

TEST_F(Acl, ABadRuleChangesNothing) {
  EXPECT_TRUE(admin_("ACL SETUSER app -@all nonsense").is_error("ERR Error in ACL SETUSER modifier 'nonsense'"));
  EXPECT_EQ(app_("PING"), "PONG");
}

TEST_F(Acl, QueuedCommandsAreCheckedTwice) {
  EXPECT_EQ(app_.pipeline({"MULTI", "GET other"}).back(), kNoKey);
  EXPECT_TRUE(app_("EXEC").is_error("EXECABORT"));
  app_.pipeline({"MULTI", "SET app:1 v", "INCR app:2"});
  admin_("ACL SETUSER app -set");
  const Reply replies = app_("EXEC");
  EXPECT_TRUE(replies[0].is_error("NOPERM ACLs rules changed"));
  EXPECT_EQ(replies[1], 1);
  EXPECT_EQ(admin_("EXISTS app:1"), 0);
  EXPECT_EQ(admin_("ACL LOG")[0].field("context"), "multi");
  EXPECT_TRUE(admin_.pipeline({"MULTI", "ACL SETUSER default -get", "GET k", "EXEC"}).back()[1].is_error("NOPERM"));
}

TEST_F(Acl, SortPatternsNeedEveryKey) {
  EXPECT_EQ(app_("SORT app:l BY nosort"), "[]");
  EXPECT_TRUE(app_("SORT app:l BY w*").is_error("ERR BY option of SORT denied"));
  EXPECT_TRUE(app_("SORT_RO app:l GET w*").is_error("ERR GET option of SORT denied"));
  admin_("ACL SETUSER app %R~*");
  EXPECT_EQ(app_("SORT app:l BY w* GET w*"), "[]");
}

TEST_F(Acl, ABlockedClientIsCheckedAgainWhenItsKeyIsReady) {
  app_.send("BLPOP app:l 0");
  ASSERT_TRUE(eventually([&] { return admin_.info_number("blocked_clients") == 1; }));
  admin_.pipeline({"ACL SETUSER app resetkeys", "RPUSH app:l v"});
  EXPECT_EQ(app_.read(), kNoKey);
  EXPECT_EQ(admin_("LLEN app:l"), 1);
}

TEST_F(Acl, DeletingAUserClosesItsClientsEvenIfTheNameReturns) {
  app_.send("BLPOP app:l 0");
  ASSERT_TRUE(eventually([&] { return admin_.info_number("blocked_clients") == 1; }));
  admin_.pipeline({"MULTI", "ACL DELUSER app", "ACL SETUSER app on nopass", "EXEC"});
  EXPECT_TRUE(app_.read().is_closed());
}

TEST_F(Acl, LosingAChannelClosesItsSubscribers) {
  app_("SUBSCRIBE news.a");
  admin_.pipeline({"ACL SETUSER app resetchannels &news.a", "PUBLISH news.a first"});
  EXPECT_EQ(app_.read(), "[message, news.a, first]");
  admin_.pipeline({"ACL SETUSER app resetchannels", "PUBLISH news.a second"});
  EXPECT_TRUE(app_.read().is_closed());
}

TEST_F(Acl, DenialsAreLoggedAndCountedWithoutSecrets) {
  app_.pipeline({"GET other", "CONFIG GET port", "GET other", "PUBLISH c m", "AUTH app guess"});
  ASSERT_TRUE(eventually([&] { return admin_("ACL LOG").elements.size() == 4; }));
  const Reply log = admin_("ACL LOG");
  EXPECT_EQ(log[0].field("reason"), "auth");
  EXPECT_EQ(log[2].field("object"), "other");
  EXPECT_EQ(log[2].field("count"), 2);
  EXPECT_EQ(log[3].field("object"), "config|get");
  EXPECT_EQ(admin_.info_number("acl_access_denied_key"), 2);
  EXPECT_EQ(admin_.info_number("acl_access_denied_auth"), 1);
  for (const char* secret : {"guess", "secret"}) {
    EXPECT_FALSE(mentions(log.plain() + admin_("ACL LIST").plain() + server_.log(), secret));
  }
  EXPECT_EQ(server_.check().status, 0);
  EXPECT_EQ(admin_.pipeline({"ACL LOG RESET", "ACL LOG"}).back(), "[]");
}

TEST_F(Acl, LoggingInFollowsTheDefaultUser) {
  admin_("ACL SETUSER default off");
  EXPECT_TRUE(server_.connect()("PING").is_error("NOAUTH"));
  admin_.pipeline({"ACL SETUSER default on >one", "CONFIG SET maxclients 500"});
  EXPECT_EQ(server_.connect()("AUTH one"), "OK");
  admin_("CONFIG SET requirepass two");
  EXPECT_TRUE(server_.connect()("AUTH one").is_error("WRONGPASS"));
  EXPECT_EQ(server_.connect()("AUTH two"), "OK");
}

TEST_F(Acl, UsersOutliveAWorkerButNotTheServer) {
  for (const pid_t worker : server_.workers()) server_.kill_worker(worker);
  EXPECT_TRUE(eventually([&] { return server_.connect()("AUTH app secret") == "OK"; }));
  server_.stop();
  server_.start({"--user", "other", "on", ">word", "(+get", "~a)"});
  EXPECT_EQ(server_.connect()("ACL USERS"), "[default, other]");
}

TEST(AclFile, IsLoadedAndSaved) {
  const ScratchDirectory directory;
  const std::string path = directory / "users.acl";
  write_file(path, "\xEF\xBB\xBF# A comment\r\n\r\nUSER ann\ton >secret  ~a +get\r\nuser bob on nopass +ping");
  const Server server({"--aclfile", path, "--requirepass", "word"});
  Client admin = server.connect();
  Client ann = server.connect();
  Client bob = server.connect();
  ASSERT_EQ(admin("AUTH word"), "OK");
  ASSERT_EQ(ann("AUTH ann secret"), "OK");
  ASSERT_EQ(bob("AUTH bob any"), "OK");

  admin("ACL SETUSER ann (+set ~b)");
  const Reply users = admin("ACL LIST");
  EXPECT_EQ(admin.pipeline({"ACL SAVE", "ACL SETUSER ann reset", "ACL LOAD", "ACL LIST"}).back(), users);
  struct stat status {};
  ASSERT_EQ(stat(path.c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0600U);
  EXPECT_EQ(list_directory(directory.path()).size(), 1U);

  write_file(path, "user ann on\nuser bob secret\nuser cy +nonesuch\n");
  const std::string error = admin("ACL LOAD").text;
  EXPECT_TRUE(mentions(error, "users.acl:2: Syntax error. " + path + ":3"));
  EXPECT_FALSE(mentions(error, "secret"));
  EXPECT_EQ(admin("ACL LIST"), users);

  write_file(path, "user ann on nopass +ping\n");
  EXPECT_EQ(admin("ACL LOAD"), "OK");
  EXPECT_EQ(ann("PING"), "PONG");
  EXPECT_TRUE(bob("PING").is_closed());
}

TEST(AclFile, AMistakeStopsTheStartAndNamesItsLine) {
  const Server server({}, {.start = false});
  write_file(server.path("users.acl"), "user ann on\nuser ann off\n");
  EXPECT_TRUE(refused(run(server.command_line({"--aclfile", "users.acl"})), {"users.acl:2", "Duplicate user"}));
  EXPECT_TRUE(refused(run(server.command_line({"--aclfile", "missing.acl"})), {"missing.acl"}));
  EXPECT_TRUE(refused(run(server.command_line({"--aclfile", "users.acl", "--user", "a"})), {"--user", "not in both"}));
}

}  // namespace
}  // namespace shmdis::test
