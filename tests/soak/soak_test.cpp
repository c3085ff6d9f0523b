// Uses every feature of one host at once, and kills processes at random, for $SHMDIS_TEST_SECONDS.
//
// The load comes in short bursts with a kill inside each. So a kill finds its victim at work, though the test as a
// whole takes only part of a core.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "shm/segment.h"
#include "tests/soak/workloads.h"
#include "tests/support/assertions.h"
#include "tests/support/eventually.h"

namespace shmdis::test {
namespace {

using Phase = History::Phase;

bool act(const Server& server, History& history, int index) {
  while (history.phase != Phase::over) {
    try {
      Actor actor(server, history, index);
      actor("PING");  // While the server is down, nothing counts as sent.
      while (history.phase != Phase::over) {
        if (history.phase == Phase::resting) {
          sleep_ms(4);
          continue;
        }
        take_step(actor);
        ++actor.own().steps;
      }
    } catch (const ConnectionLost&) {
      sleep_ms(1);
    }
  }
  return true;
}

// Compares the second quarter of the samples with the last.
void expect_flat(const char* what, const std::vector<int64_t>& samples_bytes) {
  const auto quarter = std::ssize(samples_bytes) / 4;
  if (quarter == 0) return;
  const auto mean_from = [&](auto first) { return std::accumulate(first, first + quarter, int64_t{0}) / quarter; };
  const int64_t early_bytes = mean_from(samples_bytes.begin() + quarter);
  const int64_t late_bytes = mean_from(samples_bytes.end() - quarter);
  fmt::print("{}: {} KB early, {} KB late\n", what, early_bytes / 1024, late_bytes / 1024);
  EXPECT_LT(late_bytes, early_bytes + (8 << 20)) << what;
}

class Soak : public testing::Test {
 protected:
  ~Soak() override { munmap(&history_, sizeof history_); }

  void start_actor(int index) {
    actors_[index].emplace([this, index] { return act(server_, history_, index); });
  }

  void strike(bool spare_server) {
    const int choice = random_.below(100);
    if (spare_server || choice < 20) {
      const int index = random_.between(kSocketActors, kActors - 1);
      ASSERT_EQ(actors_[index]->kill(), kSignalled + SIGKILL);
      start_actor(index);
      ++kills_["attached processes"];
    } else if (choice < 40) {
      choice < 30 ? server_.kill_supervisor() : server_.kill_all();
      server_.start();
      ++kills_["supervisors"];
    } else if (const std::vector<pid_t> children = server_.workers(); !children.empty()) {
      server_.kill_worker(random_.pick(children));
      ++kills_["workers and savers"];
    }
  }

  void await_progress() {
    for (int index = 0; index < kActors; ++index) {
      const History::Number& steps = history_.actors[index].steps;
      const int64_t before = steps;
      const bool settled = eventually([&] { return steps > before || !is_alive(actors_[index]->pid()); });
      ASSERT_TRUE(settled && steps > before) << "actor " << index << " has failed or is stuck";
    }
  }

  int64_t workers_private_bytes() const {
    int64_t pages = 0;
    for (const pid_t worker : server_.workers()) {
      const Arguments sizes = split(read_file(fmt::format("/proc/{}/statm", worker)), ' ');
      if (sizes.size() > 2) pages += std::stoll(sizes[1]) - std::stoll(sizes[2]);
    }
    return pages * getpagesize();
  }

  // The server is spared for the last fifth, so that a leak in a worker has time to show.
  void run_bursts(int seconds) {
    std::vector<int64_t> store_bytes;
    std::vector<int64_t> private_bytes;
    for (int64_t elapsed_ms = 0; elapsed_ms < seconds * 1000L; elapsed_ms = wall_clock_ms() - history_.began_ms) {
      const bool spare_server = elapsed_ms > seconds * 800L;
      history_.phase = Phase::working;
      usleep(random_.between(5'000, 40'000));
      strike(spare_server);
      await_progress();
      if (HasFailure()) return;
      history_.phase = Phase::resting;
      sleep_ms(std::min(seconds, 250));
      store_bytes.push_back(static_cast<int64_t>(shm::Segment::held_bytes(server_.store())));
      if (spare_server) private_bytes.push_back(workers_private_bytes());
    }
    expect_flat("the store", store_bytes);
    if (!SHMDIS_SANITIZED) expect_flat("the workers' own memory", private_bytes);
  }

  void verify(const Server& server, void (*check)(Actor&)) {
    for (int index = 0; index < kActors; ++index) {
      Actor actor(server, history_, index);
      check(actor);
    }
    EXPECT_TRUE(succeeded(server.check()));
  }

  History& history_ = *static_cast<History*>(
      mmap(nullptr, sizeof(History), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  Server server_{soak_options()};
  std::array<std::optional<Fork>, kActors> actors_;
  // No seed could repeat a run, since the scheduler decides where each kill lands.
  Random random_{std::random_device{}()};
  std::map<std::string, int> kills_;
};

TEST_F(Soak, RandomKillsLoseNothing) {
  {
    Actor first(server_, history_, 0);
    prepare_data(first);
    first("SAVE");
  }
  for (int index = 0; index < kActors; ++index) start_actor(index);
  const char* seconds = std::getenv("SHMDIS_TEST_SECONDS");
  run_bursts(seconds != nullptr ? std::stoi(seconds) : 3);
  history_.phase = Phase::over;
  for (const auto& [victims, count] : kills_) fmt::print("killed {} {}\n", count, victims);
  const std::string log = server_.log();
  ASSERT_FALSE(HasFailure()) << log.substr(log.size() - std::min<size_t>(log.size(), 4000));
  for (std::optional<Fork>& actor : actors_) ASSERT_EQ(actor->wait(), 0);
  int64_t steps = 0;
  for (const History::OfActor& actor : history_.actors) steps += actor.steps;
  const auto is_save = [](const std::string& line) { return line.find(" Saved ") != std::string::npos; };
  fmt::print("{} steps, {} snapshots\n", steps, std::ranges::count_if(split(log, '\n'), is_save));

  verify(server_, verify_complete);
  verify(server_, verify_whole);
  Client client = server_.connect();
  client("SELECT 2");
  EXPECT_TRUE(eventually([&] { return client("DBSIZE") == 0; })) << "some keys never expire";

  // The last snapshot was saved under load.
  Server restored(soak_options(), {.start = false});
  std::filesystem::copy_file(server_.path("dump.rdb"), restored.path("dump.rdb"));
  restored.start();
  verify(restored, verify_whole);
}

}  // namespace
}  // namespace shmdis::test
