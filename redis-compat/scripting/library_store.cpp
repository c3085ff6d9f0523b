#include "redis-compat/scripting/library_store.h"

#include "redis-compat/engine/engine.h"
#include "redis-compat/letter_case.h"
#include "redis-compat/scripting/source.h"
#include "redis-compat/scripting/stored_libraries.h"
#include "redis-compat/scripting/system_hash.h"

namespace shmdis::compat::scripting {

using partition::Element;

LibraryStore::LibraryStore(Engine& engine) : engine_(engine), shared_(engine.state().scripts) {}

Interpreter& LibraryStore::interpreter() {
  return interpreter_ ? *interpreter_ : interpreter_.emplace(engine_, Interpreter::Kind::functions);
}

void LibraryStore::add_functions(std::string_view name, const Library& library) {
  SystemHash owners(engine_.keyspace(), kOwners);
  for (const auto& [key, function] : library.functions()) {
    if (!owners.add({key, name})) fail("ERR Function {} already exists", function.name);
  }
  owners.adjust(shared_.function_count, std::ssize(library.functions()));
}

void LibraryStore::index_restored() {
  const SystemHash libraries(engine_.keyspace(), kLibraries);
  SystemHash unindexed(engine_.keyspace(), kUnindexed);
  if (unindexed.size() == 0) return;
  unindexed.for_each([&](const Element& library) {
    // One that this server cannot load must not hide the others. FUNCTION LIST says what is wrong with it.
    try {
      add_functions(library.name, compiled(libraries.find(library.name)->value));
    } catch (const CommandError& error) {
      engine_.host().warn(fmt::format("The function library {} does not load: {}", library.name, error.text));
    }
  });
  unindexed.clear();
}

std::string LibraryStore::load(std::string_view text, bool replace) {
  const LibrarySource source = parse_library(text);
  index_restored();
  if (replace) remove(source.name);
  SystemHash libraries(engine_.keyspace(), kLibraries);
  if (libraries.contains(source.name)) fail("ERR Library '{}' already exists", source.name);
  auto library = std::make_unique<Library>(interpreter(), source.code);
  library->start(true);

  add_functions(source.name, *library);
  forget_if_undone();
  const Stamp stamp = put_library(libraries, shared_, source.name, text);
  compiled_.emplace(stamp, std::move(library));
  catch_up(libraries);
  return source.name;
}

void LibraryStore::load_all(std::span<const std::string> texts, bool replace) {
  for (const std::string& text : texts) {
    const std::string name = parse_library(text).name;
    if (remove(name) && !replace) fail("ERR Library {} already exists", name);
  }
  for (const std::string& text : texts) load(text, false);
}

bool LibraryStore::remove(std::string_view name) {
  index_restored();
  SystemHash libraries(engine_.keyspace(), kLibraries);
  const auto library = libraries.find(name);
  if (!library) return false;
  libraries.adjust(shared_.library_count, -1);
  libraries.adjust(shared_.library_bytes, -std::ssize(library_text_in(library->value)));
  libraries.erase(name);

  SystemHash owners(engine_.keyspace(), kOwners);
  std::vector<std::string> functions;
  owners.for_each([&](const Element& function) {
    if (function.value == name) functions.emplace_back(function.name);
  });
  for (const std::string& function : functions) owners.erase(function);
  libraries.adjust(shared_.function_count, -std::ssize(functions));
  forget_if_undone();
  ++shared_.library_generation;
  return true;
}

void LibraryStore::clear() {
  forget_if_undone();
  remove_all_libraries(engine_.keyspace());
  catch_up(SystemHash(engine_.keyspace(), kLibraries));
}

// This thread alone can see its change before the commit, and must not go on believing in it after an abort.
void LibraryStore::forget_if_undone() {
  engine_.effects().on_undo([this] { generation_ = UINT64_MAX; });
}

void LibraryStore::catch_up(const SystemHash& libraries) {
  const uint64_t generation = shared_.library_generation;
  if (std::exchange(generation_, generation) == generation) return;
  callables_.clear();
  decltype(compiled_) kept;
  libraries.for_each(
      [&](const Element& library) { kept.insert(compiled_.extract(shmdis::load<Stamp>(library.value.data()))); });
  compiled_.swap(kept);
}

Library& LibraryStore::compiled(std::string_view record) {
  const auto stamp = shmdis::load<Stamp>(record.data());
  auto found = compiled_.find(stamp);
  if (found == compiled_.end()) {
    found =
        compiled_.emplace(stamp, std::make_unique<Library>(interpreter(), parse_library(library_text_in(record)).code))
            .first;
  }
  if (!found->second->is_started()) found->second->start(false);
  return *found->second;
}

void LibraryStore::for_each(FunctionRef<bool(std::string_view)> wanted, Visitor visit) {
  const SystemHash libraries(engine_.keyspace(), kLibraries);
  catch_up(libraries);
  std::set<std::string> names;
  libraries.for_each([&](const Element& library) {
    if (wanted(library.name)) names.emplace(library.name);
  });
  for (const std::string& name : names) {
    const std::string_view record = libraries.find(name)->value;
    visit(name, library_text_in(record), compiled(record));
  }
}

const LibraryStore::Callable& LibraryStore::find_function(std::string_view name, bool may_commit) {
  const std::string key = lower_case(name);
  if (generation_ == shared_.library_generation) {
    if (const auto found = callables_.find(key); found != callables_.end()) return found->second;
  }
  index_restored();
  const SystemHash libraries(engine_.keyspace(), kLibraries);
  const SystemHash owners(engine_.keyspace(), kOwners);
  const auto owner = owners.find(key);
  if (!owner) fail("ERR Function not found");
  catch_up(libraries);
  const std::string_view record = libraries.find(owner->value)->value;
  Library& library = compiled(record);
  const auto function = library.functions().find(key);
  if (function == library.functions().end()) fail("ERR Function not found");
  const Callable& callable = callables_[key] = {shmdis::load<Stamp>(record.data()), &function->second};
  if (may_commit) engine_.checkpoint();
  return callable;
}

void LibraryStore::spoil(Stamp stamp) {
  const auto found = compiled_.find(stamp);
  if (found == compiled_.end()) return;
  found->second->spoil();
  std::erase_if(callables_, [&](const auto& entry) { return entry.second.stamp == stamp; });
}

void LibraryStore::call(Call& call, RunBuffers& buffers) {
  const Callable& callable = find_function(call[1], call.caller == Call::Caller::client);
  const size_t key_count = key_count_of(call, "ERR Bad number of keys provided");
  const Program program{callable.function->name, callable.function->flags, callable.function->reference};
  Run run(call, *interpreter_, buffers, program, PeerScripts::kFunction);
  engine_.effects().on_undo([this, stamp = callable.stamp] { spoil(stamp); });
  run.perform(key_count);
}

}  // namespace shmdis::compat::scripting
