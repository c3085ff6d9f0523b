#pragma once

// How much of this machine a server may use.

#include <cstdint>
#include <optional>
#include <string>

namespace shmdis::server {

// What the kernel allows this process. An absent value is no limit.
struct MachineLimits {
  std::optional<uint64_t> file_system_free_bytes;
  std::optional<uint64_t> cgroup_memory_bytes;
  uint64_t physical_memory_bytes = 0;
};

struct CgroupLimits {
  std::optional<uint64_t> memory_bytes;
  std::optional<uint64_t> cores;  // The CPU quota, rounded up.
};

// The most that a store may hold.
struct Capacity {
  uint64_t bytes = 0;
  std::string limited_by;  // For the log: "the cgroup's memory limit of 512 MB".
  std::string remedy;      // How to raise that limit.
};

// The tightest limits on this process's cgroup and its ancestors, in version 1 or 2. `root` stands in for "/".
CgroupLimits read_cgroup_limits(const std::string& root = "/");

// The lowest of the limits, each less a margin. `held_bytes` is what the store occupies already.
Capacity capacity_within(const MachineLimits& limits, const std::string& shm_dir, uint64_t held_bytes);

// The capacity of a store in `shm_dir`, which need not exist yet.
Capacity measure_capacity(const std::string& shm_dir, uint64_t held_bytes);

// What the store and the server's processes have between them.
uint64_t measure_memory_bytes();

// Why `maxmemory_bytes` cannot be honoured, with the remedy, or nullopt if it fits.
std::optional<std::string> check_maxmemory(uint64_t maxmemory_bytes, const Capacity& capacity);

// The cores that the affinity mask and the cgroup's quota allow, from 1 to 16.
int usable_cores();

// A size for people to read: "900 bytes", "56 MB", "1.5 GB".
std::string describe_size(uint64_t size_bytes);

}  // namespace shmdis::server
