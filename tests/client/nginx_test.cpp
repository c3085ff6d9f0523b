// The Lua module, in Debian's nginx.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "tests/support/assertions.h"
#include "tests/support/eventually.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

constexpr int kWorkers = 3;
constexpr bool kSanitized = SHMDIS_SANITIZED;

// When root starts nginx, its workers run as `nobody`.
Arguments server_options() {
  Arguments options{"--dict", "ours 1mb allkeys-lru db 1", "--dict", "limits 1mb volatile-ttl db 2"};
  if (geteuid() == 0) options.insert(options.end(), {"--shm-group", "nogroup"});
  return options;
}

class Nginx : public testing::Test {
 protected:
  void SetUp() override {
    if (kSanitized) GTEST_SKIP() << "nginx cannot load a sanitized library";
    chmod(std::filesystem::path(server.store()).parent_path().c_str(), 0755);
    client("SELECT ours");
  }

  Arguments command_line(const std::string& http) const {
    std::string paths;
    for (const char* kind : {"client_body", "proxy", "fastcgi", "uwsgi", "scgi"}) {
      paths += fmt::format("{}_temp_path {};", kind, directory / kind);
    }
    write_file(directory / "nginx.conf",
               fmt::format(R"(
        load_module /usr/lib/nginx/modules/ndk_http_module.so;
        load_module /usr/lib/nginx/modules/ngx_http_lua_module.so;
        daemon off; worker_processes {0}; pid nginx.pid; error_log stderr; events {{}}
        http {{
          access_log off; {1}
          lua_package_path "{2}/client/nginx/?.lua;{2}/tests/client/?.lua;;";
          lua_package_cpath "{3}/?.so;;";
          {4}
        }})",
                           kWorkers, paths, SHMDIS_SOURCE_DIRECTORY, SHMDIS_LIBRARY_DIRECTORY, http));
    return {"/usr/sbin/nginx", "-p", directory.path(), "-c", "nginx.conf", "-e", "stderr"};
  }

  void start(const std::string& more = "") {
    nginx.reset();
    nginx.emplace(command_line(fmt::format(R"(
        lua_shared_dict real 1m;
        init_by_lua_block {{
          require("shmdis").install("{}", "ours")
          require("nginx_checks")
          ngx.shared.ours:incr("starts", 1, 0)
        }}
        server {{ listen 127.0.0.1:{}; location / {{ content_by_lua_block {{ require("nginx_checks").serve() }} }} }}
        {})",
                                           server.store(), port.number(), more)),
                  directory / "log");
    ASSERT_TRUE(eventually([&] { return lua("return 1") == "1" || nginx->exit_status(); }));
    ASSERT_FALSE(nginx->exit_status()) << read_file(directory / "log");
  }

  // A request of HTTP/0.9 is answered with the body alone.
  Reply get(const std::string& target) const {
    Client browser(port.number());
    browser.send_raw("GET " + target + "\r\n");
    return browser.read();
  }

  Reply lua(std::string_view code) const {
    std::string target = "/?";
    for (const char character : code) target += fmt::format("%{:02x}", character);
    return get(target);
  }

  Server server{server_options()};
  Client client = server.connect();
  ReservedPort port;
  ScratchDirectory directory;
  std::optional<Process> nginx;
};

TEST_F(Nginx, EachMethodAnswersAsItsOwnDictionaryDoes) {
  start();
  for (const char* check : {"expiry", "random_calls", "fullness"}) {
    EXPECT_EQ(lua(fmt::format(
                  "dict:flush_all() ngx.shared.real:flush_all() ngx.shared.real:flush_expired() checks.{}()", check)),
              "");
  }
  EXPECT_TRUE(succeeded(server.check()));
}

TEST_F(Nginx, WorkersShareCountersAndLocks) {
  start(R"(init_worker_by_lua_block { ngx.timer.at(0, require("nginx_checks").contend) })");
  ASSERT_TRUE(eventually([&] { return client("LLEN finished") == kWorkers; })) << read_file(directory / "log");
  EXPECT_EQ(client("MGET count guarded"), fmt::format("[{}, {}]", kWorkers * 1000, kWorkers * 2000));
}

TEST_F(Nginx, RedisClientsReadAndChangeValues) {
  start();
  lua("dict:set('n', 41, 100) dict:set('s', '41', 0, 7) dict:set('b', true) dict:rpush('l', 1) dict:rpush('l', '1')");
  EXPECT_EQ(client("MGET n s b"), "[41, 41, true]");
  EXPECT_EQ(client("LRANGE l 0 -1"), R"([1, "1"])");
  client.pipeline({"INCR n", "MSET b false r 2.5 id 1234567890123456789", "RENAME s t", "EXPIRE t 100", "HSET h a 1"});
  EXPECT_EQ(lua("return dict:get('n'), dict:get('b'), dict:incr('r', 1), dict:get('id'), dict:get('t')"),
            R"(42 false 3.5 "1234567890123456789" "41" 7)");
  EXPECT_TRUE(mentions(lua("return dict:get('h')").text, "nil \"WRONGTYPE"));
  EXPECT_EQ(lua("return dict:call('hgetall', 'h'), dict:call('nothing')"),
            R"({"1" "a"} nil "ERR unknown command 'nothing'")");
  client("DICT.DROP ours");
  EXPECT_TRUE(mentions(lua("return dict:set('n', 1)").text, "no dictionary named 'ours'"));
  client("DICT.CREATE ours 1mb noeviction DB 5");
  EXPECT_EQ(lua("return dict:set('n', 1)"), "true nil false");
}

