#include "cluster/coordinator.h"

#include <filesystem>
#include <thread>

#include "redis-compat/config/text_file.h"

namespace shmdis::cluster {
namespace {

using namespace std::chrono_literals;
using compat::Engine;

constexpr std::string_view kFollowing = "follow the cluster's map";

std::string id_path(const compat::Settings& settings) {
  return fmt::format("{}/shmdis-node-{}.id", settings.dir, settings.port);
}

}  // namespace

std::string announced_host(const compat::Settings& settings) {
  if (!settings.cluster_announce_ip.empty()) return settings.cluster_announce_ip;
  std::string address = settings.bind.empty() ? "*" : settings.bind[0];
  if (address.starts_with('-')) address.erase(0, 1);
  if (address.ends_with('*') || address == "0.0.0.0" || address == "::") {
    throw std::runtime_error(
        "`bind` names no one address, so set `cluster-announce-ip` to where others reach this host");
  }
  return address;
}

Coordinator::Coordinator(LocalHost& local, Neighbours& neighbours)
    : local_(local),
      neighbours_(neighbours),
      settings_(local.settings()),
      prefix_(fmt::format("/shmdis/{}/", settings_.cluster_name)),
      watcher_(settings_),
      leaser_(settings_),
      changer_(settings_) {}

void Coordinator::start() {
  keep_running(local_, std::string(kFollowing), [this] { follow(); });
  keep_running(local_, "keep a lease", [this] { keep_lease(); });
}

void Coordinator::change(FunctionRef<void(ClusterMap&)> edit) {
  const std::lock_guard guard(mutex_);
  update(changer_, [&](ClusterMap& map) {
    if (const auto view = local_.view(); !view->refusal().empty()) {
      throw std::runtime_error(view->is_outcast() ? "this host has been forgotten" : "this host has not joined yet");
    }
    edit(map);
  });
}

bool Coordinator::has_lease(const std::string& id) {
  const std::lock_guard guard(mutex_);
  return changer_.get(prefix_ + "hosts/" + id).has_value();
}

void Coordinator::update(Etcd& etcd, FunctionRef<void(ClusterMap&)> edit) {
  while (true) {
    const auto view = local_.view();
    const Etcd::Entry entry = etcd.get(prefix_ + "map").value_or(Etcd::Entry{});
    ClusterMap map = parse_map(entry.value);
    if (view->map.epoch != 0 && map.epoch != 0 && map.secret != view->map.secret) {
      throw std::runtime_error(fmt::format("etcd has another cluster called '{}'", settings_.cluster_name));
    }
    if (map.epoch < view->map.epoch) {
      if (!has_newest_map()) throw std::runtime_error("etcd has lost the map. It is put back when every host answers");
      map = local_.view()->map;
    }
    if (view->map.epoch != 0) local_.adopt(map);
    edit(map);
    if (map.serialize() != entry.value) {
      ++map.epoch;
      if (!etcd.replace(prefix_ + "map", entry.revision, map.serialize())) continue;
    }
    return local_.adopt(map);
  }
}

void Coordinator::follow() {
  try {
    if (!has_enrolled_) recall_id();
    update(watcher_, [&](ClusterMap& map) {
      if (!has_enrolled_) enrol(map);
    });
  } catch (const std::runtime_error&) {
    // A host that is alone in its map cannot tell whether others have since come and forgotten it.
    const auto view = local_.view();
    if (!view->standing.confirmed && view->map.members.size() > 1 && has_newest_map()) confirm();
    throw;
  }
  has_enrolled_ = true;
  confirm();
  neighbours_.follow_map();
  local_.report(std::string(kFollowing), "");
  const auto earliest_return = std::chrono::steady_clock::now() + 10ms;  // in case watches are refused
  watcher_.await_change(prefix_ + "map");
  std::this_thread::sleep_until(earliest_return);
}

// The id is also kept in a file, so that a host comes back as itself after a reboot has taken its store.
void Coordinator::recall_id() {
  const std::string path = id_path(settings_);
  const auto view = local_.view();
  std::error_code unreadable;
  const std::string& id = view->standing.id;
  if (std::filesystem::exists(path, unreadable)) {
    std::string written;
    compat::for_each_line(compat::read_text_file(path, "cannot read " + path), path,
                          [&](size_t, std::string_view line) { written = line; });
    if (written == id) return;
    if (view->map.epoch == 0) {
      if (!compat::is_id(written)) throw std::runtime_error(path + " does not hold a node id");
      return local_.change([&](Standing& standing, ClusterMap&) { standing.id = written; });
    }
  }
  compat::replace_file(path, id + "\n");
}

void Coordinator::enrol(ClusterMap& map) {
  const auto view = local_.view();
  const Standing& standing = view->standing;
  if (map.has_forgotten(standing.id) || view->is_outcast()) return;
  Member self{standing.id, standing.store_id, announced_host(settings_), settings_.announced_port()};
  const MemberIndex index = map.index_of(standing.id);
  if (map.epoch == 0) {
    map = {.secret = compat::random_id(), .members = {self}, .slots = std::vector<SlotPlace>(compat::kSlotCount)};
    local_.transact([&](Engine& engine) { map.policies = compat::own_rate_policies(engine.keyspace()); });
  } else if (index == kNobody) {
    uint64_t keys = 0;
    local_.transact([&](Engine& engine) { keys = count_keys(engine.keyspace(), engine.keyspace().database(0)); });
    if (keys != 0) {
      throw std::runtime_error(
          fmt::format("this host has {} keys, and only an empty one can join a cluster. FLUSHALL lets it", keys));
    }
    if (map.members.size() == compat::kMostMembers) throw std::runtime_error("the cluster has as many hosts as it may");
    map.members.push_back(self);
  } else {
    Member& known = map.members[index];
    if (known.store_id != self.store_id) {
      // Only by having the other's address can this host know that the other has stopped.
      if (known.address() != self.address()) {
        throw std::runtime_error(fmt::format("its id is that of the host at {}. Remove {} to join as a new host",
                                             known.address(), id_path(settings_)));
      }
      drop_keys_outside(map.slots_on(index));
    }
    // Starting its server again is how a drained host is put back to work.
    self.drained = known.drained && (standing.confirmed || map.slots_on(index).any());
    known = self;
  }
}

// A snapshot may have keys of slots that have moved away since.
void Coordinator::drop_keys_outside(const SlotSet& slots) {
  constexpr size_t kKeysAtOnce = 1024;
  const SlotSet others = ~slots;
  partition::SlotWalk walk(others);
  for (bool more = true; more;) {
    const partition::SlotWalk start = walk;
    local_.transact([&](Engine& engine) {
      partition::Keyspace& keyspace = engine.keyspace();
      const partition::Database& database = keyspace.database(0);
      std::vector<std::string> names;
      walk = start;
      more = walk.step(keyspace, database, kKeysAtOnce,
                       [&](const partition::Entry& entry) { names.emplace_back(entry.key()); });
      keyspace.transaction().allow_overdraft();
      for (const std::string& name : names) keyspace.find(database, keyspace.key(name)).remove();
    });
  }
}

// Whoever changes the map is a member, and takes the new map before it acts on it.
bool Coordinator::has_newest_map() {
  const uint64_t epoch = local_.view()->map.epoch;
  const Neighbours::AllNews news = neighbours_.sync();
  const auto view = local_.view();
  return view->self != kNobody && view->map.epoch == epoch &&
         std::all_of(news.begin(), news.end(), [](const auto& each) { return each.second.failure.empty(); });
}

void Coordinator::confirm() {
  if (local_.view()->standing.confirmed) return;
  local_.change([](Standing& standing, ClusterMap&) { standing.confirmed = true; });
  const auto view = local_.view();
  if (view->is_outcast()) {
    return local_.notice(fmt::format(
        "The cluster has forgotten this host, so it serves nothing. To join as a new one, stop it, remove {} and its "
        "snapshot, and run `shmdis destroy {}`",
        id_path(settings_), settings_.shm_dir));
  }
  local_.notice(fmt::format("In the cluster '{}' as {}, with {} slots", settings_.cluster_name, view->standing.id,
                            view->map.slots_on(view->self).count()));
}

void Coordinator::keep_lease() {
  const auto view = local_.view();
  if (!view->refusal().empty()) return std::this_thread::sleep_for(50ms);
  if (lease_ == 0 || !leaser_.renew(lease_)) {
    lease_ = leaser_.put_leased(prefix_ + "hosts/" + view->standing.id, view->map.members[view->self].address(),
                                kLeaseTime.count());
  }
  std::this_thread::sleep_for(kLeaseTime / 3);
}

}  // namespace shmdis::cluster
