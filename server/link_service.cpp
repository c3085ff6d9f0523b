#include "server/link_service.h"

#include "server/service_host.h"

namespace shmdis::server {

Service link_service(const Store& store, std::span<const shm::Descriptor> doorbells) {
  const auto run = [&store, doorbells](shm::Transaction& transaction) {
    ServiceHost process(doorbells);
    cluster::Link(transaction, store.catalog(), process).run();
  };
  return {"The link to the primary", 'S', compat::kLinkSlot, run,
          [&store] { return store.state().link.wanted.load(); }};
}

}  // namespace shmdis::server
