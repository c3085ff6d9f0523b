// In a file of its own, so that tests can link a server with another.
#include "shm/segment.h"

namespace shmdis::shm {

const uint32_t kFormatVersion = 1;

}  // namespace shmdis::shm
