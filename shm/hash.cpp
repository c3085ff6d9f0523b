#include "shm/hash.h"

#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "shm/descriptor.h"

namespace shmdis::shm {

uint64_t hash_bytes(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

uint64_t random_seed() {
  uint64_t seed = 0;
  if (getentropy(&seed, sizeof seed) != 0) throw_errno("getentropy");
  return seed;
}

}  // namespace shmdis::shm
