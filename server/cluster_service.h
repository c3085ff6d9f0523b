#pragma once

#include "server/service.h"
#include "server/store.h"

namespace shmdis::server {

// Fills in what cluster mode implies. Throws std::runtime_error if the settings cannot work.
void complete_cluster_settings(compat::Settings& settings);

// The process that deals with etcd and the other hosts.
Service cluster_service(const Store& store, std::span<const shm::Descriptor> doorbells);

}  // namespace shmdis::server
