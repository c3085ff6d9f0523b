// `shmdis upgrade` talks to the supervisor through a socket in the store's directory, since it may be from a release
// that cannot read the store. It sends a program's path, and gets one line back that starts with '+' or '-'.
#pragma once

#include <string>

#include "shm/descriptor.h"

namespace shmdis::server {

// The only argument of a program that is being asked whether it could take over.
inline constexpr std::string_view kRehearsalOption = "--rehearse-upgrade";

struct UpgradeRequest {
  shm::Descriptor requester;
  std::string program;  // empty if there was no request after all
};

// All of these throw std::runtime_error, except the two that only read or write a message.
shm::Descriptor listen_for_upgrades(const std::string& store_directory);
// Only from this user or root, since a request runs a program.
UpgradeRequest accept_upgrade(const shm::Descriptor& listener);
void answer_upgrade(const shm::Descriptor& requester, bool succeeded, std::string_view text);
// Returns the server's account of it.
std::string request_upgrade(const std::string& store_directory, const std::string& program);

// Runs the program to see whether it could take over. Returns whether it can use the store as it is.
bool rehearse_upgrade(const std::string& program, const shm::Descriptor& handover);
// That program's part.
void perform_rehearsal();

}  // namespace shmdis::server
