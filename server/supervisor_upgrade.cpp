// The supervisor's part in `shmdis upgrade`. It keeps its pid and its sockets, and becomes the new program.
#include <fcntl.h>

#include <csignal>

#include "redis-compat/acl/users.h"
#include "server/log.h"
#include "server/supervisor.h"

namespace shmdis::server {
namespace {

compat::Settings current_settings(Store& store) {
  store.transaction().set_patience(std::chrono::seconds(1));
  partition::Keyspace keyspace(store.transaction(), store.catalog());
  compat::Settings settings;
  try {
    store.transaction().run([&] {
      settings = compat::load_settings(keyspace, store.state());
      settings.initial_users = compat::load_users(keyspace, compat::Users()).serialize();
    });
  } catch (const shm::Busy& busy) {
    throw std::runtime_error(
        fmt::format("process {} keeps one of the store's locks", store.segment().control().slots[busy.owner_slot].pid));
  }
  return settings;
}

}  // namespace

void Supervisor::upgrade() {
  UpgradeRequest request = accept_upgrade(upgrade_listener_);
  if (request.program.empty()) return;
  log_notice("Upgrading to {}", request.program);
  Handover handover;
  try {
    handover.settings = current_settings(store_);
    const bool keeps_store = rehearse_upgrade(request.program, handover.write());
    if (!keeps_store) store_.require_no_guests();
    dismiss_children();
    handover.settings = current_settings(store_);
    if (!keeps_store) save_for_upgrade();
    if (saver_.is_shutting_down()) throw std::runtime_error("the server is shutting down");

    handover.old_program.reset(open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
    swap_sockets(handover, request.requester);
    try {
      handover.exec(request.program);
    } catch (...) {
      swap_sockets(handover, request.requester);
      throw;
    }
  } catch (const std::runtime_error& error) {
    const std::string text = fmt::format("the server goes on as it was: {}", error.what());
    log_warning("The upgrade failed, and {}", text);
    answer_upgrade(request.requester, false, text);
  }
  if (!std::exchange(upgrading_, false)) return;
  store_.segment().seal(0);
  for (Child& child : children_) child.due_at = Clock::now();
}

void Supervisor::swap_sockets(Handover& handover, shm::Descriptor& requester) {
  std::swap(handover.listeners, listeners_);
  std::swap(handover.admin_listener, admin_listener_);
  std::swap(handover.clients, waiting_);
  std::swap(handover.requester, requester);
}

// Workers give their connections back and exit. New ones wait in the listeners' queues meanwhile.
void Supervisor::dismiss_children() {
  upgrading_ = true;
  saver_.supersede();
  if (saving_.pid != 0) kill(saving_.pid, SIGKILL);
  stop_children();
  take_back_connections();
  for (uint32_t index = 0; index < routes_.size(); ++index) {
    Route& route = routes_[index];
    while (auto unseen = route.channel.receive(Channel::End::worker)) waiting_.push_back(std::move(*unseen));
    route.connections_sent = shm::peek(store_.state().loads[index].received);
    shm::poke(store_.state().loads[index].open, 0);
  }
}

void Supervisor::take_back_connections() {
  for (const Route& route : routes_) {
    while (auto parcel = route.channel.receive(Channel::End::supervisor)) {
      if (parcel->socket) waiting_.push_back(std::move(*parcel));
    }
  }
}

void Supervisor::save_for_upgrade() {
  log_notice("The new program has another store format, so the keys will go through the snapshot");
  const uint64_t number = saver_.request();
  await_saves();
  if (store_.state().saving.succeeded < number)
    throw std::runtime_error("the snapshot could not be saved; see the log");
  if (!store_.seal()) throw std::runtime_error("an application attached to the store while it was being saved");
}

}  // namespace shmdis::server
