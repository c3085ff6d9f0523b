#include "client/python/native/attachment.h"

#include <unistd.h>

#include "client/python/native/codec.h"

namespace shmdis::python {

void raise_closed() { raise(defined_in_python("StoreError").get(), "this connection to the store has been closed"); }

Attachment::Attachment(const char* directory, const std::atomic<bool>& closed, std::chrono::milliseconds timeout)
    : closed_(closed), timeout_(timeout) {
  released_ = PyEval_SaveThread();
  handle_ = shmdis_open(directory);
  finish(handle_ == nullptr);
  shmdis_set_interrupt(
      handle_, [](void* self) -> int { return static_cast<Attachment*>(self)->should_stop(); }, this);
}

std::string_view Attachment::execute(std::string_view requests, bool may_be_long) {
  const char* replies = nullptr;
  size_t size = 0;
  if (may_be_long) released_ = PyEval_SaveThread();
  call(shmdis_execute, requests.data(), requests.size(), &replies, &size);
  return {replies, size};
}

bool Attachment::should_stop() {
  const auto now = std::chrono::steady_clock::now();
  if (!std::exchange(has_waited_, true)) waiting_since_ = now;
  has_timed_out_ = timeout_.count() != 0 && now - waiting_since_ >= timeout_;
  bool is_interrupted = false;
  if (gettid() == getpid()) {  // only the main thread runs signal handlers
    take_gil();
    is_interrupted = PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
  }
  if (released_ == nullptr) released_ = PyEval_SaveThread();
  return is_interrupted || has_timed_out_ || closed_;
}

void Attachment::take_gil() {
  if (released_ == nullptr) return;
  try {
    PyEval_RestoreThread(std::exchange(released_, nullptr));
  } catch (...) {
    // The interpreter is exiting, and ends a daemon thread by unwinding it. Our destructors would need the GIL.
    while (true) pause();
  }
}

void Attachment::finish(bool failed) {
  take_gil();
  const bool has_waited = std::exchange(has_waited_, false);
  const bool has_timed_out = std::exchange(has_timed_out_, false);
  if (PyErr_Occurred() != nullptr) throw Raised();  // by a signal handler
  if (!failed) return;
  if (has_waited && closed_) raise_closed();
  if (has_timed_out) raise(PyExc_TimeoutError, "Timeout waiting for the store");
  const Object text = error_text(shmdis_error());
  const Object error = defined_in_python("failure")(text.get());
  PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(error.get())), error.get());
  throw Raised();
}

}  // namespace shmdis::python
