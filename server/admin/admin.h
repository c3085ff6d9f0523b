// The HTTP admin endpoint. It has a process and a slot of its own, so no request can hold up a worker for longer than
// it takes to read or change a policy.
#pragma once

#include "partition/catalog.h"
#include "server/service.h"

namespace shmdis::server {

// page.html, which the build embeds.
std::string_view admin_page();

// It borrows all three. Throws if the token could not be sent in a header.
Service admin_service(const partition::Catalog& catalog, const shm::Descriptor& listener, std::string_view token);

}  // namespace shmdis::server
