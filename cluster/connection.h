#pragma once

#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

struct redisContext;

namespace shmdis::cluster {

// The other end answered with an error, whose text this is.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Login {
  std::string user;      // empty for the default one
  std::string password;  // empty if none is needed
};

// A blocking connection to a host. Everything throws Refusal, or std::runtime_error if no answer comes in time.
class Connection {
 public:
  Connection(const std::string& host, int port, const Login& login, std::chrono::seconds timeout);

  // The reply, or the elements of one that is an array, as text.
  std::vector<std::string> call(const std::vector<std::string_view>& words);
  // False once it has failed, or the other end has closed it.
  [[nodiscard]] bool is_sound() const;
  [[nodiscard]] const std::string& address() const { return address_; }

 private:
  [[noreturn]] void give_up() const;

  std::string address_;
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

}  // namespace shmdis::cluster
