#include "cluster/replica/link.h"

#include <condition_variable>
#include <thread>

#include "cluster/replica/handshake.h"
#include "partition/snapshot.h"
#include "redis-compat/rdb/snapshot_reader.h"
#include "shm/mapped_file.h"

namespace shmdis::cluster {
namespace {

using namespace std::chrono_literals;
using compat::Position;
using partition::Keyspace;
using std::chrono::milliseconds;

constexpr milliseconds kPatience = 1ms;
constexpr milliseconds kLongestConnect = 5s;
constexpr milliseconds kSignOfLife = 1s;
constexpr milliseconds kShortestRest = 20ms;
constexpr milliseconds kLongestRest = 1s;
// Each full sync costs the primary a fork, so one that fails is tried again ever more seldom.
constexpr milliseconds kLongestRestAfterSnapshot = 60s;

// A primary drops a replica that is silent for long.
std::jthread keep_alive(const Wire& wire) {
  return std::jthread([&wire](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any stopped;
    while (!stopped.wait_for(lock, stop, kSignOfLife, [&] { return stop.stop_requested(); })) wire.send_empty_line();
  });
}

}  // namespace

Link::Link(shm::Transaction& transaction, const partition::Catalog& catalog, LinkHost& host)
    : host_(host), engine_(transaction, catalog, host), state_(engine_.state().link) {
  if (state_.phase == Phase::up) state_.down_since_ms = Keyspace::system_time_ms();
  if (state_.incomplete && state_.phase == Phase::loading) empty_store();
  state_.phase = Phase::waiting;
}

void Link::run() {
  while (true) {
    state_.obeyed_order = state_.orders.load();
    engine_.refresh();
    primary_ = engine_.settings().primary;
    if (!primary_) return;
    try {
      try {
        follow();
      } catch (const Unappliable& error) {
        is_stuck_ = true;
        go_down(error.what());
      } catch (const std::runtime_error& error) {
        go_down(error.what());
      } catch (const shm::OutOfMemory&) {
        go_down("there is no memory for its data, and a replica evicts nothing");
      }
      rest();
    } catch (const Dismissed&) {
      host_.log(compat::LogLevel::notice, fmt::format("No longer following {}:{}", primary_.host, primary_.port));
      state_.phase = Phase::waiting;
      state_.down_since_ms = 0;
      is_stuck_ = false;
      rest_ = {};
      go_down("");
    }
  }
}

void Link::follow() {
  engine_.transaction().set_patience(kPatience);
  state_.phase = Phase::connecting;
  shm::Descriptor socket = host_.connect(primary_, kLongestConnect);
  check_orders();
  if (!socket) throw std::runtime_error("it cannot be reached");
  Wire wire(std::move(socket), [this](Wire& waiting) { check(waiting); });

  state_.phase = Phase::handshake;
  Keyspace& keyspace = engine_.keyspace();
  std::optional<Position> held;
  engine_.transact_patiently([&] { held = compat::load_position(keyspace); });
  const Offer offer = shake_hands(wire, compat::Settings(engine_.settings()), held);
  if (offer.after_snapshot) return stream(wire, take_snapshot(wire, offer.position));
  engine_.transact_patiently([&] {
    if (compat::load_position(keyspace) != held) throw Dismissed{};
    compat::store_position(keyspace, offer.position);
  });
  stream(wire, offer.position);
}

// The old keys are served until the whole snapshot has come and has passed its checksum.
Position Link::take_snapshot(Wire& wire, Position position) {
  host_.log(compat::LogLevel::notice, fmt::format("Starting a full sync from {}:{}", primary_.host, primary_.port));
  state_.phase = Phase::transfer;
  const shm::MappedFile file(receive_snapshot(wire, engine_.settings().dir, state_));
  const std::jthread keeper = keep_alive(wire);
  const compat::Settings settings = engine_.settings();
  const rdb::SnapshotReader reader(file.bytes(), settings);

  begin_load();
  Keyspace& keyspace = engine_.keyspace();
  keyspace.set_deadlines(partition::Deadlines::ignored);
  keyspace.observe_events(false);
  engine_.transaction().set_patience(std::chrono::microseconds::max());
  try {
    const rdb::SnapshotReader::Loaded loaded = reader.load(keyspace);
    position.database = Position::of_snapshot(loaded.aux).value_or(position).database;
    keyspace.transact([&] { compat::store_position(keyspace, position); });
    host_.log(compat::LogLevel::notice, fmt::format("Loaded {} keys from the primary", loaded.keys));
  } catch (...) {
    empty_store();
    throw;
  }
  engine_.transaction().set_patience(kPatience);
  state_.incomplete = false;
  state_.phase = Phase::handshake;
  ++engine_.state().version;
  engine_.refresh();
  wire.forgive_silence();
  loaded_ms_ = wire.heard_ms();
  is_stuck_ = false;
  return position;
}

// From here until a load succeeds, clients are told that the store is loading, and it is not saved.
void Link::begin_load() {
  engine_.transact_patiently([&] {
    // This takes the lock that REPLICAOF needs.
    if (compat::load_settings(engine_.keyspace(), engine_.state()).primary != primary_) throw Dismissed{};
    compat::store_position(engine_.keyspace(), std::nullopt);
    state_.phase = Phase::loading;
    state_.incomplete = true;
  });
  compat::await_workers(engine_, ++engine_.state().version);
  empty_store();
}

// The position goes too: a link that was killed at the very end of a load has left one.
void Link::empty_store() {
  engine_.transact_patiently([&] { compat::store_position(engine_.keyspace(), std::nullopt); });
  for (bool emptied = false; !emptied;) {
    partition::cancel_snapshot(engine_.keyspace().catalog());
    try {
      rdb::empty_store(engine_.keyspace());
      emptied = true;
    } catch (const shm::Busy&) {
      std::this_thread::sleep_for(kPatience);
    }
  }
  engine_.effects().ring_doorbells();
}

void Link::stream(Wire& wire, const Position& position) {
  Applier& applier = applier_.emplace(engine_, position, [&] {
    wire.forgive_silence();
    check(wire);
  });
  acknowledge(wire);
  while (true) {
    wire.input().consume(applier.apply(wire.input().view()));
    state_.read_offset = applier.used_offset() + static_cast<int64_t>(wire.input().size());
    if (applier.take_question()) acknowledge(wire);
    // After a command that could not be applied, the link counts as up only once it has got past it.
    if (state_.phase != Phase::up && (!is_stuck_ || applier.applied_offset() != position.offset)) come_up();
    wire.receive();
  }
}

void Link::come_up() {
  host_.log(compat::LogLevel::notice,
            fmt::format("Following {}:{} from offset {}", primary_.host, primary_.port, applier_->applied_offset()));
  engine_.try_transact([&] { compat::store_link_error(engine_.keyspace(), ""); });
  is_stuck_ = false;
  rest_ = {};
  last_cause_.clear();
  state_.heard_ms = Keyspace::system_time_ms();
  state_.phase = Phase::up;
}

void Link::go_down(const std::string& cause) {
  applier_.reset();
  const Phase phase = state_.phase;
  const bool took_snapshot = phase == Phase::loading || phase == Phase::transfer;
  if (phase == Phase::up) state_.down_since_ms = Keyspace::system_time_ms();
  engine_.try_transact([&] { compat::store_link_error(engine_.keyspace(), cause); });
  state_.phase = Phase::waiting;
  rest_ = took_snapshot ? std::clamp(2 * rest_, kLongestRest, kLongestRestAfterSnapshot)
                        : std::clamp(2 * rest_, kShortestRest, kLongestRest);
  if (std::exchange(last_cause_, cause) == cause || cause.empty()) return;
  host_.warn(fmt::format("The link to the primary {}:{} is down: {}", primary_.host, primary_.port, cause));
}

void Link::acknowledge(Wire& wire) {
  wire.send({"REPLCONF", "ACK", std::to_string(applier_->applied_offset())});
  acknowledged_ms_ = Keyspace::system_time_ms();
}

void Link::check(Wire& wire) {
  check_orders();
  state_.heard_ms = wire.heard_ms();
  const int64_t now_ms = Keyspace::system_time_ms();
  const int timeout_seconds = engine_.settings().repl_timeout_seconds;
  if (now_ms - wire.heard_ms() > int64_t{timeout_seconds} * 1000) {
    throw std::runtime_error(fmt::format("it has been silent for {} seconds (repl-timeout)", timeout_seconds));
  }
  // After a streamed snapshot the primary waits for an acknowledgement, and misses one that comes very soon.
  const bool is_awaited = now_ms - loaded_ms_ < kSignOfLife.count();
  if (applier_ && std::abs(now_ms - acknowledged_ms_) >= (is_awaited ? kShortestRest : kSignOfLife).count())
    acknowledge(wire);
}

void Link::check_orders() {
  if (state_.orders != state_.obeyed_order) throw Dismissed{};
  engine_.refresh();
}

void Link::rest() {
  for (milliseconds left = rest_; left > 0ms; left -= kShortestRest) {
    std::this_thread::sleep_for(kShortestRest);
    check_orders();
  }
}

}  // namespace shmdis::cluster
