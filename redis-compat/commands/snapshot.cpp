// Commands that save the store, or send it.
#include <fcntl.h>
#include <unistd.h>

#include "redis-compat/engine/engine.h"
#include "redis-compat/saving.h"

namespace shmdis::compat {
namespace {

constexpr std::string_view kSaveError = "ERR The snapshot could not be saved; the log says why";

void require_no_background_save(const Call& call) {
  if (call.engine.state().saving.in_background()) fail("ERR Background save already in progress");
}

void save(Call& call) {
  require_no_background_save(call);
  wait_for_save(call, [&engine = call.engine, id = call.session.id](bool saved) {
    engine.end_wait(id, saved ? "" : kSaveError);
    return true;
  });
}

void bgsave(Call& call) {
  Options options = call.options(1);
  options.take("schedule");  // Redis needs it only while it rewrites an append-only file
  if (options) fail(kSyntaxError);
  require_no_background_save(call);
  call.engine.effects().after_commit([&engine = call.engine] { request_save(engine, true); });
  call.reply.simple(call.caller == Call::Caller::client ? "Background saving started" : "Background saving scheduled");
}

void lastsave(Call& call) { call.reply.integer(call.engine.state().saving.saved_ms / 1000); }

// Sends the file as fast as the client takes it, and then closes the connection.
class Transfer {
 public:
  Transfer(Engine& engine, uint64_t client_id) : engine_(engine), client_id_(client_id) {}

  bool step(bool saved) {
    constexpr size_t kPieceBytes = 2 * 1024 * 1024;
    Session* session = engine_.find_session(client_id_);
    if (session == nullptr) return true;
    resp::Buffer& output = session->reply.buffer();
    if (!file_) {
      if (saved) file_.reset(open(engine_.settings().snapshot_path().c_str(), O_RDONLY | O_CLOEXEC));
      if (!file_) {
        engine_.end_wait(client_id_, kSaveError);
        return true;
      }
      output.append(fmt::format("${}\r\n", lseek(file_.get(), 0, SEEK_END)));
    }
    if (output.size() >= kPieceBytes) return false;
    char* piece = output.reserve(kPieceBytes);
    const ssize_t size = std::max<ssize_t>(pread(file_.get(), piece, kPieceBytes, offset_), 0);
    output.extend_to(piece + size);
    offset_ += size;
    if (size == 0) session->modes = (session->modes & ~kAwaiting) | kClosing;
    engine_.host().wake(*session);
    return size == 0;
  }

 private:
  Engine& engine_;
  uint64_t client_id_;
  shm::Descriptor file_;
  off_t offset_ = 0;
};

void sync(Call& call) {
  wait_for_save(call, [transfer = std::make_shared<Transfer>(call.engine, call.session.id)](bool saved) {
    return transfer->step(saved);
  });
}

// With any other code, a replica would fall back on SYNC and then wait for changes that never come.
void psync(Call& /*call*/) { fail("NOMASTERLINK shmdis cannot have replicas; `redis-cli --rdb` fetches a snapshot"); }

void replconf(Call& call) {
  if (call.size() % 2 == 0) fail(kSyntaxError);
  for (Options options = call.options(1); options; options.next()) {
    if (options.take("capa") || options.take("rdb-only") || options.take("listening-port")) continue;
    fail("ERR Unrecognized REPLCONF option: {}", excerpt(options.next()));
  }
  call.reply.ok();
}

constexpr uint32_t kSnapshotFlags = kAdmin | kNoScript;

// clang-format off
constexpr CommandRow kSnapshotRows[] = {
    {"save", save, 1, kSnapshotFlags | kNoMulti, {},
     "", "Saves a snapshot, and replies once it is on disk. Other clients go on meanwhile."},
    {"bgsave", bgsave, -1, kSnapshotFlags, {},
     "[SCHEDULE]", "Starts saving a snapshot."},
    {"lastsave", lastsave, 1, kLoading | kStale | kFast | kDangerous, {},
     "", "Gives the Unix time of the last good save."},
    {"sync", sync, 1, kSnapshotFlags | kNoMulti, {},
     "", "Saves a snapshot, sends it and closes the connection, for `redis-cli --rdb`."},
    {"psync", psync, -3, kSnapshotFlags | kNoMulti, {},
     "replicationid offset", "Tells a replica that it cannot follow this server."},
    {"replconf", replconf, -1, kSnapshotFlags | kLoading | kStale | kAllowBusy, {},
     "[option value [option value ...]]", "Takes the options that come before SYNC."},
};
// clang-format on

}  // namespace

Family snapshot_commands() { return {Group::server, kSnapshotRows}; }

}  // namespace shmdis::compat
