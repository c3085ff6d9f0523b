// Sends requests made from patterns to a server on this host, and prints what it measured as JSON.
//
//   load PORT-OR-SOCKET [name=number...] -- 'SET key:{k} {v}' 'GET key:{k}'
//
// {k} is one of `keys` numbers, {m} one of `members`, and {v} a value of `value_bytes`. With `fill`, each pair of {k}
// and {m} is sent once; otherwise they are drawn at random for `seconds`, keys with a Zipf exponent of `skew`.
// A word that starts with 0x gives bytes in hexadecimal. With - for an address, it prints `count` requests, or the
// whole fill, each followed by an empty line.
#include <fmt/core.h>
#include <hiredis/hiredis.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <map>
#include <memory>
#include <span>
#include <sstream>
#include <vector>

#include "shm/hash.h"

namespace {

using Clock = std::chrono::steady_clock;
using Options = std::map<std::string, double, std::less<>>;

std::string from_hexadecimal(const std::string& digits) {
  std::string bytes;
  for (size_t place = 0; place < digits.size(); place += 2)
    bytes += static_cast<char>(std::stoi(digits.substr(place, 2), nullptr, 16));
  return bytes;
}

class Workload {
 public:
  Workload(const Options& options, std::span<char*> patterns)
      : keys_(static_cast<uint64_t>(options.at("keys"))),
        members_(static_cast<uint64_t>(options.at("members"))),
        skew_(options.at("skew")),
        filling_(options.at("fill") != 0) {
    for (const char* text : patterns) add_pattern(text, static_cast<size_t>(options.at("value_bytes")));
  }

  [[nodiscard]] bool exhausted() const { return filling_ && made_ == keys_ * members_ * patterns_.size(); }

  // The patterns take turns.
  void append_request(std::string& output) {
    const Pattern& pattern = patterns_[made_ % patterns_.size()];
    const uint64_t round = made_++ / patterns_.size();
    const size_t start = output.size();
    output += pattern.request;
    for (const auto& [end, is_key] : pattern.blanks) {
      uint64_t number = filling_ ? round % keys_ : draw_key();
      if (!is_key) number = filling_ ? round / keys_ : random_.below(members_);
      for (size_t place = start + end; number != 0; number /= 10)
        output[--place] = static_cast<char>('0' + number % 10);
    }
  }

 private:
  struct Pattern {
    std::string request;
    std::vector<std::pair<size_t, bool>> blanks;  // where each number ends, and whether it is a key's
  };

  void add_pattern(const std::string& text, size_t value_bytes) {
    Pattern& pattern = patterns_.emplace_back();
    std::istringstream stream(text);
    const std::vector<std::string> words(std::istream_iterator<std::string>(stream), {});
    pattern.request = fmt::format("*{}\r\n", words.size());
    for (std::string word : words) {
      if (word == "{v}") word.assign(value_bytes, 'v');
      if (word.starts_with("0x")) word = from_hexadecimal(word.substr(2));
      const size_t blank = std::min(word.find("{k}"), word.find("{m}"));
      const bool is_key = word.find("{k}") != std::string::npos;
      const size_t digits = is_key ? 8 : std::to_string(members_ - 1).size();
      if (blank != std::string::npos) word.replace(blank, 3, digits, '0');
      pattern.request += fmt::format("${}\r\n", word.size());
      if (blank != std::string::npos) pattern.blanks.emplace_back(pattern.request.size() + blank + digits, is_key);
      pattern.request += word + "\r\n";
    }
  }

  uint64_t draw_key() {
    if (skew_ == 0) return random_.below(keys_);
    const double fraction = std::ldexp(static_cast<double>(random_.next()), -64);
    const double rank = std::pow(1 + fraction * (std::pow(keys_, 1 - skew_) - 1), 1 / (1 - skew_));
    return static_cast<uint64_t>(rank) - 1;
  }

  uint64_t keys_;
  uint64_t members_;
  double skew_;
  bool filling_;
  std::vector<Pattern> patterns_;
  uint64_t made_ = 0;
  shmdis::shm::Random random_{shmdis::shm::random_seed()};
};

struct Connection {
  std::unique_ptr<redisContext, decltype(&redisFree)> context{nullptr, redisFree};
  bool subscriber = false;
  size_t awaited = 0;
  Clock::time_point sent_at;
};

class Run {
 public:
  Run(const std::string& address, const Options& options, Workload& workload)
      : workload_(workload),
        depth_(static_cast<size_t>(options.at("depth"))),
        duration_(options.at("fill") != 0 ? HUGE_VAL : options.at("seconds")),
        connections_(static_cast<size_t>(options.at("subscribers") + options.at("connections"))) {
    size_t index = 0;
    for (Connection& connection : connections_) {
      connection.context.reset(address.starts_with('/') ? redisConnectUnix(address.c_str())
                                                        : redisConnect("127.0.0.1", std::stoi(address)));
      if (connection.context->err != 0) throw std::runtime_error(connection.context->errstr);
      connection.subscriber = static_cast<double>(index++) < options.at("subscribers");
      freeReplyObject(redisCommand(connection.context.get(), connection.subscriber ? "SUBSCRIBE channel" : "PING"));
      connection.context->reader->fn = nullptr;  // a reply is then only its type
      epoll_event event{.events = EPOLLIN, .data = {.ptr = &connection}};
      epoll_ctl(poller_, EPOLL_CTL_ADD, connection.context->fd, &event);
    }
  }

