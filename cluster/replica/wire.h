#pragma once

#include <functional>
#include <initializer_list>
#include <string>

#include "resp/writer.h"
#include "shm/descriptor.h"

namespace shmdis::cluster {

// A connection to a primary, used one step at a time. Everything throws std::runtime_error if it is lost.
class Wire {
 public:
  // `check` is called after each read, and every 100 ms or so while waiting. It may throw.
  Wire(shm::Descriptor socket, std::function<void(Wire&)> check);

  [[nodiscard]] resp::Buffer& input() { return input_; }
  [[nodiscard]] int64_t heard_ms() const { return heard_ms_; }
  // For after a time of not listening.
  void forgive_silence();

  // Adds at least a byte to the input.
  void receive();
  // Takes a line from the input, passing over the empty ones with which a primary shows that it lives.
  std::string take_line();
  void send(std::initializer_list<std::string_view> words);
  std::string ask(std::initializer_list<std::string_view> words);
  // The replica's own sign of life. Any thread may call it.
  void send_empty_line() const;

 private:
  // Sends what the socket will take. The rest goes while waiting for input.
  void flush();

  shm::Descriptor socket_;
  std::function<void(Wire&)> check_;
  resp::Buffer input_;
  resp::Writer output_;
  int64_t heard_ms_ = 0;
};

}  // namespace shmdis::cluster
