#include "tests/soak/workloads.h"

#include <fmt/format.h>

#include <set>

namespace shmdis::test {
namespace {

constexpr int64_t kLedgerEntries = 200;
constexpr int kAccounts = 12;
constexpr int64_t kOpeningBalance = 1000;
constexpr int kLeaseMs = 60;
constexpr int kHitsPerSecond = 20;

// Its size and every byte follow from its number. A few are too large for one block.
std::string text_of(int64_t number) {
  const int64_t padding_bytes = number * 7919 % (number % 97 == 0 ? 40'000 : 100);
  return std::to_string(number) + std::string(padding_bytes, static_cast<char>('a' + number % 26));
}

int64_t number_or_zero(const Reply& reply) { return reply.nil ? 0 : reply.number(); }

// In MULTI, or in a script that declares no keys.
Reply run_atomically(Actor& actor, std::vector<Command> commands) {
  if (actor.random.percent(50)) {
    commands.insert(commands.begin(), "MULTI");
    commands.emplace_back("EXEC");
    return actor.pipeline(commands).back();
  }
  Command script{"EVAL", R"(
    local replies = {}
    for place, line in ipairs(ARGV) do
      local words = {}
      for word in line:gmatch('%S+') do words[#words + 1] = word end
      replies[place] = redis.call(unpack(words))
    end
    return replies)",
                 0};
  for (const Command& command : commands) script.words.push_back(fmt::to_string(fmt::join(command.words, " ")));
  return actor(script);
}

// A ledger is a key of each type, all holding the same latest entries. One transaction moves them all on by one, and
// every reply is known beforehand.
void write_ledger_entry(Actor& actor, int64_t entry) {
  std::vector<Command> commands;
  Arguments expected;
  const auto add = [&](const char* verb, const char* name, const std::string& rest, const auto& reply) {
    commands.emplace_back(fmt::format("{} {} {}", verb, actor.key(name), rest));
    expected.push_back(fmt::to_string(reply));
  };
  if (const int64_t old = entry - kLedgerEntries; old > 0) {
    const std::string number = std::to_string(old);
    add("LPOP", "list", "", text_of(old));
    add("HGETDEL", "hash", "FIELDS 1 " + number, '[' + text_of(old) + ']');
    add("SREM", "set", text_of(old), 1);
    add("ZPOPMIN", "zset", "", fmt::format("[{0}, {0}]", old));
    add("ZREM", "places", number, 1);
    add("XACKDEL", "stream", "readers IDS 1 " + number, "[1]");
    add("SETBIT", "bits", fmt::format("{} 0", old % 1000), 1);
  }
  const int64_t size = std::min(entry, kLedgerEntries);
  add("INCR", "count", "", entry);
  add("RPUSH", "list", text_of(entry), size);
  add("HSET", "hash", fmt::format("{} {}", entry, text_of(entry)), 1);
  add("SADD", "set", text_of(entry), 1);
  add("ZADD", "zset", fmt::format("{0} {0}", entry), 1);
  add("GEOADD", "places", fmt::format("{} 0 {}", entry % 180, entry), 1);
  add("XADD", "stream", fmt::format("{0}-0 n {0}", entry), fmt::format("{}-0", entry));
  add("XREADGROUP GROUP readers ann STREAMS", "stream", ">",
      fmt::format("[[{0}, [[{1}-0, [n, {1}]]]]]", actor.key("stream"), entry));
  add("SETBIT", "bits", fmt::format("{} 1", entry % 1000), 0);
  for (const auto& [verb, name] :
       {std::pair{"HLEN", "hash"}, {"SCARD", "set"}, {"ZCARD", "zset"}, {"XLEN", "stream"}, {"BITCOUNT", "bits"}}) {
    add(verb, name, "", size);
  }
  commands.push_back({"PFADD", actor.key("distinct"), entry});

  const Reply replies = run_atomically(actor, commands);
  for (size_t place = 0; place < expected.size(); ++place) {
    insist(replies[place] == expected[place], "a torn ledger: {} gave {}", commands[place].describe(),
           replies[place].describe());
  }
}

void keep_ledger(Actor& actor) {
  History::OfActor& own = actor.own();
  const int64_t count = number_or_zero(actor({"GET", actor.key("count")}));
  insist(count >= own.ledger_acknowledged, "a transaction was lost after {}", count);
  insist(count <= own.ledger_sent, "a transaction ran twice before {}", count);
  own.ledger_sent = count + 1;
  write_ledger_entry(actor, count + 1);
  own.ledger_acknowledged = count + 1;
}

void draw_tickets(Actor& actor) {
  History& history = actor.history;
  const std::vector<Command> draws(8, "INCR tickets");
  int64_t last = history.highest_ticket;
  history.tickets_sent += std::ssize(draws);
  for (const Reply& reply : actor.pipeline(draws)) {
    const int64_t ticket = reply.number();
    insist(ticket > last && !history.tickets_given.at(ticket).exchange(true), "an INCR was lost at {}", ticket);
    insist(ticket <= history.tickets_sent, "an INCR ran twice before {}", ticket);
    raise_to(history.highest_ticket, last = ticket);
  }
}

std::string account_key(int number) { return fmt::format("account:{}", number % kAccounts); }

void count_money(Actor& actor) {
  Command read = "MGET";
  for (int number = 0; number < kAccounts; ++number) read.words.push_back(account_key(number));
  int64_t total = 0;
  for (const Reply& balance : actor(read).elements) total += balance.number();
  insist(total == kAccounts * kOpeningBalance, "the accounts add up to {}", total);
}

void move_money(Actor& actor) {
  const int first = actor.random.below(kAccounts);
  const std::string from = account_key(first);
  const std::string to = account_key(first + actor.random.between(1, kAccounts - 1));
  if (actor.random.percent(50)) {
    run_atomically(actor, {{"DECRBY", from, 3}, {"INCRBY", to, 3}});
  } else {
    const Reply old = actor.pipeline({{"WATCH", from, to}, {"MGET", from, to}})[1];
    actor.pipeline({"MULTI", {"SET", from, old[0].number() - 7}, {"SET", to, old[1].number() + 7}, "EXEC"});
  }
  count_money(actor);
}

void add_job(Actor& actor) { raise_to(actor.history.highest_job, actor("FCALL add_job 2 last-job jobs").number()); }

// A job stays in the actor's own list until it is done, so only that actor may see it again.
void do_job(Actor& actor) {
  const std::string held = actor.key("jobs");
  Reply job = actor({"LINDEX", held, 0});
  if (job.nil) job = actor({"BLMOVE", "jobs", held, "RIGHT", "LEFT", "0.002"});
  if (job.nil) return;
  std::atomic<int8_t>& taker = actor.history.job_takers.at(job.number());
  const auto self = static_cast<int8_t>(actor.index + 1);
  const int8_t earlier = taker.exchange(self);
  insist(earlier == 0 || earlier == self, "job {} was given out twice", job.text);
  insist(actor({"LREM", held, 0, job.text}) == 1, "job {} was lost or doubled", job.text);
  taker = static_cast<int8_t>(-self);
}

void hold_lock(Actor& actor) {
  History& history = actor.history;
  const int64_t earlier_token = history.highest_token;
  const int64_t lease_end_ms = wall_clock_ms() + kLeaseMs - 1;  // at the earliest
  const Reply token = actor({"LOCK.ACQUIRE", "mutex", kLeaseMs, "WAIT", 5});
  if (token.nil) return;
  insist(token.number() > earlier_token, "the fencing token {} is too low", token.text);
  raise_to(history.highest_token, token.number());
  actor.own().lease_end_ms = lease_end_ms;
  actor("PING");
  for (const History::OfActor& other : history.actors) {
    const int64_t both_held_until_ms = std::min<int64_t>(other.lease_end_ms, lease_end_ms);
    insist(&other == &actor.own() || wall_clock_ms() >= both_held_until_ms, "two actors hold the lock");
  }
  actor.own().lease_end_ms = 0;
  const Reply released = actor({"LOCK.RELEASE", "mutex", token.text});
  insist(released == 1 || wall_clock_ms() >= lease_end_ms, "a lease was lost");
}

void hit_limit(Actor& actor) {
  if (actor("RATE.HIT limited steady")[0] == 0) return;
  const int64_t allowed = ++actor.history.allowed_hits;
  const int64_t elapsed_ms = wall_clock_ms() + 1 - actor.history.began_ms;
  insist(allowed <= kHitsPerSecond * (1000 + elapsed_ms) / 1000, "{} hits were allowed in {} ms", allowed, elapsed_ms);
}

// Messages are numbered as they are published, so a subscriber can tell that it gets each once and in order.
void exchange_news(Actor& actor) {
  if (!actor.is_attached() && !actor.subscriber) {
    actor.subscriber = actor.server.connect();
    if ((*actor.subscriber)("SUBSCRIBE news").is_closed()) throw ConnectionLost();
  }
  const int64_t published = actor("FCALL announce 1 last-message").number();
  while (actor.subscriber && actor.last_message < published) {
    const Reply message = actor.subscriber->read();
    if (message.is_closed()) throw ConnectionLost();
    const int64_t last = std::exchange(actor.last_message, message[2].number());
    insist(last == 0 || actor.last_message == last + 1, "message {} followed {}", actor.last_message, last);
  }
}

// Each value is its own deadline.
void write_brief_keys(Actor& actor) {
  const int64_t sent_ms = wall_clock_ms();
  const int64_t deadline_ms = sent_ms + actor.random.between(1, 500);
  const int name = actor.random.below(300);
  const std::vector<Reply> replies =
      actor.pipeline({"SELECT 2",
                      {"SET", name, deadline_ms, "GET", "PXAT", deadline_ms},
                      {"HGET", "fields", name},
                      {"HSETEX", "fields", "PXAT", deadline_ms, "FIELDS", 1, name, deadline_ms},
                      "SELECT 0"});
  for (const Reply& old : {replies[1], replies[2]}) {
    insist(old.nil || old.number() >= sent_ms - 1, "a value outlived its deadline of {} at {}", old.text, sent_ms);
  }
}

// Any key may have been evicted, but none may be damaged.
void churn_cache(Actor& actor) {
  std::vector<Command> commands = {"SELECT cache"};
  for (int write = 0; write < 10; ++write) {
    const int number = actor.random.below(50'000);
    commands.push_back({"SET", number, text_of(actor.random.below(100'000)), "GET"});
    commands.push_back({"HSET", fmt::format("hash:{}", number % 200), number, text_of(number)});
  }
  commands.emplace_back("SELECT 0");
  for (const Reply& old : actor.pipeline(commands)) {
    if (old.type != Reply::Type::bulk || old.nil) continue;
    insist(old.text == text_of(std::stoll(old.text)), "a torn value: {}", old.describe());
  }
}

// One actor does this, so a change is never refused because another is under way.
void administer(Actor& actor) {
  Random& random = actor.random;
  if (actor.index != 0 || !random.percent(20)) return;
  if (random.percent(25)) {
    if (actor("INFO persistence").text.find("rdb_bgsave_in_progress:0") != std::string::npos) actor("BGSAVE");
    return;
  }
  actor({"SELECT", random.below(3)});
  if (actor("PARTITION.INFO").field("repartitioning") == 0) {
    const std::string rule = random.percent(50) ? R"({"prefix":"account:","from":0,"to":5,"partition":1})" : "";
    actor(
        {"PARTITION.RANGES", fmt::format(R"({{"partitions":{},"rules":[{}]}})", random.between(2, 9), rule), "ASYNC"});
  }
  if (random.percent(2)) actor.pipeline({"SELECT cache", "FLUSHDB"});
  actor("SELECT 0");
}

}  // namespace

Arguments soak_options() {
  return {"--dict cache 2mb allkeys-lru db 1", "--hash-max-listpack-entries 64", "--notify-keyspace-events Exe"};
}

void prepare_data(Actor& actor) {
  actor.history.began_ms = wall_clock_ms();
  actor({"RATE.SET", "steady", "TOKEN", kHitsPerSecond, 1000});
  actor({"FUNCTION", "LOAD", R"(#!lua name=soak
    redis.register_function('add_job', function(keys)
      if redis.call('LLEN', keys[2]) >= 3 then return 0 end
      local job = redis.call('INCR', keys[1])
      redis.call('LPUSH', keys[2], job)
      return job
    end)
    redis.register_function('announce', function(keys)
      local number = redis.call('INCR', keys[1])
      redis.call('PUBLISH', 'news', number)
      return number
    end))"});
  for (int number = 0; number < kAccounts; ++number) actor({"SET", account_key(number), kOpeningBalance});
  for (int index = 0; index < kActors; ++index)
    actor(fmt::format("XGROUP CREATE actor:{}:stream readers 0 MKSTREAM", index));
}

void take_step(Actor& actor) {
  constexpr std::array kSteps = {keep_ledger, keep_ledger, draw_tickets,  move_money,       add_job,     do_job,
                                 hold_lock,   hit_limit,   exchange_news, write_brief_keys, churn_cache, administer};
  actor.random.pick(kSteps)(actor);
}

void verify_whole(Actor& actor) {
  count_money(actor);
  const int64_t count = number_or_zero(actor({"GET", actor.key("count")}));
  for (int64_t entry = count + 1; entry <= count + std::min(count, kLedgerEntries); ++entry)
    write_ledger_entry(actor, entry);
}

void verify_complete(Actor& actor) {
  keep_ledger(actor);
  draw_tickets(actor);
  std::set<int64_t> waiting;
  for (int index = 0; index <= kActors; ++index) {
    const std::string list = index == kActors ? "jobs" : fmt::format("actor:{}:jobs", index);
    for (const Reply& job : actor({"LRANGE", list, 0, -1}).elements) {
      insist(waiting.insert(job.number()).second && actor.history.job_takers.at(job.number()) >= 0,
             "job {} was doubled", job.text);
    }
  }
  const int64_t last_job = number_or_zero(actor("GET last-job"));
  insist(last_job >= actor.history.highest_job, "the jobs after {} were lost", last_job);
  for (int64_t job = 1; job <= last_job; ++job) {
    insist(actor.history.job_takers.at(job) != 0 || waiting.contains(job), "job {} was lost", job);
  }
}

}  // namespace shmdis::test
