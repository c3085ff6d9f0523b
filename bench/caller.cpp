// The C caller. callers.py gives its arguments, and what it is asked.
#include <fmt/core.h>

#include <fstream>
#include <iostream>
#include <sstream>

#include "client/shmdispp.h"

namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kChunk = 240;
constexpr std::chrono::milliseconds kRoundTime(100);

class Trace {
 public:
  explicit Trace(const char* path) : bytes_((std::ostringstream() << std::ifstream(path).rdbuf()).str()) {
    for (size_t start = 0, end = 0; (end = bytes_.find("\n\n", start)) != std::string::npos; start = end + 2)
      requests_.emplace_back(&bytes_[start], end + 1 - start);
    if (requests_.empty()) throw std::runtime_error(fmt::format("there are no requests in {}", path));
  }

  [[nodiscard]] size_t size() const { return requests_.size(); }

  void send(shmdispp::Client& client, size_t count) {
    for (; count > 0; --count) {
      const std::string_view reply = client.execute(requests_[next_]);
      if (reply.starts_with('-')) throw std::runtime_error(std::string(reply));
      if (++next_ == requests_.size()) next_ = 0;
    }
  }

 private:
  std::string bytes_;
  std::vector<std::string_view> requests_;
  size_t next_ = 0;
};

double microseconds_each(Trace& trace, shmdispp::Client& client) {
  const Clock::time_point start = Clock::now();
  size_t count = 0;
  for (; Clock::now() - start < kRoundTime; count += kChunk) trace.send(client, kChunk);
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count() / static_cast<double>(count);
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 3) throw std::runtime_error("expected a store's directory and a file of requests");
  shmdispp::Client client(arguments[1]);
  Trace trace(arguments[2]);
  trace.send(client, trace.size());
  std::cout << "ready\n";
  for (std::string line; std::getline(std::cin, line);) std::cout << microseconds_each(trace, client) << '\n';
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "caller: {}\n", error.what());
  return 1;
}
