#pragma once

#include <unordered_map>

#include "redis-compat/scripting/run.h"

namespace shmdis::compat::scripting {

class SystemHash;

inline constexpr std::string_view kNoSuchScript = "NOSCRIPT No matching script. Please use EVAL.";

// The scripts. Their text is in the system database, so every thread knows them and they outlive the server. Each
// thread compiles those that it runs, and can tell without a lock whether the store still has one. Everything here runs
// inside a transaction, and fails as a command does.
class ScriptStore {
 public:
  explicit ScriptStore(Engine& engine);

  // Keeps the script until the next `clear`.
  Digest load(const Call& call, std::string_view text);
  // The result lasts for the command. A digest may be in any letter case.
  std::optional<std::string_view> find_text(std::string_view digest);
  void clear();

  // EVAL and EVALSHA, and their read-only forms.
  void run_text(Call& call, RunBuffers& buffers);
  void run_digest(Call& call, RunBuffers& buffers);

 private:
  // A script's record is its place among SharedScripts::eval_slots, or kLoaded, and then its text.
  using Slot = int16_t;
  static constexpr Slot kLoaded = -1;
  static constexpr Slot kUnstored = -2;
  struct Script {
    Digest digest;
    std::string text;
    uint32_t flags;
    int reference;
    Slot slot;
  };
  struct DigestHash {
    size_t operator()(const Digest& digest) const noexcept { return shmdis::load<uint64_t>(digest.data()); }
  };

  // Forgets everything if the store has been flushed.
  void catch_up();
  [[nodiscard]] bool is_stored(const Script& script) const;
  Script& compiled(const Digest& digest, std::string_view text);
  void forget_unstored();
  Script& store(const Call& call, std::string_view text, bool loaded);
  Slot take_slot(SystemHash& scripts, const Digest& digest);
  void erase(SystemHash& scripts, const Digest& digest);
  void end_lookup(const Call& call);
  void run(Call& call, RunBuffers& buffers, const Script& script, size_t key_count);

  Engine& engine_;
  const SharedScripts& shared_;
  std::optional<Interpreter> interpreter_;
  uint64_t generation_ = UINT64_MAX;
  std::unordered_map<Digest, Script, DigestHash> by_digest_;
  std::unordered_map<std::string_view, Script*> by_text_;  // quicker than SHA-1
  size_t sweep_size_ = 0;
};

}  // namespace shmdis::compat::scripting
