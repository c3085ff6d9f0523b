#include "redis-compat/scripting/script_info.h"

#include "redis-compat/engine/engine.h"

namespace shmdis::compat::scripting {

void write_memory_fields(Info& info) {
  const Engine& engine = info.call.engine;
  uint64_t script_memory_bytes = 0;
  uint64_t function_memory_bytes = 0;
  for (const Peer* peer : all_peers(engine.transaction(), engine.state())) {
    if (!is_current(engine.transaction(), shm::peek(peer->identity))) continue;
    script_memory_bytes += shm::peek(peer->scripts.script_memory_bytes);
    function_memory_bytes += shm::peek(peer->scripts.function_memory_bytes);
  }
  const SharedScripts& shared = engine.state().scripts;
  info.size_field("used_memory_lua", script_memory_bytes);
  info.field("used_memory_vm_eval", script_memory_bytes);
  info.field("used_memory_scripts_eval", shm::peek(shared.script_bytes));
  info.field("number_of_cached_scripts", shm::peek(shared.script_count));
  info.field("number_of_functions", shm::peek(shared.function_count));
  info.field("number_of_libraries", shm::peek(shared.library_count));
  info.field("used_memory_vm_functions", function_memory_bytes);
  info.size_field("used_memory_vm_total", script_memory_bytes + function_memory_bytes);
  info.field("used_memory_functions", shm::peek(shared.library_bytes));
  info.size_field("used_memory_scripts", shm::peek(shared.script_bytes) + shm::peek(shared.library_bytes));
}

}  // namespace shmdis::compat::scripting
