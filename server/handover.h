// What a supervisor passes to the program that replaces it. Every release must read what any other writes, so it is
// lines of quoted words, each starting with its kind, and a kind that is unknown is passed over.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/channel.h"
#include "server/listeners.h"

namespace shmdis::server {

struct Handover {
  compat::Settings settings;  // as they are now, with the users as `initial_users`
  std::vector<Listener> listeners;
  std::optional<Listener> admin_listener;
  std::vector<Channel::Parcel> clients;
  shm::Descriptor requester;    // `shmdis upgrade`, which waits for the outcome
  shm::Descriptor old_program;  // to go back to
  std::string failure;          // why the new program could not start, if this is the way back

  // A file with no name. It gives the descriptors by number.
  [[nodiscard]] shm::Descriptor write() const;
  // Takes the descriptors over. Throws std::runtime_error if this release cannot keep the settings or the users.
  static Handover read(const shm::Descriptor& file);

  // Replaces this process's program, which keeps its arguments and finds the rest with `inherit`. Throws if it cannot.
  [[noreturn]] void exec(const std::string& program) const;
  static std::optional<Handover> inherit();

 private:
  void keep_open_across_exec(bool kept) const;
};

}  // namespace shmdis::server
