#pragma once

#include <array>
#include <cmath>

#include "client/python/native/objects.h"

namespace shmdis::python {

// Matches arguments to parameters, of which the first `required` have no default. One that is left out is null.
template <size_t kCount>
std::array<PyObject*, kCount> bind(const Arguments& given, size_t required, const char* const (&names)[kCount]) {
  const auto refuse = [](const char* format, auto detail) {
    PyErr_Format(PyExc_TypeError, format, detail);
    throw Raised();
  };
  if (std::cmp_greater(given.count, kCount)) refuse("expected at most %zu arguments", kCount);
  std::array<PyObject*, kCount> bound{};
  for (Py_ssize_t index = 0; index < given.count; ++index) bound[index] = given.values[index];
  const Py_ssize_t keyword_count = given.keywords != nullptr ? PyTuple_Size(given.keywords) : 0;
  for (Py_ssize_t index = 0; index < keyword_count; ++index) {
    PyObject* keyword = PyTuple_GetItem(given.keywords, index);
    size_t place = kCount;
    while (place > 0 && PyUnicode_CompareWithASCIIString(keyword, names[place - 1]) != 0) --place;
    if (place == 0) refuse("got an unexpected keyword argument '%U'", keyword);
    if (bound[place - 1] != nullptr) refuse("got multiple values for argument '%U'", keyword);
    bound[place - 1] = given.values[given.count + index];
  }
  for (size_t place = 0; place < required; ++place) {
    if (bound[place] == nullptr) refuse("missing required argument '%s'", names[place]);
  }
  return bound;
}

inline bool is_true(PyObject* argument) {
  const int truth = argument != nullptr ? PyObject_IsTrue(argument) : 0;
  if (truth < 0) throw Raised();
  return truth != 0;
}

inline int64_t to_integer(PyObject* argument, int64_t missing = 0) {
  if (argument == nullptr) return missing;
  const int64_t value = PyLong_AsLongLong(argument);
  if (value == -1 && PyErr_Occurred() != nullptr) throw Raised();
  return value;
}

// From seconds or a timedelta. Only zero rounds to zero.
inline int64_t to_milliseconds(PyObject* duration) {
  constexpr double kMostSeconds = 1e15;
  const bool is_timedelta =
      !PyLong_Check(duration) && !PyFloat_Check(duration) && PyObject_HasAttrString(duration, "total_seconds") != 0;
  const double seconds =
      PyFloat_AsDouble(is_timedelta ? Object(PyObject_CallMethod(duration, "total_seconds", nullptr)).get() : duration);
  if (seconds == -1 && PyErr_Occurred() != nullptr) throw Raised();
  if (!(seconds >= 0 && seconds <= kMostSeconds)) raise(PyExc_ValueError, "a duration must be from 0 to 1e15 seconds");
  return seconds > 0 && seconds < 0.001 ? 1 : std::llround(seconds * 1000);
}

// libshmdis takes 0 for no expiry, which a TTL that was computed to be 0 must not mean.
inline int64_t to_ttl_ms(PyObject* ttl) {
  if (ttl == nullptr || ttl == Py_None) return 0;
  const int64_t ttl_ms = to_milliseconds(ttl);
  if (ttl_ms == 0) raise(PyExc_ValueError, "ttl must be positive, or None for no expiry");
  return ttl_ms;
}

}  // namespace shmdis::python
