#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/reply.h"

namespace shmdis::test {

// A command's words, from a line to split at spaces, "SET k v", or from strings and integers, {"SET", key, 7}.
// NOLINTBEGIN(google-explicit-constructor): the conversions are what keep calls short.
struct Command {
  struct Word {
    Word(const char* word) : text(word) {}
    Word(std::string word) : text(std::move(word)) {}
    Word(std::integral auto number) : text(std::to_string(number)) {}
    std::string text;
  };

  Command() = default;
  Command(const char* line);
  Command(const std::string& line) : Command(line.c_str()) {}
  Command(std::initializer_list<Word> list);

  std::string encode() const;
  std::string describe() const;

  std::vector<std::string> words;
};
// NOLINTEND(google-explicit-constructor)

// A blocking connection that reads both RESP2 and RESP3. Losing the connection, or failing to make it, is an outcome
// that tests look for: every read then gives a `closed` reply. Malformed replies and 60 s of silence throw.
class Client {
 public:
  explicit Client(int loopback_port);
  explicit Client(const std::string& unix_socket_path);
  Client(Client&& other) noexcept;
  Client& operator=(Client&& other) noexcept;
  ~Client();

  Reply operator()(const Command& command);
  // Writes all the commands before it reads any reply.
  std::vector<Reply> pipeline(const std::vector<Command>& commands);

  void send(const Command& command) const { send_raw(command.encode()); }
  void send_raw(std::string_view bytes) const;
  Reply read();
  // The replies in bytes that came from elsewhere. Throws if the last is unfinished.
  static std::vector<Reply> parse(std::string_view bytes);

  // One `name:value` line of INFO, and one `name=value` field of CLIENT INFO. They throw if it is missing.
  std::string info(std::string_view name);
  std::int64_t info_number(std::string_view name) { return std::stoll(info(name)); }
  std::string client_info(std::string_view name);

 private:
  Client() = default;
  void connect(const void* address, unsigned address_bytes);
  bool receive();
  bool read_into(Reply& reply);

  int socket_ = -1;
  std::string input_;
  std::size_t position_ = 0;  // Of the first unread byte in `input_`.
};

}  // namespace shmdis::test
