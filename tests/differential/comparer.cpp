#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>

#include "tests/differential/family.h"
#include "tests/differential/generator.h"
#include "tests/support/assertions.h"
#include "tests/support/server.h"
#include "tests/support/text.h"

namespace shmdis::test {
namespace {

constexpr int kRoundLength = 1000;
constexpr int kDatabases = 16;
constexpr std::size_t kMaxReports = 15;
constexpr int kMaxMismatches = 200;
constexpr int kMismatchesToRetireForm = 5;
constexpr int kShownHistory = 8;
constexpr const char* kEveryEvent = "AKEmnocSTIV";

constexpr std::array kStrangers = {"SET a-string 10", "RPUSH a-list 1 2 3", "HSET a-hash m1 1", "SADD a-set 3",
                                   "ZADD a-zset 0 m1 0 m2"};

std::int64_t setting(const char* name, std::int64_t fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoll(value) : fallback;
}

bool has_error(const Reply& reply) { return reply.is_error() || std::ranges::any_of(reply.elements, has_error); }

// Leaves out the expiry of keys that were written with a past deadline, which Redis reaps when it happens to. Misses
// count once for each key, in any order, and not at all in a command that failed, since shmdis undoes all of that.
Reply take_events(Client& listener, bool failed) {
  Reply events{Reply::Type::array};
  std::set<std::string> misses;
  for (Reply message = listener("PING"); message.elements.size() == 4; message = listener.read()) {
    const auto is = [&](const std::string& event) { return message[3] == event || message[2].text.ends_with(event); };
    const std::string text = message[2].text + " " + message[3].text;
    if (is("keymiss")) {
      if (!failed) misses.insert(text);
    } else if (!is("expired")) {
      events.elements.push_back({Reply::Type::bulk, false, text});
    }
  }
  for (const std::string& miss : misses) events.elements.push_back({Reply::Type::bulk, false, miss});
  return events;
}

// Says where two replies part, for when that is beyond what `describe` shows.
std::string where_replies_differ(const Reply& redis, const Reply& shmdis) {
  if (redis.is_aggregate() && shmdis.is_aggregate()) {
    const auto [left, right] =
        std::mismatch(redis.elements.begin(), redis.elements.end(), shmdis.elements.begin(), shmdis.elements.end());
    if (left == redis.elements.end() || right == shmdis.elements.end()) return "";
    return fmt::format("  element {}: {} from Redis, {} from shmdis\n", left - redis.elements.begin(), left->describe(),
                       right->describe());
  }
  if (redis.type != Reply::Type::bulk || shmdis.type != Reply::Type::bulk) return "";
  const auto left = std::mismatch(redis.text.begin(), redis.text.end(), shmdis.text.begin(), shmdis.text.end()).first;
  const std::size_t offset = left - redis.text.begin();
  if (offset == 0) return "";
  return fmt::format("  from byte {}: {} from Redis, {} from shmdis\n", offset, quote(redis.text.substr(offset)),
                     quote(shmdis.text.substr(offset)));
}

// A run is a series of rounds. Each starts from empty servers and new connections, and ends by comparing the keyspaces.
// In RESP3 rounds, the keyspace notifications that each command causes are compared too.
// A mismatch ends its round early, so that what follows it is news and not its echo.
class Comparer {
 public:
  explicit Comparer(const Family& family) : family_(family) {
    for (const Form& form : family.forms) lottery_.insert(lottery_.end(), form.weight, &form);
  }

  void run() {
    const std::int64_t length =
        setting("SHMDIS_TEST_LENGTH", (family_.large ? 1000 : 8000) / (SHMDIS_SANITIZED ? 4 : 1));
    // Rounds alternate between RESP2 and RESP3.
    for (int round = 0; sent_ < 2 * length && should_go_on(); ++round) {
      protocol_ = 2 + round % 2;
      if (begin_round() && play_round(std::min<std::int64_t>(kRoundLength, length))) compare_keyspaces();
    }
    shmdis_.stop();
    EXPECT_TRUE(succeeded(shmdis_.check()));
  }

 private:
  struct Pair {
    Client redis;
    Client shmdis;
  };

  struct Event {
    Command command;
    std::size_t connection;
    std::string reply;
  };

  bool should_go_on() const {
    return reported_.size() < kMaxReports && mismatches_ < kMaxMismatches && !lottery_.empty();
  }

