#pragma once

#include <memory>
#include <unordered_map>

#include "redis-compat/scripting/library.h"
#include "redis-compat/scripting/run.h"

namespace shmdis::compat::scripting {

class SystemHash;

// The function libraries. Their text is in the system database, so every thread knows them and they outlive the server.
// Each thread compiles those that it calls. Everything here runs inside a transaction, and fails as a command does.
class LibraryStore {
 public:
  explicit LibraryStore(Engine& engine);

  // Returns the library's name.
  std::string load(std::string_view text, bool replace);
  // The same for several, which may take each other's functions.
  void load_all(std::span<const std::string> texts, bool replace);
  // False if there is none.
  bool remove(std::string_view name);
  void clear();
  // Finds the functions of libraries that came from a snapshot.
  void index_restored();

  using Visitor = FunctionRef<void(std::string_view name, std::string_view text, const Library& library)>;
  // In order of name.
  void for_each(FunctionRef<bool(std::string_view name)> wanted, Visitor visit);

  uint32_t flags_of(std::string_view function) { return find_function(function, false).function->flags; }
  // FCALL and FCALL_RO.
  void call(Call& call, RunBuffers& buffers);

 private:
  using Stamp = uint64_t;
  struct Callable {
    Stamp stamp;
    const Library::Function* function;
  };

  Interpreter& interpreter();
  void add_functions(std::string_view name, const Library& library);
  void forget_if_undone();
  // Forgets what may have changed. The store is locked.
  void catch_up(const SystemHash& libraries);
  Library& compiled(std::string_view record);
  const Callable& find_function(std::string_view name, bool may_commit);
  void spoil(Stamp stamp);

  Engine& engine_;
  const SharedScripts& shared_;
  std::optional<Interpreter> interpreter_;
  uint64_t generation_ = UINT64_MAX;
  std::map<Stamp, std::unique_ptr<Library>> compiled_;
  std::unordered_map<std::string, Callable> callables_;  // by name in lower case
};

}  // namespace shmdis::compat::scripting
