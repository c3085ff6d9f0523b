#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace shmdis::compat::scripting {

// An interpreter's memory: counted, limited, and with small blocks kept for reuse, since nearly all that a script
// allocates is a few small tables and strings that the collector frees in bursts.
class LuaHeap {
 public:
  LuaHeap() = default;
  LuaHeap(const LuaHeap&) = delete;
  LuaHeap& operator=(const LuaHeap&) = delete;
  ~LuaHeap();

  // As lua_Alloc. Only growth is ever refused.
  void* resize(void* block, size_t old_bytes, size_t new_bytes);

  [[nodiscard]] size_t used_bytes() const { return used_bytes_; }
  [[nodiscard]] size_t limit_bytes() const { return limit_bytes_; }
  void set_limit(size_t limit_bytes) { limit_bytes_ = limit_bytes; }

 private:
  static constexpr size_t kStepBytes = 16;
  static constexpr size_t kMostSmallBytes = 256;
  struct Spare {
    Spare* next;
  };

  static size_t class_of(size_t bytes) { return (bytes + kStepBytes - 1) / kStepBytes; }
  void* take(size_t bytes);
  void give_back(void* block, size_t bytes);

  size_t used_bytes_ = 0;
  size_t limit_bytes_ = SIZE_MAX;
  size_t spare_bytes_ = 0;
  std::array<Spare*, kMostSmallBytes / kStepBytes + 1> spares_{};
};

}  // namespace shmdis::compat::scripting
