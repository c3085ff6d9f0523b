#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "redis-compat/config/settings.h"

namespace httplib {
class Client;
}

namespace shmdis::cluster {

// One thread's client of etcd's v3 JSON API. A call tries each address, starting with the last that answered, and
// throws std::runtime_error if none does. A write that throws may still be made, even later.
class Etcd {
 public:
  struct Entry {
    std::string value;
    int64_t revision;  // of its last change
  };

  explicit Etcd(const compat::Settings& settings);
  Etcd(const Etcd&) = delete;
  Etcd& operator=(const Etcd&) = delete;
  ~Etcd();

  std::optional<Entry> get(const std::string& key);
  // False if the key's revision is another. That of a missing key is 0.
  bool replace(const std::string& key, int64_t revision, const std::string& value);
  // Returns once the key has changed since the last `get`, or after some seconds.
  void await_change(const std::string& key);

  // Makes a key that lasts as long as the lease that is returned.
  int64_t put_leased(const std::string& key, const std::string& value, int64_t ttl_seconds);
  // False if the lease has run out.
  bool renew(int64_t lease);

 private:
  class Reply;

  Reply post(const std::string& path, const std::string& body);
  Reply post_once(const std::string& path, const std::string& body);

  std::vector<std::string> urls_;
  std::vector<std::unique_ptr<httplib::Client>> clients_;
  size_t current_ = 0;
  int64_t read_revision_ = 0;
  std::string user_;
  std::string password_;
  std::string token_;
};

}  // namespace shmdis::cluster
