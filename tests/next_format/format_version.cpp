// Makes a server that stands for a later release, whose store has another format.
#include "shm/segment.h"

namespace shmdis::shm {

const uint32_t kFormatVersion = 1000;

}  // namespace shmdis::shm
