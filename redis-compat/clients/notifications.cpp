#include "redis-compat/clients/notifications.h"

#include "redis-compat/clients/subscriptions.h"
#include "redis-compat/engine/engine.h"

namespace shmdis::compat {

void notify(Engine& engine, const partition::Item& item, uint32_t event_class, std::string_view event, Words subkeys) {
  const uint32_t wanted = engine.settings().notify_keyspace_events;
  if ((wanted & event_class) == 0 || !anyone_subscribes(engine)) return;
  const std::string_view key = item.key().name;
  const auto send = [&](uint32_t family, std::string_view family_name, std::string_view suffix,
                        std::string_view message) {
    if ((wanted & family) == 0) return;
    publish(engine, Topic::channel, fmt::format("__{}@{}__:{}", family_name, item.database().index, suffix), message);
  };
  send(kChannelKeyspace, "keyspace", key, event);
  send(kChannelKeyevent, "keyevent", event, key);

  constexpr uint32_t kSubkeyFamilies =
      kChannelSubkeyspace | kChannelSubkeyevent | kChannelSubkeyspaceItem | kChannelSubkeyspaceEvent;
  if (subkeys.empty() || (wanted & kSubkeyFamilies) == 0) return;
  std::string list;
  for (const std::string_view subkey : subkeys)
    list += fmt::format("{}{}:{}", list.empty() ? "" : ",", subkey.size(), subkey);
  send(kChannelSubkeyspace, "subkeyspace", key, fmt::format("{}|{}", event, list));
  send(kChannelSubkeyevent, "subkeyevent", event, fmt::format("{}:{}|{}", key.size(), key, list));
  // A line feed parts the key from the subkey here, so a key that has one gets no such event.
  if (key.find('\n') == std::string_view::npos) {
    for (const std::string_view subkey : subkeys) {
      send(kChannelSubkeyspaceItem, "subkeyspaceitem", fmt::format("{}\n{}", key, subkey), event);
    }
  }
  send(kChannelSubkeyspaceEvent, "subkeyspaceevent", fmt::format("{}|{}", event, key), list);
}

}  // namespace shmdis::compat
