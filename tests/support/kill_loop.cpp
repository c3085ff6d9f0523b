#include "tests/support/kill_loop.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <random>
#include <thread>

#include "tests/support/assertions.h"
#include "tests/support/eventually.h"

namespace shmdis::test {
namespace {

class Load {
 public:
  Load(const Server& server, Workload& workload, Random& random) : server_(server), workload_(workload) {
    for (int index = 0; index < Workload::kClients; ++index) {
      threads_.emplace_back(
          [this, index, seed = random.next()](const std::stop_token& stop) { drive(index, Random(seed), stop); });
    }
  }

  // Waits for a whole step from each client, begun after this call.
  bool every_client_progresses() {
    for (std::atomic<int>& steps : steps_) steps = 0;
    return eventually([this] {
      return testing::Test::HasFailure() ||
             std::all_of(steps_.begin(), steps_.end(), [](const auto& steps) { return steps >= 2; });
    });
  }

 private:
  void drive(int index, Random random, const std::stop_token& stop) try {
    while (!stop.stop_requested()) {
      Client client = server_.connect();
      while (!stop.stop_requested() && workload_.step(index, client, random)) ++steps_[index];
      sleep_ms(1);
    }
  } catch (const std::exception& error) {
    ADD_FAILURE() << "client " << index << ": " << error.what();
  }

  const Server& server_;
  Workload& workload_;
  std::array<std::atomic<int>, Workload::kClients> steps_{};
  std::vector<std::jthread> threads_;
};

void strike(Server& server, Victim victim, Random& random) {
  const std::vector<pid_t> workers = server.workers();
  if (victim == Victim::worker) {
    ASSERT_FALSE(workers.empty()) << server.log();
    const pid_t worker = random.pick(workers);
    server.kill_worker(worker);
    ASSERT_TRUE(eventually([&] { return !is_alive(worker) && server.workers().size() >= workers.size(); }))
        << server.log();
    return;
  }
  if (victim == Victim::supervisor) server.kill_supervisor();
  if (victim == Victim::everything) server.kill_all();
  server.start();
}

}  // namespace

void run_kill_loop(Server& server, Workload& workload, const std::vector<Victim>& victims, int kills) {
  // No seed could repeat a run, since the scheduler decides where each kill lands.
  Random random(std::random_device{}());
  {
    Load load(server, workload, random);
    ASSERT_TRUE(load.every_client_progresses()) << server.log();
    for (int done = 0; done < kills && !testing::Test::HasFailure(); ++done) {
      usleep(random.below(20'000));
      strike(server, random.pick(victims), random);
      ASSERT_TRUE(load.every_client_progresses()) << server.log();
    }
  }
  Client before_restart = server.connect();
  workload.verify(before_restart);
  server.stop();
  EXPECT_TRUE(succeeded(server.check()));
  server.start();
  Client after_restart = server.connect();
  workload.verify(after_restart);
}

}  // namespace shmdis::test
