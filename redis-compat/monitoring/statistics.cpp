#include "redis-compat/monitoring/statistics.h"

#include <algorithm>
#include <cstring>

namespace shmdis::compat {

void Statistics::count_error(std::string_view text) const {
  count(error_replies);
  std::string_view code = text.substr(0, text.find(' '));
  const bool printable = std::all_of(code.begin(), code.end(), [](char byte) { return byte > ' ' && byte < 0x7f; });
  if (code.empty() || code.size() >= sizeof(OfError::code) || !printable) code = "ERR";
  for (const OfError& error : errors) {
    if (error.count == 0) *std::copy(code.begin(), code.end(), const_cast<char*>(error.code)) = '\0';
    if (error.code == code) return count(error.count);
  }
}

uint64_t Statistics::total_calls() const {
  uint64_t total = 0;
  for (const OfCommand& command : commands) total += shm::peek(command.calls);
  return total;
}

void Statistics::reset(uint64_t new_epoch) const {
  std::memset(const_cast<Statistics*>(this), 0, sizeof *this);
  shm::poke(epoch, new_epoch);
}

}  // namespace shmdis::compat