  bool reconnect(int count, int protocol) {
    // Only a connection that the server has closed is sure to have lost its subscriptions.
    for (Pair& pair : pairs_) {
      for (Client* client : {&pair.redis, &pair.shmdis}) {
        client->send("QUIT");
        while (!client->read().is_closed()) continue;
      }
    }
    pairs_.clear();
    for (int i = 0; i < count; ++i) {
      pairs_.push_back({redis_.connect(), shmdis_.connect()});
      if (!compare({"HELLO", protocol}, kTypeOnly, i)) return false;
    }
    return true;
  }

  bool begin_round() {
    history_.clear();
    listeners_.reset();
    if (!reconnect(family_.connections, protocol_) || !compare("FLUSHALL")) return false;
    const bool notifying = protocol_ == 3 && family_.notifications;
    if (!compare({"CONFIG", "SET", "notify-keyspace-events", notifying ? kEveryEvent : ""})) return false;
    if (notifying) {
      listeners_ = {redis_.connect(), shmdis_.connect()};
      for (Client* listener : {&listeners_->redis, &listeners_->shmdis}) (*listener)("PSUBSCRIBE __*");
    }
    const auto fill = [this](const char* pattern) { return compare(generator_.generate(pattern, false)); };
    const auto plant = [this](const char* line) { return compare(line); };
    return (!family_.mixed_types || std::all_of(kStrangers.begin(), kStrangers.end(), plant)) &&
           std::all_of(family_.prefill.begin(), family_.prefill.end(), fill);
  }

  bool play_round(std::int64_t length) {
    for (; length > 0; --length) {
      const Form* form = random_.pick(lottery_);
      const Command command = generator_.generate(form->pattern, form->mutate);
      ++sent_;
      if (repartitioning_ && random_.percent(2)) repartition();
      if (listeners_) take_events(listeners_->redis, true);  // the generator may have read from Redis
      if (family_.meets_redis_bug != nullptr && family_.meets_redis_bug(command)) continue;
      if (compare(command, form->comparison, random_.below(pairs_.size()))) continue;
      if (++mismatches_by_form_[form] == kMismatchesToRetireForm) std::erase(lottery_, form);
      return false;
    }
    return true;
  }

  // Most changes are left under way, so that commands meet keys in both their old and their new partitions.
  void repartition() {
    const std::string table = fmt::format(R"({{"partitions": {}, "rules": [{}]}})", random_.between(2, 70),
                                          random_.percent(50) ? R"({"from": "a", "to": "k", "partition": 1})" : "");
    Command change = {"PARTITION.RANGES", table};
    if (!random_.percent(3)) change.words.emplace_back("ASYNC");
    const Reply reply = shmdis_.connect().pipeline({{"SELECT", random_.below(3)}, change}).back();
    EXPECT_TRUE(reply == "OK" || mentions(reply.text, "unfinished")) << reply;
  }

  // DBSIZE is no use here: it counts keys written with a past deadline until Redis happens to reap them.
  void compare_keyspaces() {
    listeners_.reset();
    if (!reconnect(1, 2)) return;
    for (int database = 0; database < kDatabases; ++database) {
      if (!compare({"SELECT", database}) || !compare("KEYS *", kUnordered)) return;
      for (const Reply& key : pairs_[0].redis("KEYS *").elements) {
        if (!compare_key(key.text)) return;
      }
    }
  }

  bool compare_key(const std::string& key) {
    if (!compare({"TYPE", key}) || !compare({"PEXPIRETIME", key}, kDeadlineMilliseconds)) return false;
    const Reply type = pairs_[0].redis({"TYPE", key});
    if (type == "list") return compare({"LRANGE", key, 0, -1});
    if (type == "set") return compare({"SMEMBERS", key}, kUnordered);
    if (type == "zset") return compare({"ZRANGE", key, 0, -1, "WITHSCORES"});
    if (type == "stream") return compare({"XRANGE", key, "-", "+"}) && compare({"XINFO", "GROUPS", key});
    if (type != "hash") return compare({"GET", key});
    const Reply fields = pairs_[0].redis({"HKEYS", key});
    Command deadlines = {"HPEXPIRETIME", key, "FIELDS", fields.elements.size()};
    for (const Reply& field : fields.elements) deadlines.words.push_back(field.text);
    return compare({"HGETALL", key}, kUnorderedPairs) && compare(deadlines, kDeadlineMilliseconds);
  }

