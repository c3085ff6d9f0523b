// The life of a store: restarts, ownership, damage, and the `shmdis` program.
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "tests/support/assertions.h"
#include "tests/support/bulk.h"
#include "tests/support/eventually.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

constexpr int kKeys = 5000;
constexpr std::size_t kMagicBytes = 8;
constexpr std::size_t kLargeBytes = 1'000'000;

void write_sample(const Server& server) {
  Client client = server.connect();
  EXPECT_EQ(fill(client, "key:", kKeys, "value"), "OK");
  EXPECT_EQ(client({"SET", "large", std::string(kLargeBytes, 'x')}), "OK");
  EXPECT_EQ(client.pipeline({"SELECT 3", "SET lease holder PXAT 99999999999999", "SWAPDB 3 4"}).back(), "OK");
}

void expect_sample(const Server& server) {
  for (Client& client : server.connect_to_each_worker()) {
    EXPECT_EQ(client("DBSIZE"), kKeys + 1);
    EXPECT_EQ(count_holding(client, "key:", kKeys, "value"), kKeys);
    EXPECT_TRUE(client("GET large") == std::string(kLargeBytes, 'x'));
    EXPECT_EQ(client.pipeline({"SELECT 4", "PEXPIRETIME lease"}).back(), 99'999'999'999'999);
  }
}

void overwrite_start(const std::string& path, const std::string& bytes) {
  std::fstream file(path, std::ios::in | std::ios::out);
  EXPECT_TRUE(file << bytes << std::flush) << path;
}

// Each file's size and first megabyte. The whole of a file may be vast and sparse.
std::string fingerprint(const std::string& store) {
  std::string all;
  for (const std::string& name : list_directory(store)) {
    const std::filesystem::path path = std::filesystem::path(store) / name;
    if (!is_regular_file(path)) continue;
    std::string start(1 << 20, 0);
    std::ifstream(path).read(start.data(), std::ssize(start));
    all += name + std::to_string(file_size(path)) + start;
  }
  return all;
}

TEST(Store, OutlivesEveryKindOfExit) {
  Server server;
  write_sample(server);
  for (const auto end : {&Server::stop, &Server::kill_supervisor, &Server::kill_all}) {
    (server.*end)();
    server.start();
    expect_sample(server);
  }
  server.stop();
  EXPECT_TRUE(mentions(server.log(), "shmdis destroy " + server.store()));
  EXPECT_TRUE(succeeded(server.check()));
  server.start({"--workers", "3"});
  expect_sample(server);
}

TEST(Store, KeysExpireWhileNoServerRuns) {
  Server server;
  EXPECT_EQ(server.connect()("SET brief v PX 50"), "OK");
  server.kill_all();
  sleep_ms(60);
  server.start();
  EXPECT_EQ(server.connect()("GET brief"), "(nil)");
}

TEST(Store, IsRemovedAtExitOnRequest) {
  Server server({"--shm-keep", "no"});
  write_sample(server);
  server.stop();
  EXPECT_FALSE(exists(server.store()));
  server.start();
  EXPECT_EQ(server.connect()("DBSIZE"), 0);
}

TEST(Store, IsListedAndDestroyedButNotWhileInUse) {
  Server server({}, {.default_store = true});
  write_sample(server);
  EXPECT_TRUE(mentions(run_tool({"list"}).output, server.store()));
  EXPECT_TRUE(refused(run_tool({"destroy", server.store()}), {"in use"}));
  expect_sample(server);
  server.stop();
  EXPECT_TRUE(mentions(run_tool({"list"}).output, server.store()));
  EXPECT_TRUE(succeeded(run_tool({"destroy", server.store()})));
  EXPECT_FALSE(exists(server.store()));
  const Outcome listing = run_tool({"list"});
  EXPECT_TRUE(succeeded(listing));
  EXPECT_FALSE(mentions(listing.output, server.store()));
}

TEST(Store, TheToolLeavesOtherDirectoriesAlone) {
  const ScratchDirectory scratch;
  write_file(scratch / "notes", "precious");
  for (const char* action : {"check", "destroy"}) {
    EXPECT_TRUE(refused(run_tool({action, scratch.path()}), {scratch.path()}));
    EXPECT_TRUE(refused(run_tool({action, scratch / "missing"}), {"missing"}));
  }
  EXPECT_EQ(list_directory(scratch.path()), Arguments{"notes"});
  EXPECT_TRUE(refused(run_tool({"nonesuch"}), {"list", "check", "destroy"}));
}

TEST(Store, CheckFindsDamagedData) {
  Server server;
  write_sample(server);
  server.stop();
  const std::string data = server.store() + "/data";
  overwrite_start(data, std::string(std::min<std::size_t>(std::filesystem::file_size(data), 32 << 20), '\xab'));
  EXPECT_TRUE(refused(server.check(), {}));
}

