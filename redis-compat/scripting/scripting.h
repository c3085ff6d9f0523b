#pragma once

#include "redis-compat/scripting/library_store.h"
#include "redis-compat/scripting/script_store.h"

namespace shmdis::compat::scripting {

// One thread's scripting. An interpreter is made only when there is code for it.
struct Scripting {
  explicit Scripting(Engine& engine) : scripts(engine), libraries(engine) {}

  ScriptStore scripts;
  LibraryStore libraries;
  RunBuffers buffers;
};

}  // namespace shmdis::compat::scripting
