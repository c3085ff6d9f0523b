#include "server/handover.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include "redis-compat/acl/users.h"
#include "redis-compat/config/text_file.h"
#include "resp/words.h"
#include "shm/mapped_file.h"

namespace shmdis::server {
namespace {

using shm::Descriptor;

constexpr const char* kVariable = "SHMDIS_HANDOVER";

void keep_open(const Descriptor& file, bool kept) { fcntl(file.get(), F_SETFD, kept ? 0 : FD_CLOEXEC); }

}  // namespace

Descriptor Handover::write() const {
  std::string text;
  const auto add = [&](std::string_view kind, int descriptor, bool is_unix, std::string_view body) {
    text += fmt::format("{} {} {:d} {}\n", kind, descriptor, is_unix, resp::quote_word(body));
  };
  add("settings", -1, false, settings.serialize());
  add("users", -1, false, settings.initial_users);
  add("requester", requester.get(), true, "");
  add("old-program", old_program.get(), false, failure);
  for (const Listener& listener : listeners) add("listener", listener.socket.get(), listener.is_unix, listener.address);
  if (admin_listener) add("admin-listener", admin_listener->socket.get(), false, admin_listener->address);
  for (const Channel::Parcel& client : clients) add("client", client.socket.get(), client.arrival.is_unix, client.past);
  Descriptor file(memfd_create("shmdis-handover", MFD_CLOEXEC));
  if (!file || !compat::write_all(file.get(), text)) shm::throw_errno("cannot write the handover");
  return file;
}

Handover Handover::read(const Descriptor& file) {
  Handover handover;
  const shm::MappedFile mapped(file);
  for (std::string_view text = mapped.bytes(); !text.empty();) {
    const std::vector<std::string> words = resp::split_words(compat::take_line(text)).value();
    const std::string& kind = words.at(0);
    Descriptor descriptor(std::stoi(words.at(1)));
    const bool is_unix = words.at(2) == "1";
    const std::string& body = words.at(3);
    if (kind == "settings") {
      handover.settings = compat::Settings::parse(body);
    } else if (kind == "users") {
      handover.settings.initial_users = compat::Users::parse(body, compat::Users()).serialize();
    } else if (kind == "requester") {
      handover.requester = std::move(descriptor);
    } else if (kind == "old-program") {
      handover.old_program = std::move(descriptor);
      handover.failure = body;
    } else if (kind == "listener") {
      handover.listeners.push_back({std::move(descriptor), is_unix, body});
    } else if (kind == "admin-listener") {
      handover.admin_listener = {std::move(descriptor), is_unix, body};
    } else if (kind == "client") {
      handover.clients.push_back({std::move(descriptor), {0, is_unix}, body});
    }
  }
  return handover;
}

void Handover::keep_open_across_exec(bool kept) const {
  keep_open(requester, kept);
  keep_open(old_program, kept);
  for (const Listener& listener : listeners) keep_open(listener.socket, kept);
  if (admin_listener) keep_open(admin_listener->socket, kept);
  for (const Channel::Parcel& client : clients) keep_open(client.socket, kept);
}

void Handover::exec(const std::string& program) const {
  std::string line = compat::read_text_file("/proc/self/cmdline", "cannot read the server's arguments");
  std::vector<char*> arguments;
  for (size_t start = 0; start < line.size(); start = line.find('\0', start) + 1) arguments.push_back(&line[start]);
  arguments.push_back(nullptr);

  const Descriptor file = write();
  keep_open(file, true);
  keep_open_across_exec(true);
  setenv(kVariable, std::to_string(file.get()).c_str(), 1);
  execv(program.c_str(), arguments.data());
  const int error = errno;
  unsetenv(kVariable);
  keep_open_across_exec(false);
  errno = error;
  shm::throw_errno("cannot run " + program);
}

std::optional<Handover> Handover::inherit() {
  const char* number = getenv(kVariable);
  if (number == nullptr) return std::nullopt;
  Handover handover = read(Descriptor(std::stoi(number)));
  handover.keep_open_across_exec(false);
  unsetenv(kVariable);
  return handover;
}

}  // namespace shmdis::server