  bool compare(const Command& command, const Comparison& comparison = kExact, std::size_t connection = 0) {
    const Reply expected = comparison.ask(pairs_[connection].redis, command);
    if (expected.is_closed()) throw std::runtime_error("Redis went away at " + command.describe() + redis_.log());
    Reply actual;
    try {
      actual = comparison.ask(pairs_[connection].shmdis, command);
    } catch (const std::runtime_error& error) {
      actual = {Reply::Type::error, false, fmt::format("(unreadable: {})", error.what())};
    }
    const bool agreed = comparison.agree(expected, actual);
    if (!agreed) report(command, expected, actual);
    const bool same_events = !agreed || !listeners_ || compare_events(command, has_error(expected));
    history_.push_back({command, connection, expected.describe()});
    return agreed && same_events;
  }

  bool compare_events(const Command& command, bool failed) {
    const Reply expected = take_events(listeners_->redis, failed);
    const Reply actual = take_events(listeners_->shmdis, failed);
    if (expected != actual) report(command, expected, actual);
    return expected == actual;
  }

  void report(const Command& command, const Reply& expected, const Reply& actual) {
    ++mismatches_;
    const auto kind = [](const Reply& reply) { return reply.is_error() ? reply.text.substr(0, 20) : ""; };
    if (!reported_.insert(lower_case(command.words[0]) + kind(expected) + "/" + kind(actual)).second) return;
    ADD_FAILURE() << fmt::format("SHMDIS_TEST_SEED={}, command {}, RESP{}: {}\n  Redis:  {}\n  shmdis: {}\n{}{}", seed_,
                                 sent_, protocol_, command.describe(), expected.describe(), actual.describe(),
                                 where_replies_differ(expected, actual), history_of(command));
  }

  // The latest commands that share one of this command's keys, or all the latest if it has none.
  std::string history_of(const Command& command) {
    Command query = {"COMMAND", "GETKEYS"};
    query.words.insert(query.words.end(), command.words.begin(), command.words.end());
    const std::vector<Reply> keys = observer_(query).elements;
    const auto is_key = [](const std::string& word, const Reply& key) { return word == key.text; };
    std::string lines;
    int shown = 0;
    for (auto event = history_.rbegin(); event != history_.rend() && shown < kShownHistory; ++event) {
      const std::vector<std::string>& words = event->command.words;
      const auto shared = std::find_first_of(words.begin(), words.end(), keys.begin(), keys.end(), is_key);
      if (!keys.empty() && shared == words.end()) continue;
      lines.insert(0, fmt::format("    [{}] {} -> {}\n", event->connection, event->command.describe(), event->reply));
      ++shown;
    }
    return "  after, by [connection]:\n" + lines;
  }

  const Family& family_;
  const std::int64_t seed_ = setting("SHMDIS_TEST_SEED", 1);
  const bool repartitioning_ = setting("SHMDIS_TEST_REPARTITIONING", family_.repartitioning ? 1 : 0) != 0;
  Server redis_{{"--locale-collate", "C"}, {.redis = true}};
  Server shmdis_;
  Client observer_ = redis_.connect();
  Random random_{static_cast<std::uint64_t>(seed_)};
  Generator generator_{family_, random_, observer_};
  std::vector<const Form*> lottery_;  // Each form, as many times as its weight.
  std::vector<Pair> pairs_;
  std::optional<Pair> listeners_;
  std::vector<Event> history_;
  int protocol_ = 2;
  std::int64_t sent_ = 0;
  int mismatches_ = 0;
  std::map<const Form*, int> mismatches_by_form_;
  std::set<std::string> reported_;
};

}  // namespace

void compare_with_redis(const Family& family) {
  if (!Server::has_redis()) GTEST_SKIP() << "Set SHMDIS_TEST_REDIS to the path of Redis 8.8's redis-server.";
  Comparer(family).run();
  if (!family.followed || family.repartitioning) return;
  const std::int64_t length = setting("SHMDIS_TEST_LENGTH", family.large ? 200 : 600);
  follow_through(family, false, setting("SHMDIS_TEST_SEED", 1), length);
  if (Server::has_valkey() && !family.large) follow_through(family, true, setting("SHMDIS_TEST_SEED", 1), length);
}

}  // namespace shmdis::test
