// How a call with typed arguments and results reaches the command table.
#pragma once

#include "client/guest.h"

namespace shmdis::client {

inline const compat::Command* command_named(std::string_view name) {
  return compat::CommandTable::instance().find(name);
}

// A command with another handler. It is admitted, counted and shown to monitors as the original is.
inline compat::Command like(std::string_view name, void (*handler)(compat::Call&)) {
  compat::Command command = *command_named(name);
  command.handler = handler;
  return command;
}

// Runs another command's handler as part of this one, and drops its reply.
inline void run_quietly(const compat::Call& call, const compat::Command& command, compat::Words words) {
  const size_t reply_size = call.reply.buffer().size();
  compat::Call part{call.engine, call.keyspace, call.session, call.database, call.reply,
                    command,     words,         nullptr,      call.caller,   call.notified_classes};
  command.handler(part);
  call.reply.buffer().truncate(reply_size);
}

// Reads one command's reply, whose shape the caller knows.
class Replies {
 public:
  // Throws Failure if it is an error.
  explicit Replies(std::string_view text) : rest_(text) {
    if (text.starts_with('-')) throw_error(text);
  }
  [[noreturn]] static void throw_error(std::string_view reply) {
    throw Failure(std::string(reply.substr(1, reply.size() - 3)));
  }

  [[nodiscard]] bool is_null() const { return rest_[0] == '_' || (rest_[0] != ':' && rest_[1] == '-'); }
  // An integer, or the size of the string or array that follows.
  int64_t number() {
    int64_t value = 0;
    const char* end = std::from_chars(rest_.begin() + 1, rest_.end(), value).ptr;
    rest_ = {end + 2, rest_.end()};
    return value;
  }
  std::string_view bulk() {
    const auto size = static_cast<size_t>(number());
    const std::string_view bytes(rest_.data(), size);
    rest_.remove_prefix(size + 2);
    return bytes;
  }

 private:
  std::string_view rest_;
};

// The command needs no server, and takes this number of words.
template <class... Word>
[[gnu::always_inline]] inline Replies ask(Guest& guest, const compat::Command* command, const Word&... word) {
  guest.require_no_multi();
  const std::array<std::string_view, 1 + sizeof...(word)> words{command->name, word...};
  guest.run(command, words);
  return Replies(guest.reply.buffer().view());
}

}  // namespace shmdis::client
