#include "redis-compat/scripting/run.h"

#include "redis-compat/cluster/gate.h"
#include "redis-compat/engine/engine.h"
#include "redis-compat/replica.h"
#include "redis-compat/scripting/replies.h"
#include "redis-compat/scripting/source.h"

namespace shmdis::compat::scripting {
namespace {

constexpr size_t kFirstKey = 3;
constexpr size_t kKeptReplyBytes = 256 * 1024;

// Inside MULTI time stands still already. The clock is not read afresh: the batch's reading serves, as for any command.
class StillTime {
 public:
  explicit StillTime(const Call& call) : call_(call) { call.keyspace.freeze_time(true); }
  StillTime(const StillTime&) = delete;
  StillTime& operator=(const StillTime&) = delete;
  ~StillTime() { call_.keyspace.freeze_time(call_.caller != Call::Caller::client); }

 private:
  const Call& call_;
};

}  // namespace

size_t key_count_of(const Call& call, std::string_view error) {
  const int64_t count = to_integer(call[2], error);
  if (count > static_cast<int64_t>(call.size() - kFirstKey)) {
    fail("ERR Number of keys can't be greater than number of args");
  }
  if (count < 0) fail("ERR Number of keys can't be negative");
  return static_cast<size_t>(count);
}

Run::Run(Call& call, Interpreter& interpreter, RunBuffers& buffers, const Program& program, uint32_t kind)
    : call_(call),
      interpreter_(interpreter),
      buffers_(buffers),
      program_(program),
      watchdog_(call, kind, program.name),
      kind_(kind),
      read_only_((call.command.flags & kReadOnly) != 0 || (program.flags & kNoWrites) != 0) {
  if (ClusterGate* gate = call.engine.cluster()) {
    if ((program.flags & kNoCluster) != 0) fail("ERR Can not run script on cluster, 'no-cluster' flag is set.");
    gate->begin_script((program.flags & (kUndeclared | kAllowCrossSlotKeys)) == 0);
  }
  if ((call.session.modes & kOnReplica) != 0 && (program.flags & kUndeclared) == 0) {
    const uint32_t flags = (read_only_ ? 0 : kWrite) | ((program.flags & kAllowStale) != 0 ? kStale : 0);
    if (const std::string_view error = replica_refusal(call.engine, flags); !error.empty()) fail(error);
  }
  if ((program.flags & (kUndeclared | kNoWrites)) != 0) return;
  if (read_only_) fail("ERR Can not execute a script with write flag using *_ro command.");
  if ((program.flags & kAllowOom) == 0 && Engine::over_limit(call.session)) fail(kOutOfMemory);
}

void Run::perform(size_t key_count) {
  const StillTime still_time(call_);
  const Interpreter::Scope scope(interpreter_);
  const Words keys = call_.words.subspan(kFirstKey, key_count);
  const Words arguments = call_.words.subspan(kFirstKey + key_count);
  lua_rawgeti(interpreter_.lua(), LUA_REGISTRYINDEX, program_.reference);
  if (kind_ == PeerScripts::kFunction) {
    interpreter_.push_list(keys);
    interpreter_.push_list(arguments);
  } else {
    interpreter_.set_keys_and_arguments(keys, arguments);
  }
  set_resp3(false);
  buffers_.reply.buffer().set_most_bytes(call_.reply.buffer().most_bytes());
  const std::optional<Failure> failure = interpreter_.call(kind_ == PeerScripts::kFunction ? 2 : 0, *this);
  call_.session.database = &call_.database;  // a script's SELECT is its own
  if (buffers_.reply.buffer().capacity() > kKeptReplyBytes) buffers_.reply.buffer().release();
  if (failure) return reply_with(*failure);

  const size_t reply_size = call_.reply.buffer().size();
  try {
    if (!write_reply(interpreter_, call_.reply, buffers_.reply.resp3()))
      call_.engine.count_failure(static_cast<const Command&>(call_.command));
  } catch (const Termination& termination) {
    call_.reply.buffer().truncate(reply_size);
    reply_with({std::string(termination.error)});
  }
}

void Run::reply_with(const Failure& failure) const {
  std::string text(excerpt(failure.error));
  if (!failure.place.empty()) text += fmt::format(" script: {}, on {}.", program_.name, failure.place);
  failure.counted ? call_.reply.error(text) : call_.engine.reply_error(call_.reply, text);
  call_.engine.count_failure(static_cast<const Command&>(call_.command));
}

std::string_view Run::objection(const Command* command) const {
  if (command == nullptr) return "ERR Unknown Redis command called from script";
  if (!command->accepts_word_count(words().size())) return "ERR Wrong number of args calling Redis command from script";
  if ((command->flags & kNoScript) != 0) return "ERR This Redis command is not allowed from script";
  if (read_only_ && (command->flags & (kWrite | kMayWrite)) != 0) {
    return "ERR Write commands are not allowed from read-only scripts.";
  }
  // As in Redis, a script that has begun writing may finish.
  const bool refusable = (program_.flags & kUndeclared) != 0 && !watchdog_.has_written();
  if (refusable && (command->flags & kDenyOom) != 0 && Engine::over_limit(call_.session)) return kOutOfMemory;
  return {};
}

std::string_view Run::run_command() {
  Engine& engine = call_.engine;
  resp::Writer& reply = buffers_.reply;
  reply.buffer().clear();
  const Command* command = engine.commands().resolve(words());
  if (const std::string_view error = objection(command); !error.empty()) [[unlikely]] {
    if (command != nullptr) count(engine.statistics().commands[command->id].rejected_calls);
    engine.reply_error(reply, error);
    return reply.buffer().view();
  }
  if ((command->flags & kWrite) != 0) {
    watchdog_.before_write();
    if ((program_.flags & kUndeclared) == 0) engine.let_script_finish();
  }
  engine.run_nested(call_.session, reply, *command, words(), Call::Caller::script);
  return reply.buffer().view();
}

}  // namespace shmdis::compat::scripting
