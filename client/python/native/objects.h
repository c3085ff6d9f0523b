// CPython's objects and errors, in C++ terms. Only the stable ABI is used, so one wheel serves every later version.
#pragma once

#define Py_LIMITED_API 0x030A0000  // NOLINT(readability-identifier-naming)
#include <Python.h>

#include <new>
#include <utility>

namespace shmdis::python {

// Thrown once a Python exception has been set.
struct Raised {};

[[noreturn]] inline void raise(PyObject* type, const char* message) {
  PyErr_SetString(type, message);
  throw Raised();
}

// An owned reference.
class Object {
 public:
  Object() = default;
  // Takes the result of a call that returns a new reference, or null with an exception set.
  explicit Object(PyObject* result) : object_(result) {
    if (result == nullptr) throw Raised();
  }
  Object(Object&& other) noexcept : object_(other.release()) {}
  Object& operator=(Object&& other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Object() { Py_XDECREF(object_); }

  static Object share(PyObject* borrowed) { return Object(Py_NewRef(borrowed)); }
  static Object none() { return share(Py_None); }
  static Object boolean(bool value) { return share(value ? Py_True : Py_False); }

  [[nodiscard]] PyObject* get() const { return object_; }
  [[nodiscard]] PyObject* release() { return std::exchange(object_, nullptr); }
  Object operator()(PyObject* argument) const {
    return Object(PyObject_CallFunctionObjArgs(object_, argument, nullptr));
  }

 private:
  PyObject* object_ = nullptr;
};

template <class Visit>
void for_each(PyObject* iterable, const Visit& visit) {
  const Object iterator(PyObject_GetIter(iterable));
  while (PyObject* item = PyIter_Next(iterator.get())) visit(Object(item).get());
  if (PyErr_Occurred() != nullptr) throw Raised();
}

// A class or function of shmdis/_values.py.
inline Object defined_in_python(const char* name) {
  return Object(PyObject_GetAttrString(Object(PyImport_ImportModule("shmdis._values")).get(), name));
}

struct Arguments {
  PyObject* const* values;  // those given by position, then one for each keyword
  Py_ssize_t count;
  PyObject* keywords;
};

// Makes a Python class of T, whose constructor takes the tuple of arguments.
template <class T>
class Class {
 public:
  template <Object (T::*member)(const Arguments&)>
  static PyMethodDef method(const char* name, const char* doc) {
    PyObject* (*function)(PyObject*, PyObject* const*, Py_ssize_t, PyObject*) =
        [](PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* keywords) {
          return guarded([&] { return (body_of(self)->*member)({values, count, keywords}); });
        };
    return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(function)), METH_FASTCALL | METH_KEYWORDS, doc};
  }

  // `methods` ends with an empty entry, and is never destroyed.
  static PyObject* define(const char* name, PyMethodDef* methods) {
    PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(create)},
                           {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                           {Py_tp_methods, methods},
                           {}};
    PyType_Spec spec{name, sizeof(Instance), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    return PyType_FromSpec(&spec);
  }

 private:
  struct Instance {
    PyObject head;
    T* body;
  };

  static T*& body_of(PyObject* self) { return reinterpret_cast<Instance*>(self)->body; }

  template <class Body>
  static PyObject* guarded(const Body& body) {
    try {
      return body().release();
    } catch (const Raised&) {
      return nullptr;
    } catch (const std::bad_alloc&) {
      return PyErr_NoMemory();
    }
  }

  static PyObject* create(PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) {
    return guarded([&] {
      Object self(PyType_GenericAlloc(type, 0));
      body_of(self.get()) = new T(arguments);
      return self;
    });
  }

  static void destroy(PyObject* self) {
    PyTypeObject* type = Py_TYPE(self);
    delete body_of(self);
    reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
  }
};

PyObject* define_store();
PyObject* define_channel();

}  // namespace shmdis::python