  void measure() {
    start_ = Clock::now();
    for (Connection& connection : connections_) {
      if (!connection.subscriber) send_batch(connection);
    }
    std::array<epoll_event, 64> events{};
    while (busy_ > 0) {
      const int ready = epoll_wait(poller_, events.data(), events.size(), 60'000);
      if (ready <= 0) throw std::runtime_error("the server stopped answering");
      for (const epoll_event& event : std::span(events).first(ready))
        receive(*static_cast<Connection*>(event.data.ptr));
    }
    const std::chrono::duration<double> elapsed = Clock::now() - start_;
    std::ranges::sort(round_trips_us_);
    const auto percentile = [&](size_t per_mille) {
      return round_trips_us_[(round_trips_us_.size() - 1) * per_mille / 1000];
    };
    fmt::print(R"({{"replies": {}, "errors": {}, "seconds": {}, "p50_us": {}, "p999_us": {}}})", replies_, errors_,
               elapsed.count(), percentile(500), percentile(999));
  }

 private:
  void send_batch(Connection& connection) {
    output_.clear();
    for (; connection.awaited < depth_ && !workload_.exhausted(); ++connection.awaited)
      workload_.append_request(output_);
    if (output_.empty()) return;
    ++busy_;
    connection.sent_at = Clock::now();
    if (send(connection.context->fd, output_.data(), output_.size(), 0) < 0) throw std::runtime_error("cannot send");
  }

  void receive(Connection& connection) {
    const ssize_t size = recv(connection.context->fd, input_.data(), input_.size(), 0);
    if (size <= 0) throw std::runtime_error("the server closed a connection");
    if (connection.subscriber) return;
    redisReader* reader = connection.context->reader;
    redisReaderFeed(reader, input_.data(), static_cast<size_t>(size));
    for (void* type = nullptr; redisReaderGetReply(reader, &type) == REDIS_OK && type != nullptr;
         --connection.awaited) {
      ++replies_;
      if (reinterpret_cast<uintptr_t>(type) == REDIS_REPLY_ERROR) ++errors_;
    }
    if (connection.awaited > 0) return;
    --busy_;
    const Clock::time_point now = Clock::now();
    round_trips_us_.push_back(std::chrono::duration<float, std::micro>(now - connection.sent_at).count());
    if (now - start_ < duration_) send_batch(connection);
  }

  Workload& workload_;
  size_t depth_;
  std::chrono::duration<double> duration_;
  std::vector<Connection> connections_;
  int poller_ = epoll_create1(0);
  Clock::time_point start_;
  size_t busy_ = 0;
  uint64_t replies_ = 0;
  uint64_t errors_ = 0;
  std::vector<float> round_trips_us_;
  std::string output_;
  std::vector<char> input_ = std::vector<char>(256 * 1024);
};

void print_requests(Workload& workload, const Options& options) {
  std::string output;
  for (size_t made = 0;
       options.at("fill") != 0 ? !workload.exhausted() : static_cast<double>(made) < options.at("count"); ++made) {
    workload.append_request(output);
    output += '\n';
  }
  fmt::print("{}", output);
}

}  // namespace

int main(int count, char** arguments) try {
  const std::span<char*> all(arguments, static_cast<size_t>(count));
  const auto divider = std::ranges::find(all, std::string_view("--"));
  if (divider - all.begin() < 2 || all.end() - divider < 2) throw std::runtime_error("see bench/load.cpp for usage");
  Options options{{"keys", 1},  {"members", 1}, {"value_bytes", 32}, {"skew", 0},        {"fill", 0},
                  {"depth", 1}, {"seconds", 1}, {"connections", 1},  {"subscribers", 0}, {"count", 0}};
  for (const std::string option : std::span(all.begin() + 2, divider)) {
    options.at(option.substr(0, option.find('='))) = std::stod(option.substr(option.find('=') + 1));
  }
  Workload workload(options, {divider + 1, all.end()});
  if (all[1] == std::string_view("-")) {
    print_requests(workload, options);
  } else {
    Run(all[1], options, workload).measure();
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "load: {}\n", error.what());
  return 1;
}