TEST_F(Nginx, CallsAnyCommand) {
  start();
  EXPECT_EQ(lua("return dict:call('mset', 'r', 0.1, 'empty', '', 'lines', 'a\\r\\nb'), dict:get('r') == 0.1"),
            R"("OK" true)");
  EXPECT_EQ(lua("return dict:call('decr', 'n'), dict:call('get', 'empty'), dict:call('get', 'none') == ngx.null"),
            R"(-1 "" true)");
  EXPECT_EQ(lua("local r = dict:call('eval', 'return {redis.call([[get]], [[lines]]), {}, {err = [[NO way]]}, {7}}', 0)"
                "return r[1] == 'a\\r\\nb', #r[2], r[3][1], r[3][2], r[4][1]"),
            R"(true 0 false "NO way" 7)");
  EXPECT_EQ(lua("return dict:call('rpush', 'l', string.byte(('x'):rep(500), 1, -1))"), "500");
  EXPECT_EQ(lua("return select(2, dict:call('hello', 3)), dict:capacity()"),
            R"("ERR this module speaks only RESP2" 1048576)");
  EXPECT_TRUE(mentions(lua("return dict:call('get', nil)").text, "bad argument #2"));
}

// The library's Lua and its errors must stay apart from nginx's LuaJIT.
TEST_F(Nginx, RunsScripts) {
  start();
  const std::string digest = client({"SCRIPT", "LOAD", "return redis.call('INCRBY', KEYS[1], ARGV[1])"}).text;
  EXPECT_EQ(
      lua(fmt::format("for _ = 1, 1000 do dict:call('evalsha', '{}', 1, 'n', 2) end return dict:get('n')", digest)),
      "2000");
  const auto eval = [&](const char* script) {
    return lua(fmt::format("return dict:call('eval', [[{}]], 0)", script)).text;
  };
  EXPECT_EQ(eval("return cjson.encode({8 / 2, (pcall(error)), (pcall(function() return jit end))})"),
            R"("[4,false,false]")");
  EXPECT_TRUE(mentions(eval("return redis.call('LPOP', 'n')"), "nil \"WRONGTYPE"));
  EXPECT_TRUE(mentions(eval("return +"), "Error compiling script"));
  EXPECT_TRUE(mentions(eval("local function f() string.gsub('a', 'a', f) end f()"), "stack overflow"));
  EXPECT_FALSE(mentions(read_file(directory / "log"), "exited"));
}

TEST_F(Nginx, ValuesOutliveNginxTheServerAndTheStore) {
  start();
  lua("dict:set('s', '41', 1000, 7) dict:set('n', 0.1, 0, -1)");
  const auto values = [&] { return lua("return dict:get('starts'), dict:get('n'), dict:get('s')"); };
  EXPECT_EQ(client("SAVE"), "OK");
  server.stop();
  start();
  EXPECT_EQ(values(), R"(2 0.10000000000000001 "41" 7)");
  kill(nginx->pid(), SIGHUP);
  EXPECT_TRUE(eventually([&] { return lua("return dict:get('starts')") == "3"; }));

  nginx.reset();
  ASSERT_TRUE(eventually([&] { return run_tool({"destroy", server.store()}).status == 0; }));
  server.start();
  start();
  EXPECT_EQ(lua("return dict:get('s')"), R"("41" 7)");
  EXPECT_EQ(lua("return dict:get('n')"), "0.10000000000000001 -1");
}

TEST_F(Nginx, FindsTheFlagsInTheFirstReleasesSnapshot) {
  server.stop();
  ASSERT_TRUE(succeeded(run_tool({"destroy", server.store()})));
  write_file(server.path("dump.rdb"), read_file(SHMDIS_SOURCE_DIRECTORY "/tests/fixtures/shmdis-0.1-extras.rdb"));
  server.start();
  start();
  EXPECT_EQ(lua("return dict:get('flagged')"), R"("41" 7)");
}

TEST_F(Nginx, DoesNotStartWithoutItsDictionary) {
  const auto install =
      fmt::format(R"(init_by_lua_block {{ require("shmdis").install("{}", "other") }})", server.store());
  EXPECT_TRUE(refused(run(command_line(install)), {"no dictionary named 'other'"}));
}

TEST_F(Nginx, TheExampleTakesANewThresholdAtOnce) {
  std::string example = read_file(SHMDIS_SOURCE_DIRECTORY "/client/nginx/example.conf");
  // Its two responses become replies that a Client can read.
  for (const auto& [from, to] : {std::pair<const char*, std::string>{"/dev/shm/shmdis-6379", server.store()},
                                 {"8080;", fmt::format("{}; error_page 429 @refused; location @refused {{ "
                                                       "return 429 '-429\\r\\n'; }}",
                                                       port.number())},
                                 {"welcome", "+welcome\\r"}}) {
    example.replace(example.rfind(from), std::strlen(from), to);
  }
  client.pipeline({"SELECT 2", "SET per-minute 2"});
  nginx.emplace(command_line(example), directory / "log");
  ASSERT_TRUE(eventually([&] { return get("/") == "welcome"; })) << read_file(directory / "log");
  EXPECT_EQ(get("/"), "welcome");
  EXPECT_EQ(get("/"), "-429");
  client("SET per-minute 100");
  EXPECT_EQ(get("/"), "welcome");
  EXPECT_GT(client("TTL requests:127.0.0.1").number(), 0);
}

}  // namespace
}  // namespace shmdis::test
