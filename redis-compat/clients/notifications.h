#pragma once

#include "partition/item.h"
#include "redis-compat/event_classes.h"
#include "redis-compat/table/command.h"

namespace shmdis::compat {

class Engine;

// Publishes a keyspace event on each family of channels that notify-keyspace-events asks for.
void notify(Engine& engine, const partition::Item& item, uint32_t event_class, std::string_view event,
            Words subkeys = {});

}  // namespace shmdis::compat
