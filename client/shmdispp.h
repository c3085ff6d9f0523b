// A C++17 wrapper of shmdis.h. Failures throw, and views last until the client's next call.
#pragma once

#include <chrono>
#include <initializer_list>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "shmdis.h"

namespace shmdispp {

class Error : public std::runtime_error {
 public:
  Error() : std::runtime_error(shmdis_error()) {}
};

struct Hit : shmdis_quota {
  bool allowed;
};

class Client {
 public:
  using Milliseconds = std::chrono::milliseconds;

  explicit Client(const std::string& dir) : handle_(shmdis_open(dir.c_str()), shmdis_close) {
    if (!handle_) throw Error();
  }

  [[nodiscard]] shmdis* handle() const { return handle_.get(); }

  // These two return RESP, error replies included.
  std::string_view execute(std::string_view requests) {
    Bytes reply;
    check(shmdis_execute(handle(), requests.data(), requests.size(), &reply.data, &reply.size));
    return {reply.data, reply.size};
  }
  std::string_view command(std::initializer_list<std::string_view> words) {
    std::vector<const char*> starts;
    std::vector<size_t> sizes;
    for (const std::string_view word : words) {
      starts.push_back(word.data());
      sizes.push_back(word.size());
    }
    Bytes reply;
    check(shmdis_command(handle(), words.size(), starts.data(), sizes.data(), &reply.data, &reply.size));
    return {reply.data, reply.size};
  }

  void select(const std::string& database) { check(shmdis_select(handle(), database.c_str())); }
  std::optional<std::string_view> get(std::string_view key) {
    Bytes value;
    if (!check(shmdis_get(handle(), key.data(), key.size(), &value.data, &value.size))) return std::nullopt;
    return std::string_view(value.data, value.size);
  }
  void set(std::string_view key, std::string_view value, Milliseconds ttl = {}) {
    check(shmdis_set(handle(), key.data(), key.size(), value.data(), value.size(), ttl.count()));
  }
  bool add(std::string_view key, std::string_view value, Milliseconds ttl = {}) {
    return check(shmdis_add(handle(), key.data(), key.size(), value.data(), value.size(), ttl.count()));
  }
  bool remove(std::string_view key) { return check(shmdis_delete(handle(), key.data(), key.size())); }
  int64_t incr(std::string_view key, int64_t increment = 1, int64_t initial = 0, Milliseconds ttl = {}) {
    int64_t sum = 0;
    check(shmdis_incr(handle(), key.data(), key.size(), increment, initial, ttl.count(), &sum));
    return sum;
  }
  Hit rate_hit(std::string_view key, const std::string& policy, int64_t cost = 1) {
    Hit hit{};
    hit.allowed = check(shmdis_rate_hit(handle(), key.data(), key.size(), policy.c_str(), cost, &hit));
    return hit;
  }
  // Returns the fencing token.
  std::optional<int64_t> lock(std::string_view key, Milliseconds ttl, Milliseconds wait = {}) {
    int64_t token = 0;
    if (!check(shmdis_lock(handle(), key.data(), key.size(), ttl.count(), wait.count(), &token))) return std::nullopt;
    return token;
  }
  bool renew(std::string_view key, int64_t token, Milliseconds ttl) {
    return check(shmdis_renew(handle(), key.data(), key.size(), token, ttl.count()));
  }
  bool unlock(std::string_view key, int64_t token) {
    return check(shmdis_unlock(handle(), key.data(), key.size(), token));
  }

 private:
  struct Bytes {
    const char* data = nullptr;
    size_t size = 0;
  };

  static bool check(int result) {
    if (result == SHMDIS_FAILED) throw Error();
    return result != 0;
  }

  std::unique_ptr<shmdis, void (*)(shmdis*)> handle_;
};

}  // namespace shmdispp
