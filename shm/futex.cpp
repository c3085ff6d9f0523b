#include "shm/futex.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

namespace shmdis::shm {

void sleep_while_zero(const std::atomic<uint32_t>& word, std::chrono::microseconds longest) {
  const timespec timeout{longest.count() / 1'000'000, longest.count() % 1'000'000 * 1000};
  syscall(SYS_futex, &word, FUTEX_WAIT, 0, &timeout);
}

void wake_sleeper(const std::atomic<uint32_t>& word) { syscall(SYS_futex, &word, FUTEX_WAKE, 1); }

}  // namespace shmdis::shm
