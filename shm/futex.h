// Sleeping on a word of the store. Unlike std::atomic::wait, these work between processes.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace shmdis::shm {

// Returns at once if the word is not zero, and early on a signal.
void sleep_while_zero(const std::atomic<uint32_t>& word, std::chrono::microseconds longest);
void wake_sleeper(const std::atomic<uint32_t>& word);

}  // namespace shmdis::shm
