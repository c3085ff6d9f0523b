#pragma once

#include <fmt/core.h>

#include <optional>
#include <random>
#include <stdexcept>

#include "tests/client/attached.h"
#include "tests/soak/history.h"
#include "tests/support/random.h"

namespace shmdis::test {

struct ConnectionLost {};

// One client of the soak test, for the life of one connection or attachment.
class Actor {
 public:
  Actor(const Server& server, History& history, int index);

  // These throw ConnectionLost, and std::runtime_error for an error reply.
  std::vector<Reply> pipeline(const std::vector<Command>& commands);
  Reply operator()(const Command& command) { return pipeline({command}).at(0); }

  bool is_attached() const { return index >= kSocketActors; }
  History::OfActor& own() const { return history.actors[index]; }
  std::string key(std::string_view name) const { return fmt::format("actor:{}:{}", index, name); }

  const Server& server;
  History& history;
  const int index;
  Random random{std::random_device{}()};
  std::optional<Client> subscriber;
  int64_t last_message = 0;

 private:
  std::optional<Client> socket_;
  std::optional<Attached> attached_;
};

template <class... Values>
void insist(bool holds, fmt::format_string<Values...> complaint, Values&&... values) {
  if (!holds) throw std::runtime_error(fmt::format(complaint, std::forward<Values>(values)...));
}

// By the clock that the server reads.
int64_t wall_clock_ms();

}  // namespace shmdis::test
