#pragma once

#include <atomic>
#include <chrono>
#include <string_view>

#include "client/c_interface.h"
#include "client/python/native/objects.h"

namespace shmdis::python {

// One handle of libshmdis, whose failures become Python's exceptions.
//
// A call keeps the GIL until it has to wait. Most take less time than releasing it would, and a thread that has
// released it may not get it back for milliseconds.
class Attachment {
 public:
  // `closed` belongs to the owner, who may set it from another thread to end a wait. A timeout of 0 is none.
  Attachment(const char* directory, const std::atomic<bool>& closed, std::chrono::milliseconds timeout = {});
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  ~Attachment() { shmdis_close(handle_); }

  template <class Function, class... Argument>
  int call(Function function, Argument... argument) {
    const int result = function(handle_, argument...);
    if (released_ != nullptr || result == SHMDIS_FAILED || has_waited_) [[unlikely]] {
      finish(result == SHMDIS_FAILED);
    }
    return result;
  }

  // The replies last until the next call. Other threads run during one that `may_be_long`.
  std::string_view execute(std::string_view requests, bool may_be_long);

 private:
  bool should_stop();
  void take_gil();
  void finish(bool failed);

  shmdis_handle* handle_ = nullptr;
  const std::atomic<bool>& closed_;
  const std::chrono::milliseconds timeout_;
  // These describe the call that is being made.
  PyThreadState* released_ = nullptr;
  bool has_waited_ = false;
  bool has_timed_out_ = false;
  std::chrono::steady_clock::time_point waiting_since_;
};

[[noreturn]] void raise_closed();

}  // namespace shmdis::python
