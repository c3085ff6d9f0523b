// The slow log and the history of latency spikes. Both are in the system database, and used inside transactions.
#pragma once

#include <array>
#include <vector>

#include "partition/keyspace.h"

namespace shmdis::compat {

class SlowLog {
 public:
  explicit SlowLog(partition::Keyspace& keyspace);

  [[nodiscard]] uint64_t size() const { return ids_.end - ids_.first; }
  [[nodiscard]] uint64_t next_id() const { return ids_.end; }
  // The fields that follow the id, in RESP.
  [[nodiscard]] std::string_view entry(uint64_t id) const;
  void add(std::string_view entry, uint64_t most_entries);
  void trim(uint64_t most_entries);

 private:
  struct Ids {
    uint64_t first;
    uint64_t end;
  };

  partition::Keyspace& keyspace_;
  Ids ids_{};
};

inline constexpr std::string_view kCommandEvent = "command";
inline constexpr std::string_view kFastCommandEvent = "fast-command";
inline constexpr std::array kLatencyEvents = {kCommandEvent, kFastCommandEvent};

struct Spike {
  int64_t time_seconds;
  int64_t duration_ms;
  int64_t worst_ms;  // of all so far
};

// The worst of each second, oldest first.
std::vector<Spike> load_spikes(partition::Keyspace& keyspace, std::string_view event);
void add_spike(partition::Keyspace& keyspace, std::string_view event, int64_t duration_ms);
// False if there were none.
bool remove_spikes(partition::Keyspace& keyspace, std::string_view event);

}  // namespace shmdis::compat
