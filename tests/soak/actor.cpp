#include "tests/soak/actor.h"

#include <chrono>

namespace shmdis::test {

Actor::Actor(const Server& server, History& history, int index) : server(server), history(history), index(index) {
  if (is_attached()) {
    attached_.emplace(server.store());
  } else {
    socket_.emplace(server.port());
  }
}

std::vector<Reply> Actor::pipeline(const std::vector<Command>& commands) {
  std::vector<Reply> replies;
  if (is_attached()) {
    std::string requests;
    for (const Command& command : commands) requests += command.encode();
    replies = Client::parse(attached_->execute(requests));
  } else {
    replies = socket_->pipeline(commands);
  }
  for (size_t place = 0; place < commands.size(); ++place) {
    if (replies.at(place).is_closed()) throw ConnectionLost();
    insist(!replies[place].is_error(), "{}: {}", commands[place].describe(), replies[place].text);
  }
  return replies;
}

int64_t wall_clock_ms() { return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1); }

}  // namespace shmdis::test
