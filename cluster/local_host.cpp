#include "cluster/local_host.h"

#include <poll.h>
#include <unistd.h>

#include <thread>

namespace shmdis::cluster {
namespace {

using namespace std::chrono_literals;
using compat::Engine;

constexpr int kLongestSleepMs = 100;
constexpr size_t kLettersAtOnce = 256;

[[noreturn]] void rethrow(const compat::CommandError& error) {
  throw std::runtime_error(error.text.substr(error.text.find(' ') + 1));
}

}  // namespace

LocalHost::LocalHost(shm::Transaction& transaction, const partition::Catalog& catalog, compat::Host& host)
    : catalog_(catalog),
      doorbell_(transaction.segment().open_doorbell(transaction.slot_index())),
      engine_(transaction, catalog, host) {
  transact([](Engine& engine) { compat::cluster_trouble(engine.keyspace()).remove(); });
}

void LocalHost::transact(FunctionRef<void(Engine&)> work) {
  const std::lock_guard guard(mutex_);
  try {
    engine_.refresh();
    engine_.transact_patiently([&] {
      engine_.keyspace().read_clock();
      work(engine_);
    });
  } catch (const compat::CommandError& error) {
    rethrow(error);
  } catch (const shm::OutOfMemory&) {
    throw std::runtime_error("the store is full");
  }
  engine_.effects().ring_doorbells();
}

std::shared_ptr<const ClusterView> LocalHost::view() {
  std::shared_ptr<const ClusterView> view;
  transact([&](Engine& engine) {
    if (const uint64_t version = engine.state().version; !view_ || version != view_version_) {
      view_ = std::make_shared<const ClusterView>(compat::load_cluster_view(engine.keyspace()));
      view_version_ = version;
    }
    view = view_;
  });
  return view;
}

compat::Settings LocalHost::settings() {
  compat::Settings settings;
  transact([&](Engine& engine) { settings = engine.settings(); });
  return settings;
}

void LocalHost::change(FunctionRef<void(Standing&, ClusterMap&)> edit) {
  transact([&](Engine& engine) { compat::change_cluster_view(engine, edit); });
}

void LocalHost::adopt(const ClusterMap& map) {
  if (map.epoch > view()->map.epoch) transact([&](Engine& engine) { compat::adopt_map(engine, map); });
}

std::vector<compat::AgentOrder> LocalHost::take_orders() {
  const compat::Peer& peer = engine_.peer();
  peer.doorbell_rung = 0;
  if (peer.mailbox.empty()) {
    pollfd polled{doorbell_.get(), POLLIN};
    poll(&polled, 1, kLongestSleepMs);
    char rings[256];
    std::ignore = read(doorbell_.get(), rings, sizeof rings);
  }
  std::vector<compat::AgentOrder> orders;
  transact([&](Engine& engine) {
    orders.clear();
    const shm::Arena arena = arena_of(engine.keyspace(), peer);
    while (orders.size() < kLettersAtOnce && !peer.mailbox.empty()) {
      compat::Effects::open_letter(peer.mailbox.take(arena), [&](uint64_t, compat::Mail, std::string_view payload) {
        orders.push_back(compat::AgentOrder::parse(payload));
      });
    }
  });
  return orders;
}

void LocalHost::answer(const compat::AgentOrder& order, std::string_view reply) {
  transact([&](Engine& engine) { engine.effects().send(order.client, compat::Mail::reply, reply); });
}

void LocalHost::report(const std::string& task, const std::string& trouble) {
  {
    const std::lock_guard guard(mutex_);
    if (std::exchange(troubles_[task], trouble) == trouble) return;
  }
  trouble.empty() ? notice(fmt::format("Can {} again", task))
                  : engine_.host().warn(fmt::format("Cannot {}: {}", task, trouble));
  transact([&](Engine& engine) {
    std::string text;
    for (const auto& [name, cause] : troubles_) {
      if (!cause.empty()) text += fmt::format("{}cannot {}: {}", text.empty() ? "" : "; ", name, cause);
    }
    compat::cluster_trouble(engine.keyspace()).assign(compat::Type::string, text, compat::kNoDeadline);
  });
}

ClusterMap parse_map(std::string_view text) {
  try {
    return ClusterMap::parse(text);
  } catch (const compat::CommandError& error) {
    rethrow(error);
  }
}

void keep_running(LocalHost& local, std::string task, std::function<void()> step) {
  std::thread([&local, task = std::move(task), step = std::move(step)] {
    constexpr auto kShortestRest = 20ms;
    for (auto rest = kShortestRest;;) {
      try {
        step();
        local.report(task, "");
        rest = kShortestRest;
      } catch (const std::runtime_error& error) {
        local.report(task, error.what());
        std::this_thread::sleep_for(std::exchange(rest, std::min(2 * rest, 500ms)));
      }
    }
  }).detach();
}

}  // namespace shmdis::cluster
