#pragma once

#include "server/service.h"
#include "server/store.h"

namespace shmdis::server {

// The process that follows the primary, while the server is a replica.
Service link_service(const Store& store, std::span<const shm::Descriptor> doorbells);

}  // namespace shmdis::server
