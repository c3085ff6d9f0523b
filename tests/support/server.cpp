#include "tests/support/server.h"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "tests/support/eventually.h"
#include "tests/support/text.h"

namespace shmdis::test {
namespace {

std::string environment(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

std::string redis_program() { return environment("SHMDIS_TEST_REDIS", ""); }
std::string valkey_program() { return environment("SHMDIS_TEST_VALKEY", ""); }
std::string shmdis_program() { return environment("SHMDIS_TEST_SERVER", SHMDIS_BUILD_DIRECTORY "/shmdis-server"); }

}  // namespace

ReservedPort::ReservedPort() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int on = 1;
  if (bind(socket_, generic, size) != 0 || getsockname(socket_, generic, &size) != 0 ||
      setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot reserve a port");
  }
  number_ = ntohs(address.sin_port);
}

ReservedPort::~ReservedPort() { close(socket_); }

Server::Server(Arguments options, Launch launch) : options_(std::move(options)), launch_(launch) {
  if (launch_.default_store) {
    const std::string path = fmt::format("/dev/shm/shmdis-{}", port());
    if (exists(path)) throw std::runtime_error(path + " exists, and is not this test's to use");
    default_store_.emplace(path);
  }
  if (launch_.start) start();
}

Server::~Server() {
  if (running_) stop();
  inspect_log();
}

bool Server::has_redis() { return !redis_program().empty(); }
bool Server::has_valkey() { return !valkey_program().empty(); }

Arguments Server::command_line(const Arguments& extra) const {
  std::map<std::string, std::string> defaults = {
      {"--port", std::to_string(port())}, {"--bind", "127.0.0.1"}, {"--save", ""}, {"--dir", directory_.path()}};
  if (!launch_.redis) defaults["--workers"] = "2";
  if (!launch_.redis && !launch_.default_store) defaults["--shm-dir"] = store();

  Arguments line = extra;
  line.insert(line.begin(), options_.begin(), options_.end());
  for (const std::string& word : line) defaults.erase(word);
  for (const auto& [name, value] : defaults) line.insert(line.end(), {name, value});
  line.insert(line.begin(), launch_.valkey ? valkey_program() : launch_.redis ? redis_program() : shmdis_program());
  return line;
}

void Server::start(const Arguments& extra) {
  // What is left of the last run is reaped only afterwards, so that a start can race with its exit.
  const auto previous = std::exchange(process_, std::make_unique<Process>(command_line(extra), path("output")));
  const bool settled = eventually([this] {
    const Reply reply = connect()("PING");
    return process_->exit_status() || !(reply.is_closed() || reply.is_error("LOADING "));
  });
  if (!settled || process_->exit_status()) throw std::runtime_error("the server did not start:\n" + log());
  running_ = true;
}

void Server::stop() {
  EXPECT_FALSE(process_->exit_status()) << "the server had already ended:\n" << log();
  kill(pid(), SIGTERM);
  EXPECT_EQ(wait(), 0) << log();
}

int Server::wait() {
  running_ = false;
  return process_->wait();
}

void Server::kill_worker(pid_t worker) {
  killed_workers_.push_back(worker);
  kill(worker, SIGKILL);
}

void Server::kill_supervisor() {
  kill(pid(), SIGKILL);
  EXPECT_EQ(wait(), kSignalled + SIGKILL) << log();
}

void Server::kill_all() {
  for (const pid_t worker : workers()) killed_workers_.push_back(worker);
  kill(-pid(), SIGKILL);
  kill_supervisor();
}

std::vector<Client> Server::connect_to_each_worker() const {
  std::size_t count = 0;
  std::map<int, Client> by_worker;
  std::vector<Client> surplus;  // Kept open, to steer the next connection to another worker.
  const bool reached_all = eventually([&] {
    Client client = connect();
    if (count == 0) count = client("CONFIG GET workers")[1].number();
    if (const int worker = std::stoi(client.client_info("io-thread")); by_worker.contains(worker)) {
      surplus.push_back(std::move(client));
    } else {
      by_worker.emplace(worker, std::move(client));
    }
    return by_worker.size() >= count;
  });
  if (!reached_all) throw std::runtime_error("some worker gets no connections:\n" + log());
  std::vector<Client> clients;
  clients.reserve(count);
  for (auto& [worker, client] : by_worker) clients.push_back(std::move(client));
  return clients;
}

std::string Server::store() const {
  const auto option = std::find(options_.begin(), options_.end(), "--shm-dir");
  if (option != options_.end()) return option[1];
  return default_store_ ? default_store_->path() : store_parent_ / "store";
}

Outcome Server::check() const { return run_tool({"check", store()}); }

void Server::inspect_log() const {
  const std::string text = log();
  EXPECT_FALSE(has_sanitizer_report(text)) << text;
  constexpr std::string_view kLabel = "(pid ";
  for (const std::string& line : split(text, '\n')) {
    const std::size_t label = line.find(kLabel);
    if (label == std::string::npos || line.find(") died", label) == std::string::npos) continue;
    const pid_t worker = std::stoi(line.substr(label + kLabel.size()));
    ASSERT_NE(std::count(killed_workers_.begin(), killed_workers_.end(), worker), 0) << "a worker crashed:\n" << text;
  }
}

Outcome run_tool(Arguments arguments) {
  arguments.insert(arguments.begin(), SHMDIS_BUILD_DIRECTORY "/shmdis");
  return run(arguments);
}

}  // namespace shmdis::test
