#include "shm/invariant.h"

#include <cstdio>
#include <cstdlib>

namespace shmdis::shm {

void fail_invariant(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "shmdis: broken invariant at %s:%d: %s\n", file, line, condition);
  std::abort();
}

}  // namespace shmdis::shm
