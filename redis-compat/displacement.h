#pragma once

#include "redis-compat/call.h"

namespace shmdis::compat {

// RENAME, COPY and RESTORE remove a key that is in their way, so that its successor is announced as new, and say so
// last.
class Displacement {
 public:
  explicit Displacement(Item& target) : displaced_(target), type_(target ? target.type() : Type::string) {
    target.remove();
  }

  // Whether there was such a key.
  explicit operator bool() const { return displaced_; }

  void notify(const Call& call, const Item& target) const {
    if (!displaced_) return;
    call.notify(target, kEventOverwritten, "overwritten");
    if (target.type() != type_) call.notify(target, kEventTypeChanged, "type_changed");
  }

 private:
  bool displaced_;
  Type type_;
};

}  // namespace shmdis::compat
