// What the server takes from its host: sockets, a log file, memory and cores.

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "server/capacity.h"
#include "server/listeners.h"
#include "server/log.h"
#include "tests/server/failure.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

using compat::Settings;
using server::open_listeners;

constexpr uint64_t kMebibyte = 1 << 20;

TEST(Listeners, APortInUseIsAwaitedAndThenReported) {
  const ReservedPort port;
  const Settings settings = {.port = port.number(), .bind = {"127.0.0.1", "-:::"}};
  auto holder = open_listeners(settings);
  const std::string address = "127.0.0.1:" + std::to_string(settings.port);
  EXPECT_EQ(failure_of([&] { open_listeners(settings); }), "cannot listen on " + address + ": Address already in use");

  const std::jthread exiting_server([&] {
    ::usleep(30'000);
    holder.clear();
  });
  const auto listeners = open_listeners(settings);
  ASSERT_EQ(listeners.size(), 1);
  EXPECT_EQ(listeners[0].address, address);
  EXPECT_EQ(::accept(listeners[0].socket.get(), nullptr, nullptr), -1);
  EXPECT_EQ(errno, EAGAIN);
}

TEST(Listeners, UnusableSettingsAreReported) {
  EXPECT_TRUE(failure_of([] { open_listeners({.port = 0}); }).starts_with("nowhere to listen"));
  EXPECT_TRUE(failure_of([] { open_listeners({.port = 1, .bind = {":::"}}); }).starts_with("cannot listen on [:::]:1"));
  const Settings long_path = {.port = 0, .unixsocket = std::string(108, 'x')};
  EXPECT_TRUE(failure_of([&] { open_listeners(long_path); }).ends_with("the path is longer than 107 bytes"));
}

TEST(Listeners, OnlyAStaleSocketFileIsReplaced) {
  const ScratchDirectory directory;
  const std::string path = directory / "socket";
  const Settings settings = {.port = 0, .unixsocket = "socket", .unixsocketperm = 0660, .dir = directory.path()};
  open_listeners(settings);
  ASSERT_TRUE(exists(path));

  const auto listeners = open_listeners(settings);
  EXPECT_EQ(failure_of([&] { open_listeners(settings); }), "cannot listen on " + path + ": Address already in use");
  struct stat status {};
  ASSERT_EQ(::stat(path.c_str(), &status), 0);
  EXPECT_EQ(status.st_mode, S_IFSOCK | 0660);
  remove_socket_file(listeners);
  EXPECT_FALSE(exists(path));

  write_file(path, "precious");
  EXPECT_TRUE(failure_of([&] { open_listeners(settings); }).ends_with("the file exists and is not a socket"));
  EXPECT_EQ(read_file(path), "precious");
}

TEST(Log, LinesAreFilteredEscapedAndSurviveRotation) {
  const ScratchDirectory directory;
  const std::string path = directory / "log";
  server::open_log({.dir = directory.path(), .logfile = "log"});
  server::log_verbose("dropped");
  server::log_notice("name {}", "a\r\n1:M forged");
  const std::string line = read_file(path);
  const std::string prefix = std::to_string(::getpid()) + ":M ";
  EXPECT_TRUE(line.starts_with(prefix)) << line;
  EXPECT_EQ(line.substr(prefix.size() + sizeof "02 Jan 2027 17:48:19.635"), "* name a\\x0d\\x0a1:M forged\n");

  ASSERT_EQ(::rename(path.c_str(), (directory / "log.1").c_str()), 0);
  server::set_log_level(compat::LogLevel::debug);
  server::log_debug("{}", 7);
  server::set_log_level(compat::LogLevel::nothing);
  server::log_warning("dropped");
  EXPECT_TRUE(read_file(path).ends_with(" . 7\n"));
  EXPECT_EQ(read_file(directory / "log.1"), line);

  EXPECT_EQ(failure_of([&] { server::open_log({.logfile = directory / "none/log"}); }),
            "cannot open the log file " + directory / "none/log: No such file or directory");
  server::open_log({});
}

server::CgroupLimits limits_of(std::string_view memberships, const compat::NamedValues& files) {
  const ScratchDirectory root;
  const auto create = [&](const std::string& name, std::string_view text) {
    EXPECT_EQ(run({"mkdir", "-p", root / name.substr(0, name.rfind('/'))}).status, 0);
    write_file(root / name, text);
  };
  create("proc/self/cgroup", memberships);
  for (const auto& [name, text] : files) create("sys/fs/cgroup/" + name, text);
  return server::read_cgroup_limits(root.path());
}

TEST(Capacity, TheTightestAncestorCgroupBinds) {
  const auto version2 = limits_of("0::/slice/unit\n", {{"slice/memory.max", "1000\n"},
                                                       {"slice/cpu.max", "max 100000\n"},
                                                       {"slice/unit/memory.max", "max\n"},
                                                       {"slice/unit/memory.high", "2000\n"},
                                                       {"slice/unit/cpu.max", "150000 100000\n"},
                                                       {"slice/other/memory.max", "1\n"}});
  EXPECT_EQ(version2.memory_bytes, 1000);
  EXPECT_EQ(version2.cores, 2);

  const auto container =
      limits_of("4:memory:/docker/id\n3:cpu,cpuacct:/docker/id\n", {{"memory/memory.limit_in_bytes", "3000\n"},
                                                                    {"cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
                                                                    {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"}});
  EXPECT_EQ(container.memory_bytes, 3000);
  EXPECT_EQ(container.cores, 1);

  const auto none = limits_of("1:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}});
  EXPECT_FALSE(none.memory_bytes || none.cores);
}

TEST(Capacity, TheLowestLimitBindsAndNamesItsRemedy) {
  server::MachineLimits limits = {.physical_memory_bytes = 1536 * kMebibyte};
  EXPECT_EQ(capacity_within(limits, "/s", 0).limited_by, "the machine's 1.5 GB of memory");

  limits.cgroup_memory_bytes = 128 * kMebibyte;
  EXPECT_EQ(capacity_within(limits, "/s", 0).bytes, 96 * kMebibyte);
  EXPECT_NE(capacity_within(limits, "/s", 0).remedy.find("--memory"), std::string::npos);

  limits.file_system_free_bytes = 24 * kMebibyte;
  const server::Capacity capacity = capacity_within(limits, "/s", 40 * kMebibyte);
  EXPECT_EQ(capacity.bytes, 56 * kMebibyte);
  EXPECT_EQ(check_maxmemory(capacity.bytes, capacity), std::nullopt);
  EXPECT_NE(check_maxmemory(capacity.bytes + 1, capacity).value().find("--shm-size"), std::string::npos);
}

TEST(Capacity, ThisMachineIsMeasured) {
  const ScratchDirectory directory;
  EXPECT_GT(server::measure_capacity(directory / "not/yet", 0).bytes, 0);
  EXPECT_GE(server::usable_cores(), 1);
  EXPECT_LE(server::usable_cores(), 16);
}

}  // namespace
}  // namespace shmdis::test
