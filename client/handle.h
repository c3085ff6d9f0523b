#pragma once

#include <memory>

#include "client/c_interface.h"
#include "client/guest.h"

namespace shmdis::client {

// What a `shmdis*` points to. It outlasts its guests: after a fork, or the loss of its client or store, the next call
// attaches afresh.
class Handle {
 public:
  explicit Handle(const char* directory);
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  // Runs one call of the C interface, from which no exception may escape.
  template <class Body>
  [[gnu::always_inline]] int call(uint64_t ticks, const Body& body) noexcept {
    try {
      if (guest_ == nullptr) [[unlikely]] {
        attach();
      }
      guest_->begin_call(ticks);
      return body(*guest_);
    } catch (...) {
      return fail();
    }
  }

  void set_interrupt(const Interrupt& interrupt) { interrupt_ = interrupt; }

 private:
  struct Process;

  void attach();
  void detach();
  void remember_choices();
  // With an exception in flight.
  int fail() noexcept;

  std::unique_ptr<Guest> guest_;
  std::unique_ptr<shm::Transaction> transaction_;
  std::shared_ptr<const shm::Segment> segment_;
  std::string directory_;
  Interrupt interrupt_;
  // What the last guest had chosen.
  std::string database_ = "0";
  bool resp3_ = false;
};

// With an exception in flight: keeps its description for shmdis_error.
void note_error() noexcept;
const char* last_error();
int fail_without_handle() noexcept;

template <class Body>
[[gnu::always_inline]] inline int call(shmdis_handle* handle, const Body& body) noexcept {
  return handle != nullptr ? reinterpret_cast<Handle*>(handle)->call(processor_ticks(), body) : fail_without_handle();
}

}  // namespace shmdis::client
