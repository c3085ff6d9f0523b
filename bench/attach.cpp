// Times libshmdis beside a blocking client of Redis, and two attached processes beside one.
#include <arpa/inet.h>
#include <fmt/core.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <random>
#include <span>

#include "client/shmdispp.h"

namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kKeys = 100'000;
constexpr int kRounds = 5;
constexpr std::chrono::milliseconds kRoundTime(200);
constexpr std::string_view kValue = "0123456789abcdef0123456789abcdef";

// One request for each key with a prefix of six bytes, all of one size and in random order.
class Requests {
 public:
  Requests(std::string_view command, std::string_view prefix) {
    std::vector<size_t> keys(kKeys);
    std::iota(keys.begin(), keys.end(), 0);
    std::shuffle(keys.begin(), keys.end(), std::mt19937(std::random_device()()));
    const bool sets = command == "SET";
    const std::string value = fmt::format("${}\r\n{}\r\n", kValue.size(), kValue);
    for (const size_t key : keys) {
      bytes_ += fmt::format("*{}\r\n$3\r\n{}\r\n$12\r\n{:6}{:06}\r\n{}", sets ? 3 : 2, command, prefix, key,
                            sets ? value : "");
    }
    reply_ = sets ? "+OK\r\n" : value;
  }

  template <class Send>
  void send_all(Send& send) const {
    for (size_t index = 0; index < kKeys; ++index) send_one(send, index);
  }

  template <class Send>
  double calls_per_second(Send& send) const {
    const auto start = Clock::now();
    size_t calls = 0;
    while (calls % 256 != 0 || Clock::now() - start < kRoundTime) send_one(send, calls++ % kKeys);
    return static_cast<double>(calls) / std::chrono::duration<double>(Clock::now() - start).count();
  }

 private:
  template <class Send>
  void send_one(Send& send, size_t index) const {
    const size_t size = bytes_.size() / kKeys;
    if (send({bytes_.data() + index * size, size}) != reply_) throw std::runtime_error("a reply was wrong");
  }

  std::string bytes_;
  std::string reply_;
};

class Socket {
 public:
  explicit Socket(int port) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    const sockaddr_in address{AF_INET, htons(static_cast<uint16_t>(port)), {htonl(INADDR_LOOPBACK)}};
    const int on = 1;
    setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      throw std::runtime_error("cannot reach Redis");
    }
  }

  std::string_view operator()(std::string_view request) {
    send(socket_, request.data(), request.size(), MSG_NOSIGNAL);
    return {reply_.data(), static_cast<size_t>(std::max<ssize_t>(recv(socket_, reply_.data(), reply_.size(), 0), 0))};
  }

 private:
  int socket_;
  std::array<char, 128> reply_{};
};

// Takes turns at two measurements, and returns the median of each.
std::pair<double, double> compare(const std::function<double()>& first, const std::function<double()>& second) {
  std::array<std::array<double, kRounds>, 2> figures{};
  for (int round = 0; round < kRounds; ++round) {
    figures[0][round] = first();
    figures[1][round] = second();
  }
  for (auto& each : figures) std::ranges::sort(each);
  return {figures[0][kRounds / 2], figures[1][kRounds / 2]};
}

void run_on_core(size_t core) {
  cpu_set_t cores{};
  CPU_SET(core, &cores);
  if (sched_setaffinity(0, sizeof cores, &cores) != 0) throw std::runtime_error("it needs cores 0 and 1");
}

// Each process has keys and a core of its own.
template <class Send>
double calls_per_second(std::span<const Requests> processes, Send& send) {
  std::array<int, 2> results{};
  if (pipe(results.data()) != 0) throw std::runtime_error("cannot make a pipe");
  for (size_t index = 0; index < processes.size(); ++index) {
    if (fork() != 0) continue;
    run_on_core(1 - index);
    const Requests& requests = processes[index];
    requests.send_all(send);  // a child must map the pages again
    const double rate = requests.calls_per_second(send);
    _exit(write(results[1], &rate, sizeof rate) > 0 ? 0 : 1);
  }
  close(results[1]);
  double total = 0;
  for (double rate = 0; read(results[0], &rate, sizeof rate) > 0; wait(nullptr)) total += rate;
  close(results[0]);
  return total;
}

void run(const std::string& store, int redis_port) {
  shmdispp::Client client(store);
  auto attached = [&](std::string_view request) { return client.execute(request); };
  Socket redis(redis_port);
  Requests("SET", "key:a:").send_all(redis);
  Requests("SET", "key:a:").send_all(attached);

  fmt::print("command  attached ns  Redis ns  ratio\n");
  for (const std::string_view command : {"GET", "SET"}) {
    const Requests requests(command, "key:a:");
    const auto [ours, theirs] =
        compare([&] { return requests.calls_per_second(attached); }, [&] { return requests.calls_per_second(redis); });
    fmt::print("{:7}  {:11.0f}  {:8.0f}  {:5.0f}\n", command, 1e9 / ours, 1e9 / theirs, ours / theirs);
  }

  for (const char* prefix : {"key:b:", "{a}:a:", "{b}:b:"}) Requests("SET", prefix).send_all(attached);
  fmt::print("\ncommand  partitions  1 process M/s  2 processes M/s  ratio\n");
  for (const std::string_view command : {"GET", "SET"}) {
    for (const bool tagged : {false, true}) {
      const std::array requests = {Requests(command, tagged ? "{a}:a:" : "key:a:"),
                                   Requests(command, tagged ? "{b}:b:" : "key:b:")};
      const auto [one, two] = compare([&] { return calls_per_second(std::span(requests).first(1), attached); },
                                      [&] { return calls_per_second(requests, attached); });
      fmt::print("{:7}  {:10}  {:13.2f}  {:15.2f}  {:5.2f}\n", command, tagged ? "their own" : "shared", one / 1e6,
                 two / 1e6, two / one);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::runtime_error("expected a store's directory and Redis's port. It writes keys to both");
    run(argv[1], std::stoi(argv[2]));
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    fmt::print(stderr, "attach-bench: {}\n", error.what());
    return EXIT_FAILURE;
  }
}
