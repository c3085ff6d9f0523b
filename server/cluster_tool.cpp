#include "server/cluster_tool.h"

#include <fmt/core.h>

#include <csignal>
#include <iostream>
#include <optional>
#include <thread>
#include <utility>

#include "cluster/connection.h"
#include "shm/decimal.h"

namespace shmdis::server {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr auto kTimeout = 30s;
constexpr auto kPollInterval = 100ms;
constexpr auto kPrintInterval = 1s;
constexpr auto kLongestStall = 20s;

struct HostStatus {
  std::string id, address, state, slots, goal, keys, trouble;
};

struct Status {
  int64_t slots_to_move;
  std::vector<HostStatus> hosts;

  [[nodiscard]] std::string troubles() const {
    std::string text;
    for (const HostStatus& host : hosts) {
      if (!host.trouble.empty()) text += fmt::format("{}: {}\n", host.address, host.trouble);
    }
    return text;
  }

  void print() const {
    constexpr const char* kRow = "{:40}  {:21}  {:7}  {:>14}  {:>10}\n";
    fmt::print(kRow, "id", "address", "state", "slots", "keys");
    for (const HostStatus& host : hosts) {
      fmt::print(kRow, host.id, host.address, host.state,
                 host.slots == host.goal ? host.slots : host.slots + " -> " + host.goal, host.keys);
    }
    if (slots_to_move != 0) fmt::print("{} slots have yet to move.\n", slots_to_move);
    fmt::print("{}", troubles());
  }
};

struct Tool {
  std::string host = "127.0.0.1";
  int port = 6379;
  cluster::Login login;
  bool confirmed = false;
  std::optional<cluster::Connection> connection;

  std::vector<std::string> manage(std::vector<std::string_view> words) {
    if (!connection || !connection->is_sound()) connection.emplace(host, port, login, kTimeout);
    words.insert(words.begin(), {"CLUSTER", "MANAGE"});
    return connection->call(words);
  }

  Status status() {
    const std::vector<std::string> reply = manage({"STATUS"});
    Status status{parse_integer(reply[0]).value_or(0)};
    for (size_t first = 1; first + 7 <= reply.size(); first += 7) {
      const std::string* field = &reply[first];
      status.hosts.push_back({field[0], field[1], field[2], field[3], field[4], field[5], field[6]});
    }
    return status;
  }

  // The hosts move the slots, so this may be stopped and run again at will.
  void await_moves() {
    int64_t slots_to_move = 0;
    int64_t printed_slots = 0;
    std::string printed_troubles;
    steady_clock::time_point printed_at;
    for (auto stalled_at = steady_clock::now();; std::this_thread::sleep_for(kPollInterval)) {
      std::string troubles;
      try {
        const Status now = status();
        if (now.slots_to_move == 0) return now.print();
        troubles = now.troubles();
        if (std::exchange(slots_to_move, now.slots_to_move) != now.slots_to_move) stalled_at = steady_clock::now();
      } catch (const std::runtime_error& error) {
        troubles = fmt::format("{}\n", error.what());
      }
      if (troubles.empty()) stalled_at = steady_clock::now();
      if (steady_clock::now() - stalled_at > kLongestStall) {
        throw std::runtime_error(troubles + "The move is held up. It will go on by itself once that is put right");
      }
      if (steady_clock::now() < printed_at + kPrintInterval) continue;
      printed_at = steady_clock::now();
      if (std::exchange(printed_slots, slots_to_move) != slots_to_move) fmt::print("{} slots to move\n", slots_to_move);
      if (std::exchange(printed_troubles, troubles) != troubles) fmt::print("{}", troubles);
      std::fflush(stdout);
    }
  }

  void forget(const std::string& id) {
    constexpr std::string_view kQuestion = "CONFIRM ";
    try {
      manage({"FORGET", id});
    } catch (const cluster::Refusal& refusal) {
      const std::string_view text = refusal.what();
      if (!text.starts_with(kQuestion)) throw;
      fmt::print("{}\n{}", text.substr(kQuestion.size()), confirmed ? "" : "Type yes if the host is stopped: ");
      std::fflush(stdout);
      if (std::string answer; !confirmed && !(std::cin >> answer && answer == "yes")) {
        throw std::runtime_error("nothing was changed. Answer yes, or pass --yes, to confirm that the host is stopped");
      }
      manage({"FORGET", id, "STOPPED"});
    }
    fmt::print("The host {} is forgotten.\n", id);
  }
};

}  // namespace

bool run_cluster_tool(const std::vector<std::string>& arguments) {
  std::signal(SIGPIPE, SIG_IGN);
  Tool tool;
  if (const char* password = std::getenv("REDISCLI_AUTH")) tool.login.password = password;
  std::vector<std::string> words;
  for (size_t index = 0; index < arguments.size(); ++index) {
    const std::string& word = arguments[index];
    const bool has_value = index + 1 < arguments.size();
    if (word == "--host" && has_value) {
      tool.host = arguments[++index];
    } else if (word == "--user" && has_value) {
      tool.login.user = arguments[++index];
    } else if (word == "--port" && has_value) {
      const int64_t port = parse_integer(arguments[++index]).value_or(0);
      if (port < 1 || port > UINT16_MAX) throw std::runtime_error("--port must be between 1 and 65535");
      tool.port = static_cast<int>(port);
    } else if (word == "--yes") {
      tool.confirmed = true;
    } else {
      words.push_back(word);
    }
  }
  const auto is = [&](std::string_view action, size_t operands) {
    return words.size() == operands + 1 && words[0] == action;
  };
  try {
    if (is("status", 0)) {
      tool.status().print();
    } else if (is("rebalance", 0) || is("drain", 1)) {
      tool.manage({words.begin(), words.end()});
      tool.await_moves();
    } else if (is("forget", 1)) {
      tool.forget(words[1]);
    } else {
      return false;
    }
  } catch (const cluster::Refusal& refusal) {
    std::string_view text = refusal.what();
    if (text.starts_with("ERR ")) text.remove_prefix(4);
    throw std::runtime_error(fmt::format("{}{}", text, text.starts_with("NOAUTH") ? " Set REDISCLI_AUTH." : ""));
  }
  return true;
}

}  // namespace shmdis::server
