#include "redis-compat/scripting/lua_heap.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace shmdis::compat::scripting {
namespace {

constexpr size_t kMostSpareBytes = 1024 * 1024;

}  // namespace

LuaHeap::~LuaHeap() {
  for (Spare* spare : spares_) {
    while (spare != nullptr) std::free(std::exchange(spare, spare->next));
  }
}

inline void* LuaHeap::take(size_t bytes) {
  if (bytes > kMostSmallBytes) return std::malloc(bytes);
  const size_t size_class = class_of(bytes);
  Spare*& first = spares_[size_class];
  if (first == nullptr) return std::malloc(size_class * kStepBytes);
  spare_bytes_ -= size_class * kStepBytes;
  return std::exchange(first, first->next);
}

inline void LuaHeap::give_back(void* block, size_t bytes) {
  if (bytes > kMostSmallBytes || spare_bytes_ >= kMostSpareBytes) return std::free(block);
  const size_t size_class = class_of(bytes);
  spare_bytes_ += size_class * kStepBytes;
  auto* spare = static_cast<Spare*>(block);
  spare->next = std::exchange(spares_[size_class], spare);
}

void* LuaHeap::resize(void* block, size_t old_bytes, size_t new_bytes) {
  if (new_bytes == 0) {
    if (block != nullptr) give_back(block, old_bytes);
    used_bytes_ -= old_bytes;
    return nullptr;
  }
  if (new_bytes > old_bytes && used_bytes_ + (new_bytes - old_bytes) > limit_bytes_) return nullptr;
  void* resized = nullptr;
  if (block == nullptr) {
    resized = take(new_bytes);
  } else if (std::min(old_bytes, new_bytes) > kMostSmallBytes) {
    resized = std::realloc(block, new_bytes);
  } else if ((resized = take(new_bytes)) != nullptr) {
    std::memcpy(resized, block, std::min(old_bytes, new_bytes));
    give_back(block, old_bytes);
  }
  if (resized != nullptr) used_bytes_ += new_bytes - old_bytes;
  return resized;
}

}  // namespace shmdis::compat::scripting
