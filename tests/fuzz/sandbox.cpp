#include "tests/fuzz/sandbox.h"

#include "redis-compat/check.h"
#include "server/config_file.h"
#include "server/log.h"
#include "tests/support/files.h"

namespace shmdis::test {
namespace {

constexpr uint64_t kSandboxBytes = 32 << 20;
constexpr size_t kMostParsedReplyBytes = 32 << 10;

// Removes the last sandbox's store.
const compat::Settings& settings_of_new_store() {
  static const ScratchDirectory directory("/dev/shm");
  static const compat::Settings settings =
      server::load_settings(Arguments{"--dir " + directory.path(), "--shm-dir store", "--workers 1", "--partitions 2",
                                      "--maxmemory 4mb", "--proto-max-bulk-len 1mb", "--lua-memory-limit 4mb"});
  server::set_log_level(compat::LogLevel::nothing);
  if (shm::Segment::exists(settings.shm_dir)) shm::Segment::destroy(settings.shm_dir);
  return settings;
}

}  // namespace

const std::string_view kSmallKeys = R"(SET string 10
RPUSH list a b 1 c a
SADD set a b c
SADD integers 1 2 300
HSET hash a 1 b 2 c x
HSETEX fields EX 1000 FIELDS 2 a 1 b 2
ZADD zset 1 a 2 b 2 c
GEOADD geo 1 1 a 2 2 b
PFADD hll a b
XADD stream 1-1 a 1
XADD stream 2-1 a 2 b 3
XGROUP CREATE stream a 0
XREADGROUP GROUP a b STREAMS stream >
RATE.SET a SLIDING 20 100000
RATE.HIT rate a
LOCK.ACQUIRE lock 100000 PERMITS 2
)";

std::string large_keys() {
  return "CONFIG SET hash-max-listpack-entries 1 set-max-listpack-entries 1 set-max-intset-entries 1 "
         "zset-max-listpack-entries 1 list-max-listpack-size 2 stream-node-max-entries 1 hll-sparse-max-bytes 1\n" +
         std::string(kSmallKeys);
}

EngineSandbox::EngineSandbox()
    : store_(settings_of_new_store(), false),
      transaction_(shm::Transaction::claim(store_.segment(), 0)),
      engine_(*transaction_, store_.catalog(), *this) {
  transaction_->limit_store(kSandboxBytes / shm::kPageBytes);
  for (auto& session : sessions_) connect(session);
}

void EngineSandbox::connect(std::unique_ptr<compat::Session>& session) {
  if (session && !engine_.disconnect(*session)) return;
  session = std::make_unique<compat::Session>();
  session->reply.buffer().set_most_bytes(kSandboxBytes);
  engine_.connect(*session, -1);
}

std::vector<Reply> EngineSandbox::send(std::string_view requests) {
  std::vector<Reply> replies;
  while (!requests.empty()) {
    if ((sessions_[current_]->modes & compat::kHalted) != 0) switch_client();
    if ((sessions_[current_]->modes & compat::kHalted) != 0) connect(sessions_[current_]);
    compat::Session& session = *sessions_[current_];
    resp::Parser().parse(requests, {engine_.settings().proto_max_bulk_len, true}, batch_);
    if (batch_.requests().empty()) break;
    const size_t done = engine_.run(session, batch_);
    requests.remove_prefix(batch_.requests()[std::max<size_t>(done, 1) - 1].input_end);
    compat::Engine::publish_activity(session);

    resp::Buffer& output = session.reply.buffer();
    if (output.size() <= kMostParsedReplyBytes) std::ranges::move(Client::parse(output.view()), back_inserter(replies));
    output.clear();
  }
  return replies;
}

void EngineSandbox::audit() { compat::check_store(store_.segment()); }

}  // namespace shmdis::test
