#include "redis-compat/scripting/script_store.h"

#include <algorithm>

#include "redis-compat/engine/engine.h"
#include "redis-compat/scripting/digest.h"
#include "redis-compat/scripting/source.h"
#include "redis-compat/scripting/system_hash.h"

namespace shmdis::compat::scripting {
namespace {

// A digest to its script's record. Its lock also guards the slots and the counts of scripts.
constexpr std::string_view kScripts = "scripts";

std::optional<Digest> parse_digest(std::string_view word) {
  Digest digest;
  if (word.size() != digest.size()) return std::nullopt;
  for (size_t index = 0; index < digest.size(); index += sizeof(uint64_t)) {
    const auto bytes = load<uint64_t>(&word[index]);
    store(&digest[index], bytes | (bytes & 0x4040404040404040) >> 1);  // in lower case
  }
  return digest;
}

std::string_view text_in(std::string_view record) { return record.substr(sizeof(int16_t)); }

}  // namespace

ScriptStore::ScriptStore(Engine& engine) : engine_(engine), shared_(engine.state().scripts) {}

void ScriptStore::catch_up() {
  const uint64_t generation = shared_.flush_generation;
  if (std::exchange(generation_, generation) == generation || by_digest_.empty()) [[likely]] {
    return;
  }
  const Interpreter::Scope scope(*interpreter_);
  for (const auto& [digest, script] : by_digest_) luaL_unref(interpreter_->lua(), LUA_REGISTRYINDEX, script.reference);
  by_text_.clear();
  by_digest_.clear();
  sweep_size_ = 0;
  interpreter_->collect_garbage();
}

// A slot is read without its lock. One that is being changed does not match, and the caller then takes the lock.
bool ScriptStore::is_stored(const Script& script) const {
  return script.slot == kLoaded ||
         (script.slot != kUnstored && shared_.eval_slots[script.slot].digest == script.digest);
}

void ScriptStore::forget_unstored() {
  std::erase_if(by_digest_, [&](const auto& entry) {
    if (is_stored(entry.second)) return false;
    luaL_unref(interpreter_->lua(), LUA_REGISTRYINDEX, entry.second.reference);
    by_text_.erase(entry.second.text);
    return true;
  });
  sweep_size_ = by_digest_.size() + by_digest_.size() / 8 + kMostEvalScripts / 8;
}

ScriptStore::Script& ScriptStore::compiled(const Digest& digest, std::string_view text) {
  if (const auto found = by_digest_.find(digest); found != by_digest_.end()) return found->second;
  const ScriptSource source = parse_script(text);
  if (!interpreter_) interpreter_.emplace(engine_, Interpreter::Kind::scripts);
  if (by_digest_.size() >= sweep_size_) forget_unstored();
  const Interpreter::Scope scope(*interpreter_);
  lua_State* lua = interpreter_->lua();
  if (!compile(lua, source.code, "@user_script")) {
    fail("ERR Error compiling script (new function): {}", text_at(lua, -1));
  }
  Script made{digest, std::string(text), source.flags, luaL_ref(lua, LUA_REGISTRYINDEX), kUnstored};
  Script& script = by_digest_.emplace(digest, std::move(made)).first->second;
  by_text_.emplace(script.text, &script);
  return script;
}

void ScriptStore::erase(SystemHash& scripts, const Digest& digest) {
  const std::string_view record = scripts.find(text_of(digest))->value;
  const auto slot = shmdis::load<Slot>(record.data());
  scripts.adjust(shared_.script_count, -1);
  scripts.adjust(shared_.script_bytes, -std::ssize(text_in(record)));
  scripts.erase(text_of(digest));
  engine_.transaction().set(shared_.eval_slots[slot].digest, {});
}

ScriptStore::Slot ScriptStore::take_slot(SystemHash& scripts, const Digest& digest) {
  const auto age_order = [](const SharedScripts::EvalSlot& slot) { return slot.digest[0] == 0 ? 0 : slot.used_ms; };
  const SharedScripts::EvalSlot* oldest = std::ranges::min_element(shared_.eval_slots, {}, age_order);
  if (oldest->digest[0] != 0) {
    erase(scripts, oldest->digest);
    count(engine_.statistics().evicted_scripts);
  }
  engine_.transaction().set(oldest->digest, digest);
  shm::poke(oldest->used_ms, engine_.keyspace().now_ms());
  return static_cast<Slot>(oldest - shared_.eval_slots);
}

ScriptStore::Script& ScriptStore::store(const Call& call, std::string_view text, bool loaded) {
  Script& script = compiled(sha1_of(text), text);
  SystemHash scripts(engine_.keyspace(), kScripts);
  const auto stored = scripts.find(text_of(script.digest));
  Slot slot = stored ? shmdis::load<Slot>(stored->value.data()) : kUnstored;
  if (!stored || (loaded && slot != kLoaded)) {
    if (stored) erase(scripts, script.digest);
    slot = loaded ? kLoaded : take_slot(scripts, script.digest);
    scripts.set({text_of(script.digest), std::string(bytes_of(slot)).append(text)});
    scripts.adjust(shared_.script_count, 1);
    scripts.adjust(shared_.script_bytes, std::ssize(text));
  }
  end_lookup(call);
  script.slot = slot;
  return script;
}

// A script should not hold the store's lock while it runs. Inside MULTI it must, and what was found may yet be undone.
void ScriptStore::end_lookup(const Call& call) {
  if (call.caller == Call::Caller::client) return engine_.checkpoint();
  engine_.effects().on_undo([this] { generation_ = UINT64_MAX; });
}

Digest ScriptStore::load(const Call& call, std::string_view text) {
  catch_up();
  return store(call, text, true).digest;
}

std::optional<std::string_view> ScriptStore::find_text(std::string_view digest) {
  const auto parsed = parse_digest(digest);
  const auto stored = parsed ? SystemHash(engine_.keyspace(), kScripts).find(text_of(*parsed)) : std::nullopt;
  return stored ? std::optional(text_in(stored->value)) : std::nullopt;
}

void ScriptStore::clear() {
  SystemHash(engine_.keyspace(), kScripts).clear();
  shm::Transaction& transaction = engine_.transaction();
  transaction.set(shared_.script_count, 0);
  transaction.set(shared_.script_bytes, 0);
  for (const SharedScripts::EvalSlot& slot : shared_.eval_slots) {
    if (slot.digest[0] != 0) transaction.set(slot.digest, {});
  }
  ++shared_.flush_generation;
  catch_up();
}

void ScriptStore::run_text(Call& call, RunBuffers& buffers) {
  const size_t key_count = key_count_of(call, kNotAnInteger);
  catch_up();
  const auto found = by_text_.find(call[1]);
  const bool ready = found != by_text_.end() && is_stored(*found->second);
  run(call, buffers, ready ? *found->second : store(call, call[1], false), key_count);
}

void ScriptStore::run_digest(Call& call, RunBuffers& buffers) {
  const auto digest = parse_digest(call[1]);
  if (!digest) fail(kNoSuchScript);
  const size_t key_count = key_count_of(call, kNotAnInteger);
  catch_up();
  if (const auto found = by_digest_.find(*digest); found != by_digest_.end() && is_stored(found->second)) [[likely]] {
    return run(call, buffers, found->second, key_count);
  }
  const auto text = find_text(call[1]);
  if (!text) fail(kNoSuchScript);
  run(call, buffers, store(call, *text, false), key_count);
}

void ScriptStore::run(Call& call, RunBuffers& buffers, const Script& script, size_t key_count) {
  if (script.slot != kLoaded) {
    const int64_t& used_ms = shared_.eval_slots[script.slot].used_ms;
    if (shm::peek(used_ms) != call.now_ms()) shm::poke(used_ms, call.now_ms());
  }
  const Program program{text_of(script.digest), script.flags, script.reference};
  Run(call, *interpreter_, buffers, program, PeerScripts::kScript).perform(key_count);
}

}  // namespace shmdis::compat::scripting
