#include "server/config_file.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shm/descriptor.h"
#include "tests/server/failure.h"
#include "tests/support/files.h"

namespace shmdis::test {
namespace {

compat::Settings load(const Arguments& arguments) { return server::load_settings(arguments); }

class ConfigFile : public testing::Test {
 protected:
  std::string file(std::string_view text, std::string_view name = "redis.conf") const {
    write_file(directory_ / name, text);
    return directory_ / name;
  }

  const ScratchDirectory directory_;
};

TEST_F(ConfigFile, ReadsAsRedisDoes) {
  const std::string path = file(
      "\xEF\xBB\xBFPORT 7000\r\n\r\n  # It's a comment\r\nMaxMemory 100MB\r\nrequirepass \"a #b\\n\"\r\n"
      "bind 127.0.0.2 -::1\nunixsocketperm 770\nsave ''\nslaveof NO ONE\nio-threads-do-reads yes\n"
      "client-output-buffer-limit normal 1 2 3\nclient-output-buffer-limit pubsub 4 5 6\ntimeout 1\ntimeout 2");
  const compat::Settings settings = load({path});
  EXPECT_EQ(settings.port, 7000);
  EXPECT_EQ(settings.maxmemory_bytes, 100 << 20);
  EXPECT_EQ(settings.requirepass, "a #b\n");
  EXPECT_EQ(settings.bind, Arguments({"127.0.0.2", "-::1"}));
  EXPECT_EQ(settings.unixsocketperm, 0770);
  EXPECT_EQ(settings.normal_output_limit.soft_bytes, 2);
  EXPECT_EQ(settings.pubsub_output_limit.soft_seconds, 6);
  EXPECT_EQ(settings.timeout_seconds, 2);
  EXPECT_EQ(settings.config_file, path);
}

TEST_F(ConfigFile, ALoneCarriageReturnEndsALine) {
  EXPECT_EQ(load({file("# A comment\rrequirepass secret\rport 7000\r")}).requirepass, "secret");
}

TEST_F(ConfigFile, OptionsOverrideTheFileEvenWhereItWouldBeRefused) {
  const compat::Settings settings =
      load({file("port 1\nsave 60 1\nappendonly yes\n"), "--port 2", "--save", "--appendonly", "no", "--requirepass",
            "--a b", "--bind", "127.0.0.2", "-::1", "--save", ""});
  EXPECT_EQ(settings.port, 2);
  EXPECT_EQ(settings.requirepass, "--a b");
  EXPECT_EQ(settings.bind, Arguments({"127.0.0.2", "-::1"}));
}

TEST_F(ConfigFile, ADashReadsStandardInput) {
  const shm::Descriptor saved(::dup(STDIN_FILENO));
  for (const Arguments& arguments : {Arguments{"-", "--port", "2"}, Arguments{"--port", "2", "-"}}) {
    ::dup2(shm::Descriptor(::open(file("port 1\ntimeout 9\n").c_str(), O_RDONLY)).get(), STDIN_FILENO);
    const compat::Settings settings = load(arguments);
    EXPECT_EQ(settings.timeout_seconds, 9);
    EXPECT_EQ(settings.port, 2);
  }
  ::dup2(saved.get(), STDIN_FILENO);
}

TEST_F(ConfigFile, IncludesAreExpandedInOrderFromDir) {
  file("port 1\ntimeout 1\n", "a.part");
  file("port 2\n", "b.part");
  const compat::Settings settings = load({file("dir " + directory_.path() + "\ninclude *.part\ninclude *.none\n")});
  EXPECT_EQ(settings.port, 2);
  EXPECT_EQ(settings.timeout_seconds, 1);
}

TEST_F(ConfigFile, PathsAreResolved) {
  ::mkdir((directory_ / "data").c_str(), 0700);
  const compat::Settings settings = load({"--dir", directory_ / "data/..", "--dir", "data/", "--shm-dir", "store"});
  EXPECT_EQ(settings.dir, directory_ / "data");
  EXPECT_EQ(settings.shm_dir, directory_ / "data/store");
  EXPECT_FALSE(settings.shm_dir_defaulted);

  EXPECT_EQ(load({}).shm_dir, "/dev/shm/shmdis-6379");
  EXPECT_TRUE(load({}).shm_dir_defaulted);
  const auto store_of = [](const char* socket) { return load({"--port", "0", "--unixsocket", socket}).shm_dir; };
  EXPECT_EQ(store_of("a.sock"), store_of("./a.sock"));
  EXPECT_NE(store_of("a.sock"), store_of("b.sock"));
}

TEST_F(ConfigFile, ErrorsNameTheLineAndTheCause) {
  const std::string path = directory_ / "redis.conf";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"maxmemroy 1", R"("maxmemroy": unknown directive; did you mean 'maxmemory'?)"},
      {"xyzzy 1", R"("xyzzy": unknown directive)"},
      {"port", R"("port": wrong number of arguments)"},
      {"port 1 # note", R"("port": wrong number of arguments)"},
      {"workers 65", R"("workers": argument must be between 0 and 64 inclusive)"},
      {"unixsocketperm 1777", R"("unixsocketperm": argument must be between 0 and 777 inclusive)"},
      {"unixsocketperm 8", R"("unixsocketperm": argument couldn't be parsed as an octal number)"},
      {"requirepass 'secret", "unbalanced quotes"},
      {"appendonly yes", R"("appendonly": shmdis does not support an append-only file, so this must be no)"},
      {"loadmodule a.so", R"("loadmodule": shmdis does not support modules)"},
      {"rename-command KEYS ''", R"("rename-command": shmdis does not support renaming commands)"},
      {"dir " + path, R"("dir": cannot use )" + path + ": Not a directory"},
      {"include " + path, R"("include": cannot read )" + path + ": it includes itself"},
      {"include " + path + "x", R"("include": cannot read )" + path + "x: No such file or directory"},
  };
  for (const auto& [line, error] : cases) {
    file("# first\n\n" + line + "\ntimeout 1\n");
    EXPECT_EQ(failure_of([&] { load({path}); }), path + ", line 3: " + error);
  }
}

TEST_F(ConfigFile, ErrorsNameTheArgument) {
  const std::string unreadable = "cannot read the configuration file ";
  const std::vector<std::pair<Arguments, std::string>> cases = {
      {{"--port"}, "option --port: wrong number of arguments"},
      {{"--prot", "1"}, "option --prot: unknown directive; did you mean 'port'?"},
      {{"--"}, "option --: the directive's name is missing"},
      {{"-p", "1"}, R"(argument "-p": expected an option such as --port 6379)"},
      {{directory_ / "none"}, unreadable + directory_ / "none: No such file or directory"},
      {{directory_.path()}, unreadable + directory_.path() + ": Is a directory"},
      {{file({"p\0o\0", 4})}, directory_ / "redis.conf: it holds zero bytes; save it as UTF-8 text"},
  };
  for (const auto& row : cases) EXPECT_EQ(failure_of([&] { load(row.first); }), row.second);
}

}  // namespace
}  // namespace shmdis::test
