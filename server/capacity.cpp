#include "server/capacity.h"

#include <fmt/core.h>
#include <sys/statvfs.h>
#include <uv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "shm/descriptor.h"

namespace shmdis::server {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMebibyte = 1 << 20;
constexpr uint64_t kMaxDefaultWorkers = 16;

// A number in a cgroup file. "max", -1 and a missing file all mean that there is no limit.
std::optional<uint64_t> read_limit(const fs::path& path, int position = 0) {
  std::ifstream file(path);
  int64_t number = 0;
  for (int i = 0; i <= position; ++i) file >> number;
  return file && number > 0 ? std::optional<uint64_t>(number) : std::nullopt;
}

std::optional<uint64_t> cores_of(std::optional<uint64_t> quota_us, std::optional<uint64_t> period_us) {
  return quota_us && period_us ? std::optional((*quota_us + *period_us - 1) / *period_us) : std::nullopt;
}

void tighten(std::optional<uint64_t>& limit, std::optional<uint64_t> other) {
  if (other && (!limit || *other < *limit)) limit = other;
}

// A directory has the files of only one version and its own controllers. The others are simply missing.
void tighten_by_group(CgroupLimits& limits, const fs::path& group) {
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    tighten(limits.memory_bytes, read_limit(group / name));
  }
  tighten(limits.cores, cores_of(read_limit(group / "cpu.max"), read_limit(group / "cpu.max", 1)));
  tighten(limits.cores, cores_of(read_limit(group / "cpu.cfs_quota_us"), read_limit(group / "cpu.cfs_period_us")));
}

std::optional<uint64_t> free_space_bytes(const std::string& shm_dir) {
  fs::path path = fs::absolute(shm_dir);
  struct statvfs status {};
  while (::statvfs(path.c_str(), &status) != 0) {
    if (errno != ENOENT) shm::throw_errno("cannot examine " + path.string());
    path = path.parent_path();
  }
  // A tmpfs mounted with size=0 has no limit, and reports no blocks.
  return status.f_blocks == 0 ? std::nullopt : std::optional<uint64_t>(status.f_bavail * status.f_frsize);
}

// Leaves room for the processes themselves: their code, stacks, page tables and clients' buffers.
uint64_t share_of_memory(uint64_t memory_bytes) {
  return memory_bytes - std::max(memory_bytes / 10, std::min(memory_bytes / 2, 32 * kMebibyte));
}

}  // namespace

// libuv 1.44 reads only the root of a version 1 hierarchy, which misses both version 2 and systemd's slices.
CgroupLimits read_cgroup_limits(const std::string& root) {
  CgroupLimits limits;
  std::ifstream memberships(fs::path(root) / "proc/self/cgroup");
  std::string id;
  std::string controllers;  // Empty in version 2, whose one hierarchy is mounted at the top.
  std::string path;
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, path)) {
    // In a container the mount's top is often the container's own group, and the path below it does not exist.
    fs::path group = fs::path(root) / "sys/fs/cgroup" / controllers;
    tighten_by_group(limits, group);
    for (const fs::path& step : fs::path(path).relative_path()) tighten_by_group(limits, group /= step);
  }
  return limits;
}

Capacity capacity_within(const MachineLimits& limits, const std::string& shm_dir, uint64_t held_bytes) {
  Capacity capacity = {share_of_memory(limits.physical_memory_bytes),
                       fmt::format("the machine's {} of memory", describe_size(limits.physical_memory_bytes)),
                       "use a machine with more memory"};
  if (const auto limit_bytes = limits.cgroup_memory_bytes;
      limit_bytes && share_of_memory(*limit_bytes) < capacity.bytes) {
    capacity = {share_of_memory(*limit_bytes), "the cgroup's memory limit of " + describe_size(*limit_bytes),
                "raise the limit (docker run --memory, a pod's memory limit, or systemd's MemoryMax)"};
  }
  if (limits.file_system_free_bytes) {
    const uint64_t room_bytes = *limits.file_system_free_bytes + held_bytes;
    const uint64_t share_bytes = room_bytes - std::min(room_bytes / 8, 256 * kMebibyte);
    if (share_bytes < capacity.bytes) {
      capacity = {share_bytes,
                  fmt::format("the {} of room in the file system of {}", describe_size(room_bytes), shm_dir),
                  "enlarge the file system (docker run --shm-size, or mount -o remount,size=SIZE /dev/shm), free "
                  "space in it, or choose another with --shm-dir"};
    }
  }
  return capacity;
}

Capacity measure_capacity(const std::string& shm_dir, uint64_t held_bytes) {
  const MachineLimits limits = {free_space_bytes(shm_dir), read_cgroup_limits().memory_bytes, ::uv_get_total_memory()};
  return capacity_within(limits, shm_dir, held_bytes);
}

uint64_t measure_memory_bytes() {
  return std::min(read_cgroup_limits().memory_bytes.value_or(UINT64_MAX), ::uv_get_total_memory());
}

std::optional<std::string> check_maxmemory(uint64_t maxmemory_bytes, const Capacity& capacity) {
  if (maxmemory_bytes <= capacity.bytes) return std::nullopt;
  return fmt::format("maxmemory is {}, but {} allows a store of only {} ({} bytes): lower maxmemory, or {}",
                     describe_size(maxmemory_bytes), capacity.limited_by, describe_size(capacity.bytes), capacity.bytes,
                     capacity.remedy);
}

int usable_cores() {
  const uint64_t quota = read_cgroup_limits().cores.value_or(kMaxDefaultWorkers);
  return static_cast<int>(std::min<uint64_t>({::uv_available_parallelism(), quota, kMaxDefaultWorkers}));
}

std::string describe_size(uint64_t size_bytes) {
  constexpr std::array<std::string_view, 5> kUnits = {"bytes", "KB", "MB", "GB", "TB"};
  auto size = static_cast<double>(size_bytes);
  size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return fmt::format("{} {}", std::round(size * 10) / 10, kUnits[unit]);
}

}  // namespace shmdis::server
