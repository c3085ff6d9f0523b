#include <csignal>

#include "tests/server/admin_server.h"
#include "tests/support/assertions.h"
#include "tests/support/eventually.h"

namespace shmdis::test {
namespace {

constexpr const char* kPolicy = R"({"algorithm":"token","limit":100,"period_ms":1000,"burst":20})";

class Admin : public AdminServer {
 protected:
  Admin() { http_.set_bearer_token_auth(kToken); }
  std::string get(const std::string& path) { return summary(http_.Get(path)); }
  std::string put(const std::string& path, const std::string& body) {
    return summary(http_.Put(path, body, "application/json"));
  }
};

TEST_F(Admin, AllButHealthNeedsTheToken) {
  client_("RATE.SET private-name FIXED 1 1");
  for (const std::string& token : std::initializer_list<std::string>{"", "s3cret", kToken + std::string("x")}) {
    http_.set_bearer_token_auth(token);
    EXPECT_EQ(get("/healthz"), "200 ok");
    for (const char* path : {"/", "/metrics", "/status", "/limits/private-name", "/other"}) {
      const std::string response = get(path);
      EXPECT_TRUE(response.starts_with("401 ")) << path;
      EXPECT_FALSE(mentions(response, "private-name"));
    }
    EXPECT_TRUE(put("/limits/p", kPolicy).starts_with("401 "));
  }
  EXPECT_EQ(client_("RATE.LIST"), "[private-name]");
  EXPECT_FALSE(mentions(server_.log(), "s3cret"));
  EXPECT_TRUE(mentions(http_.Get("/")->get_header_value("Content-Security-Policy"), "default-src 'none'"));
}

TEST_F(Admin, ALimitThatIsPutIsInForceAtOnce) {
  EXPECT_EQ(get("/limits/api"), R"(404 {"error":"no such rate policy"})");
  EXPECT_EQ(put("/limits/api", kPolicy), std::string("200 ") + kPolicy);
  EXPECT_EQ(get("/limits/api"), std::string("200 ") + kPolicy);
  EXPECT_EQ(client_("RATE.HIT a api")[1], 19);
  const std::string saved_on_windows = "\xef\xbb\xbf{\"algorithm\": \"FIXED\",\r\n\"limit\": 3, \"period_ms\": 9}\r\n";
  EXPECT_TRUE(put("/limits/api", saved_on_windows).starts_with("200 "));
  EXPECT_EQ(client_("RATE.HIT b api"), "[1, 2, 0, 9]");
  EXPECT_TRUE(put("/limits/a%2Fb%20c%0A", kPolicy).starts_with("200 "));
  EXPECT_EQ(client_("RATE.LIST"), "[a/b c\n, api]");
}

TEST_F(Admin, BadRequestsAreRefusedWithTheirCauseAndChangeNothing) {
  for (const auto& [body, cause] : std::initializer_list<std::pair<std::string, const char*>>{
           {"", "bad JSON at byte 0"},
           {std::string(4000, '['), "bad JSON"},
           {"[]", "must be a JSON object"},
           {R"({"algorithm":"token","limit":1})", "period_ms must be a whole number"},
           {R"({"algorithm":"token","limit":1.5,"period_ms":1})", "limit must be a whole number"},
           {R"({"algorithm":"token","limit":0,"period_ms":1})", "limit must be between"},
           {R"({"algorithm":"gcra","limit":1,"period_ms":1})", "algorithm must be"},
           {R"({"algorithm":"token","limit":1,"period_ms":1,"brust":1})", "unknown member 'brust'"},
           {R"({"algorithm":"token","limit":1,"limit":2,"period_ms":1})", "given twice"},
       }) {
    const std::string response = put("/limits/p", body);
    EXPECT_TRUE(response.starts_with("400 ") && mentions(response, cause)) << response;
  }
  EXPECT_TRUE(put("/limits/p", std::string(100'000, ' ') + kPolicy).starts_with("413 "));
  EXPECT_TRUE(put("/limits/" + std::string(129, 'n'), kPolicy).starts_with("400 "));
  EXPECT_TRUE(put("/limits/" + std::string(4000, 'n'), kPolicy).starts_with("414 "));
  EXPECT_TRUE(put("/metrics", kPolicy).starts_with("405 "));
  EXPECT_TRUE(get("/other").starts_with("404 "));
  httplib::Headers many;
  for (int count = 0; count < 100; ++count) many.emplace("X-Padding", std::string(1000, 'x'));
  EXPECT_TRUE(summary(http_.Get("/healthz", many)).starts_with("400 "));
  EXPECT_EQ(client_("RATE.LIST"), "[]");
}

TEST_F(Admin, MetricsCountWhatHappenedAndPassPromtoolWhateverTheNames) {
  for (const char* name : {"quote\" slash\\ line\n} 1", "\xff", "\xfe", "\ufffdff", "café"}) {
    ASSERT_EQ(client_({"RATE.SET", name, "FIXED", 7, 1500}), "OK");
  }
  client_.pipeline({{"DICT.CREATE", "a\"b", "1mb", "allkeys-lru", "DB", 2}, "SELECT 2", "SET k v", "GET k", "GET x"});
  const std::string metrics = http_.Get("/metrics")->body;
  for (const char* line : {
           R"(shmdis_commands_total{command="get"} 2)",
           R"(shmdis_db_hits_total{db="2",dict="a\"b"} 1)",
           R"(shmdis_db_capacity_bytes{db="2",dict="a\"b"} 1048576)",
           R"(shmdis_rate_period_seconds{policy="café",algorithm="fixed"} 1.5)",
           "shmdis_rate_limit{policy=\"\ufffdff\",algorithm=\"fixed\"} 7",
           "shmdis_rate_limit{policy=\"\ufffdef\ufffdbf\ufffdbdff\",algorithm=\"fixed\"} 7",
       }) {
    EXPECT_TRUE(mentions(metrics, line));
  }
  write_file(server_.path("metrics"), metrics);
  EXPECT_TRUE(succeeded(run({"sh", "-c", R"(promtool check metrics <"$0")", server_.path("metrics")})));
}

TEST_F(Admin, HoldsUpNobodyWhenStalledAndIsReplacedWhenKilled) {
  const Client stalled(port_.number());
  stalled.send_raw("GET /healthz HT");
  EXPECT_EQ(get("/healthz"), "200 ok");
  const auto has_threads = [](pid_t pid) {
    return list_directory("/proc/" + std::to_string(pid) + "/task").size() > 8;
  };
  const std::vector<pid_t> children = server_.workers();
  const auto admin = std::ranges::find_if(children, has_threads);
  ASSERT_NE(admin, children.end());
  kill(*admin, SIGSTOP);
  EXPECT_EQ(client_("RATE.SET p FIXED 1 1"), "OK");
  server_.kill_worker(*admin);
  EXPECT_TRUE(eventually([&] { return get("/limits/p").starts_with("200 "); }));
}

TEST(AdminPort, NeedsAUsableTokenAndAFreePort) {
  const ReservedPort port;
  const Server server({"--admin-port", std::to_string(port.number())});
  EXPECT_FALSE(httplib::Client("127.0.0.1", port.number()).Get("/healthz"));
  EXPECT_TRUE(mentions(server.log(), "no admin-token"));

  const std::string taken = std::to_string(server.port());
  const Server second({"--admin-port", taken, "--admin-token", "t"}, {.start = false});
  EXPECT_TRUE(refused(run(second.command_line()), {"cannot listen", taken}));
  const Server third({"--admin-port", std::to_string(port.number()), "--admin-token", "a%41"}, {.start = false});
  EXPECT_TRUE(refused(run(third.command_line()), {"admin-token", "'%'"}));
}

}  // namespace
}  // namespace shmdis::test
