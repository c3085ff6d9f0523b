#include "tests/support/bulk.h"

#include <algorithm>
#include <stdexcept>

namespace shmdis::test {
namespace {

// About 32 KB a command, which the smallest budget in the tests can take at once.
int batch_size(const std::string& value) { return static_cast<int>(1 + 32'000 / (value.size() + 64)); }

}  // namespace

Reply fill(Client& client, const std::string& prefix, int count, const std::string& value, int ttl_ms) {
  for (int first = 0; first < count; first += batch_size(value)) {
    const int keys = std::min(batch_size(value), count - first);
    Command command = {"MSETEX", keys};
    for (int i = first; i < first + keys; ++i) {
      command.words.push_back(prefix + std::to_string(i));
      command.words.push_back(value);
    }
    if (ttl_ms != 0) command.words.insert(command.words.end(), {"PX", std::to_string(ttl_ms)});
    if (Reply reply = client(command); reply != 1) return reply;
  }
  return {Reply::Type::status, false, "OK"};
}

int count_holding(Client& client, const std::string& prefix, int count, const std::string& value) {
  int holding = 0;
  for (int i = 0; i < count;) {
    Command command = "MGET";
    for (const int end = std::min(i + batch_size(value), count); i < end; ++i) {
      command.words.push_back(prefix + std::to_string(i));
    }
    for (const Reply& found : client(command).elements) holding += !found.nil && found.text == value ? 1 : 0;
  }
  return holding;
}

int fill_until_full(Client& client, const std::string& prefix, const std::string& value) {
  constexpr std::size_t kGiveUpBytes = 256 << 20;
  for (int stored = 0; stored * value.size() < kGiveUpBytes; ++stored) {
    const Reply reply = client({"SET", prefix + std::to_string(stored), value});
    if (reply.is_error("OOM ")) return stored;
    if (reply != "OK") throw std::runtime_error("SET gave " + reply.describe());
  }
  throw std::runtime_error("the server never ran out of memory");
}

}  // namespace shmdis::test
