#include "redis-compat/scripting/stored_libraries.h"

#include "redis-compat/error.h"
#include "redis-compat/scripting/source.h"

namespace shmdis::compat::scripting {
namespace {

const SharedScripts& shared_scripts(const partition::Keyspace& keyspace) {
  return keyspace.transaction().at<ServerState>(keyspace.catalog().server).scripts;
}

}  // namespace

uint64_t put_library(SystemHash& libraries, const SharedScripts& shared, std::string_view name, std::string_view text) {
  const uint64_t stamp = ++shared.library_generation;
  libraries.set({name, std::string(bytes_of(stamp)).append(text)});
  libraries.adjust(shared.library_count, 1);
  libraries.adjust(shared.library_bytes, std::ssize(text));
  return stamp;
}

std::vector<std::string> library_texts(partition::Keyspace& keyspace) {
  std::vector<std::string> texts;
  SystemHash(keyspace, kLibraries).for_each([&](const partition::Element& library) {
    texts.emplace_back(library_text_in(library.value));
  });
  return texts;
}

void restore_library(partition::Keyspace& keyspace, std::string_view text) {
  const std::string name = parse_library(text).name;
  SystemHash libraries(keyspace, kLibraries);
  if (libraries.contains(name)) fail("ERR Library '{}' already exists", name);
  put_library(libraries, shared_scripts(keyspace), name, text);
  SystemHash(keyspace, kUnindexed).set({name});
}

void remove_all_libraries(partition::Keyspace& keyspace) {
  for (const std::string_view name : {kLibraries, kOwners, kUnindexed}) SystemHash(keyspace, name).clear();
  const SharedScripts& shared = shared_scripts(keyspace);
  for (const uint64_t* counter : {&shared.library_count, &shared.library_bytes, &shared.function_count}) {
    keyspace.transaction().set(*counter, 0);
  }
  ++shared.library_generation;
}

}  // namespace shmdis::compat::scripting
