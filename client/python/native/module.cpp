#include <initializer_list>

#include "client/python/native/objects.h"

PyMODINIT_FUNC PyInit__native() {  // NOLINT(readability-identifier-naming): CPython looks for this name
  using namespace shmdis::python;
  static PyModuleDef definition{.m_base = PyModuleDef_HEAD_INIT, .m_name = "shmdis._native", .m_size = -1};
  try {
    Object module(PyModule_Create(&definition));
    for (const auto define : {define_store, define_channel}) {
      if (PyModule_AddType(module.get(), reinterpret_cast<PyTypeObject*>(Object(define()).get())) != 0) return nullptr;
    }
    return module.release();
  } catch (const Raised&) {
    return nullptr;
  }
}
