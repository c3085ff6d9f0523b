#pragma once

namespace shmdis::shm {

[[noreturn]] void fail_invariant(const char* condition, const char* file, int line);

}  // namespace shmdis::shm

// Stops the process if the condition is false. Its transaction is then rolled back like that of any dead process.
#define SHMDIS_REQUIRE(condition) \
  (__builtin_expect(!!(condition), 1) ? void() : ::shmdis::shm::fail_invariant(#condition, __FILE__, __LINE__))
