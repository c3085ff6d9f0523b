#pragma once

#include "shm/heap.h"

namespace shmdis::shm {

// A queue of messages, under the lock of the heap that holds them. All zeros is an empty mailbox.
class Mailbox {
 public:
  // Without the lock, a message that was committed is always seen, and one that was not may be.
  [[nodiscard]] bool empty() const { return peek(first_) == 0; }

  void post(const Arena& arena, std::string_view message) const;
  // Removes the oldest message, whose bytes stay readable until the command ends.
  [[nodiscard]] std::string_view take(const Arena& arena) const;
  void for_each_block(const Journal& journal, FunctionRef<void(Offset)> visit) const;

 private:
  struct Message {
    Offset next;
    uint64_t size;
  };

  Offset first_;
  Offset last_;
};

}  // namespace shmdis::shm
