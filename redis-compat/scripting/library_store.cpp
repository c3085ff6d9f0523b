#include "redis-compat/scripting/library_store.h"

#include "redis-compat/server_state.h"

namespace shmdis::compat {

void remove_all_libraries(partition::Keyspace& keyspace) {
  if (partition::Item item = system_item(keyspace, "libraries")) item.remove();
}

}  // namespace shmdis::compat
