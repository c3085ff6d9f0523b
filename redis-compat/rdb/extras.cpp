#include "redis-compat/rdb/extras.h"

#include "redis-compat/rdb/dictionaries.h"
#include "redis-compat/rdb/policies.h"
#include "redis-compat/scripting/stored_libraries.h"

namespace shmdis::rdb {

std::span<const Extra> all_extras() {
  static constexpr Extra kExtras[] = {
      {"shmdis-dictionaries", save_dictionaries, load_dictionaries},
      {"shmdis-rate-policies", save_rate_policies, load_rate_policies},
  };
  return kExtras;
}

void write_aux(Writer& writer, std::string_view name, std::string_view value) {
  writer.tag(Tag::aux);
  writer.string(name);
  writer.string(value);
}

void write_server_records(partition::Keyspace& keyspace, Writer& writer) {
  for (const std::string& text : compat::scripting::library_texts(keyspace)) {
    writer.tag(Tag::function);
    writer.string(text);
  }
  for (const Extra& extra : all_extras()) {
    Writer value(false);
    extra.save(keyspace, value);
    if (!value.buffer().empty()) write_aux(writer, extra.name, value.buffer().view());
  }
}

}  // namespace shmdis::rdb
