#include "redis-compat/monitoring/slow_log.h"

#include <fmt/core.h>

namespace shmdis::compat {
namespace {

using partition::Item;

constexpr size_t kMostSpikes = 160;

// A value of the system database. They all share one partition.
class Record {
 public:
  template <class Id>
  Record(partition::Keyspace& keyspace, std::string_view kind, const Id& id)
      : name_(fmt::format("{{slow}}{}:{}", kind, id)), item_(keyspace.find(keyspace.system(), keyspace.key(name_))) {}

  [[nodiscard]] std::string_view value() const { return item_.value(); }
  void assign(std::string_view bytes) { item_.assign(partition::Type::string, bytes, partition::kNoDeadline); }
  bool remove() {
    if (!item_) return false;
    item_.remove();
    return true;
  }

 private:
  std::string name_;
  Item item_;
};

}  // namespace

SlowLog::SlowLog(partition::Keyspace& keyspace) : keyspace_(keyspace) {
  if (const Record ids(keyspace, "ids", ""); !ids.value().empty()) ids_ = load<Ids>(ids.value().data());
}

std::string_view SlowLog::entry(uint64_t id) const { return Record(keyspace_, "entry", id).value(); }

void SlowLog::add(std::string_view entry, uint64_t most_entries) {
  Record(keyspace_, "entry", ids_.end++).assign(entry);
  trim(most_entries);
}

void SlowLog::trim(uint64_t most_entries) {
  if (size() == 0) return;
  while (size() > most_entries) Record(keyspace_, "entry", ids_.first++).remove();
  Record(keyspace_, "ids", "").assign(bytes_of(ids_));
}

std::vector<Spike> load_spikes(partition::Keyspace& keyspace, std::string_view event) {
  std::vector<Spike> spikes;
  const Record record(keyspace, "spikes", event);
  for (std::string_view rest = record.value(); !rest.empty(); rest.remove_prefix(sizeof(Spike))) {
    spikes.push_back(load<Spike>(rest.data()));
  }
  return spikes;
}

void add_spike(partition::Keyspace& keyspace, std::string_view event, int64_t duration_ms) {
  std::vector<Spike> spikes = load_spikes(keyspace, event);
  const int64_t now_seconds = partition::Keyspace::system_time_ms() / 1000;
  const int64_t worst_ms = std::max(duration_ms, spikes.empty() ? 0 : spikes.back().worst_ms);
  if (spikes.empty() || spikes.back().time_seconds != now_seconds) spikes.emplace_back();
  spikes.back() = {now_seconds, std::max(duration_ms, spikes.back().duration_ms), worst_ms};
  if (spikes.size() > kMostSpikes) spikes.erase(spikes.begin());
  Record(keyspace, "spikes", event)
      .assign({reinterpret_cast<const char*>(spikes.data()), spikes.size() * sizeof(Spike)});
}

bool remove_spikes(partition::Keyspace& keyspace, std::string_view event) {
  return Record(keyspace, "spikes", event).remove();
}

}  // namespace shmdis::compat
