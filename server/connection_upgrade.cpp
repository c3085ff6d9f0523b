// How a connection passes from a worker to its successor in an upgrade. Its past is a line of quoted words, to which a
// later release may only add.
#include "redis-compat/clients/blocking.h"
#include "resp/words.h"
#include "server/connection.h"
#include "server/worker.h"

namespace shmdis::server {
namespace {

// Such a client must learn that it may have missed something, and only a closed connection tells it.
constexpr uint32_t kListeningModes = compat::kSubscribed | compat::kMonitoring | compat::kTracking;
constexpr uint32_t kUnkeptModes = kListeningModes | compat::kMuted | compat::kSkipNextReply | compat::kNoTouch;
constexpr uint32_t kUnfinishedModes = compat::kInMulti | compat::kAwaiting | compat::kClosing;

enum Part : uint8_t {
  database_part,
  protocol_part,
  logged_in_part,
  user_part,
  name_part,
  library_name_part,
  library_version_part,
  input_part
};

}  // namespace

bool Connection::depart() {
  if (!reply.buffer().empty() || (modes & kUnfinishedModes) != 0 || !watched.empty()) return false;
  if (input_.size() > Channel::kMostPastBytes / 8) return false;
  resp::Writer input;
  if ((modes & compat::kBlocked) != 0) {
    const auto withdraw = [&] {
      input.buffer().clear();
      compat::withdraw_wait(engine_, *record, input);
    };
    // If it has just been served, its reply is on the way.
    if (!engine_.try_transact(withdraw) || input.buffer().empty()) return false;
  }
  input.raw(input_.view());
  if ((modes & kUnkeptModes) == 0) {
    std::string past =
        fmt::format("{} {} {:d}", database->index, reply.resp3() ? 3 : 2, (modes & compat::kUnauthenticated) == 0);
    for (const std::string_view text : std::initializer_list<std::string_view>{
             labels.user, labels.name, labels.library_name, labels.library_version, input.buffer().view()}) {
      past += " " + resp::quote_word(text);
    }
    if (past.size() <= Channel::kMostPastBytes) worker_.give_back(socket_, past);
  }
  close();
  return true;
}

compat::ClientLabels Connection::labels_from(std::span<const std::string> past, compat::ClientLabels labels) {
  if (past.empty()) return labels;
  return {labels.address,  labels.local_address,    past[name_part],
          past[user_part], past[library_name_part], past[library_version_part]};
}

void Connection::take_up(std::span<const std::string> past) {
  database = &engine_.keyspace().open(static_cast<uint32_t>(std::stoul(past[database_part])));
  reply.set_resp3(past[protocol_part] == "3");
  if (!engine_.access().impersonate(*this, past[user_part])) modes |= compat::kKilled;
  if (past[logged_in_part] == "1") modes &= ~compat::kUnauthenticated;
  input_.append(past[input_part]);
  worker_.resume_soon(*this);
}

}  // namespace shmdis::server