TEST(Store, ADamagedHeaderIsRefusedAndLeftUntouched) {
  Server server;
  write_sample(server);
  server.stop();
  overwrite_start(server.store() + "/control", std::string(kMagicBytes, '?'));
  const std::string before = fingerprint(server.store());
  EXPECT_TRUE(refused(run(server.command_line()), {server.store(), "shmdis destroy"}));
  EXPECT_TRUE(refused(server.check(), {}));
  EXPECT_TRUE(fingerprint(server.store()) == before);
  EXPECT_TRUE(succeeded(run_tool({"destroy", server.store()})));
  server.start();
}

TEST(Store, OneWhoseCreationNeverFinishedStartsAfresh) {
  const std::vector<void (*)(const std::string&)> interruptions = {
      [](const std::string& store) {
        overwrite_start(store + "/control", std::string(kMagicBytes, 0));
        std::filesystem::resize_file(store + "/data", 0);  // it grows only once the header is written
      },
      [](const std::string& store) {
        std::filesystem::resize_file(store + "/control", 0);
        std::filesystem::remove(store + "/data");
      },
  };
  Server server;
  for (const auto interrupt : interruptions) {
    write_sample(server);
    server.stop();
    interrupt(server.store());
    server.start();
    EXPECT_EQ(server.connect()("DBSIZE"), 0);
  }
  server.stop();
  EXPECT_TRUE(succeeded(server.check()));
}

TEST(Store, RefusesASecondServer) {
  const Server first;
  write_sample(first);
  const Server second({"--shm-dir", first.store(), "--shm-keep", "no"}, {.start = false});
  EXPECT_TRUE(refused(run(second.command_line()), {first.store(), "in use"}));
  EXPECT_TRUE(exists(first.store() + "/control"));
  expect_sample(first);
}

TEST(Store, RefusesASecondServerInAnotherPidNamespace) {
  const Arguments isolate = {"unshare", "--pid", "--mount-proc", "--kill-child"};
  Arguments probe = isolate;
  probe.emplace_back("true");
  if (run(probe).status != 0) GTEST_SKIP() << "Not permitted to make a PID namespace.";
  const Server first;
  const Server second({"--shm-dir", first.store()}, {.start = false});
  Arguments line = second.command_line();
  line.insert(line.begin(), isolate.begin(), isolate.end());
  EXPECT_TRUE(refused(run(line), {first.store(), "in use"}));
}

TEST(Store, TheDefaultOneBelongsToOneDir) {
  const ScratchDirectory other_project;
  Server server({}, {.default_store = true});
  write_sample(server);
  server.stop();
  EXPECT_TRUE(refused(run(server.command_line({"--dir", other_project.path()})), {"shm-dir", "shmdis destroy"}));
  server.start();
  expect_sample(server);
}

TEST(Store, ANamedOneServesAnyDir) {
  const ScratchDirectory other_project;
  Server server;
  write_sample(server);
  server.stop();
  server.start({"--dir", other_project.path()});
  expect_sample(server);
}

TEST(Store, IsPrivateWhateverTheUmask) {
  Server server({}, {.start = false});
  const mode_t usual = umask(0);
  server.start();
  umask(usual);
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(server.store()).permissions(), perms::owner_all);
  for (const char* name : {"/control", "/data"}) {
    EXPECT_EQ(std::filesystem::status(server.store() + name).permissions(), perms::owner_read | perms::owner_write);
  }
}

TEST(Store, RefusesADirectoryThatAnotherUserPlanted) {
  constexpr uid_t kNobody = 65534;
  const Server server({}, {.start = false});
  ASSERT_EQ(mkdir(server.store().c_str(), 0700), 0);
  if (geteuid() != 0 || chown(server.store().c_str(), kNobody, kNobody) != 0) {
    GTEST_SKIP() << "Only root can make a directory for another user.";
  }
  EXPECT_TRUE(refused(run(server.command_line()), {server.store(), "user"}));
  EXPECT_EQ(list_directory(server.store()), Arguments{});
}

TEST(Store, KeepsServingWhenItsFilesAreDeleted) {
  Server server;
  write_sample(server);
  std::filesystem::remove_all(server.store());
  const std::vector<pid_t> workers = server.workers();
  for (const pid_t worker : workers) {
    server.kill_worker(worker);
    ASSERT_TRUE(eventually([&] { return !is_alive(worker) && server.workers().size() == workers.size(); }));
  }
  expect_sample(server);
  Client client = server.connect();
  EXPECT_EQ(fill(client, "more:", 2000, std::string(10'000, 'x')), "OK");
  EXPECT_TRUE(eventually([&] { return mentions(server.log(), "deleted"); })) << server.log();
}

}  // namespace
}  // namespace shmdis::test
