// The status page, in headless Chromium.
#include <fmt/core.h>
#include <rapidjson/document.h>
#include <rapidjson/pointer.h>

#include "tests/server/admin_server.h"
#include "tests/support/assertions.h"
#include "tests/support/eventually.h"

namespace shmdis::test {
namespace {

// Speaks WebDriver. Arguments go into JSON as they are, so they must have no double quotes.
class Browser {
 public:
  Browser() {
    http_.set_read_timeout(120);
    EXPECT_TRUE(eventually([&] { return static_cast<bool>(http_.Get("/status")); })) << read_file(directory_ / "log");
    const std::string options = fmt::format(
        R"("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
           "--disable-component-update", "--disable-sync", "--user-data-dir={}"{})",
        directory_ / "profile", geteuid() == 0 ? R"(, "--no-sandbox")" : "");
    const std::string wanted =
        R"({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": [)" + options + "]}}}}";
    session_ += "/" + post("", wanted, "/value/sessionId");
  }
  ~Browser() { http_.Delete(session_); }

  void open(const std::string& url) { post("/url", R"({"url": ")" + url + "\"}"); }
  std::string evaluate(const std::string& expression) {
    return post("/execute/sync", R"({"args": [], "script": "return String()" + expression + ")\"}");
  }
  std::string text() { return evaluate("document.body.innerText"); }
  testing::AssertionResult comes_to_show(const std::string& words) {
    std::ignore = eventually([&] { return static_cast<bool>(mentions(text(), words)); });
    return mentions(text(), words);
  }
  void type(const std::string& selector, const std::string& keys) {
    post(element(selector) + "/value", R"({"text": ")" + keys + "\"}");
  }
  void click(const std::string& selector) { post(element(selector) + "/click", "{}"); }
  // What the page has written to its console, breaches of its security policy included.
  std::string console() { return http_.Post(session_ + "/se/log", R"({"type": "browser"})", "application/json")->body; }

 private:
  // The string at `pointer` in the response, if there is one.
  std::string post(const std::string& path, const std::string& body, const char* pointer = "/value") {
    const httplib::Result result = http_.Post(session_ + path, body, "application/json");
    if (!result || result->status != 200)
      throw std::runtime_error(path + ": " + (result ? result->body : "no response"));
    rapidjson::Document response;
    const rapidjson::Value* value = rapidjson::Pointer(pointer).Get(response.Parse(result->body.c_str()));
    return value != nullptr && value->IsString() ? value->GetString() : "";
  }
  std::string element(const std::string& selector) {
    return "/element/" + post("/element", R"({"using": "css selector", "value": ")" + selector + "\"}",
                              "/value/element-6066-11e4-a52e-4f735466cecf");
  }

  ScratchDirectory directory_;
  ReservedPort port_;
  Process driver_{{"chromedriver", fmt::format("--port={}", port_.number())}, directory_ / "log"};
  httplib::Client http_{"127.0.0.1", port_.number()};
  std::string session_ = "/session";
};

using AdminPage = AdminServer;

TEST_F(AdminPage, SignsInShowsLiveFiguresWithNamesAsTextAndEditsALimit) {
  const std::string markup = "<img src=x onerror=alert(1)>";
  ASSERT_EQ(client_({"RATE.SET", markup + "/?", "TOKEN", 1234, 60'000}), "OK");
  ASSERT_EQ(client_({"DICT.CREATE", "<b>cache</b>", "1mb", "allkeys-lru"}), "OK");
  const std::string address = fmt::format("http://127.0.0.1:{}/", port_.number());
  Browser browser;
  browser.open(address);
  browser.type("#token", "wrong");
  browser.click("#gate button");
  EXPECT_TRUE(browser.comes_to_show("did not accept"));

  browser.open(address + "#token=" + kToken);
  for (const std::string& words : {markup, {"<b>cache</b>"}, {"1,234"}, {"of 1 MB"}}) {
    EXPECT_TRUE(browser.comes_to_show(words));
  }
  EXPECT_EQ(browser.evaluate("location.href"), address);
  EXPECT_EQ(browser.evaluate("document.querySelectorAll('img, b').length"), "0");
  EXPECT_TRUE(eventually([&] {
    client_.pipeline({"SET k v", "MGET k k k missing"});
    return browser.evaluate("document.getElementById('ratio').textContent") == "75.0%";
  }));

  browser.click("#limits button");
  browser.type("[name=limit]", "50");
  browser.click("#limit-form button");
  EXPECT_TRUE(browser.comes_to_show("is in force"));
  EXPECT_EQ(client_({"RATE.GET", markup + "/?"}), "[algorithm, token, limit, 50, period_ms, 60000, burst, 1234]");
  const std::string console = browser.console();
  EXPECT_FALSE(mentions(console, "Content Security Policy") || mentions(console, "Uncaught")) << console;

  server_.stop();
  EXPECT_TRUE(browser.comes_to_show("No answer"));
}

}  // namespace
}  // namespace shmdis::test
