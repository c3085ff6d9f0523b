#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "redis-compat/clients/clients.h"
#include "redis-compat/clients/tracking.h"
#include "resp/writer.h"

namespace shmdis::compat {

class User;
struct Command;

// What a client can subscribe to.
enum class Topic : uint8_t { channel, pattern, shard_channel };

// The bits of Session::modes. A session with none takes the engine's shortest path.
inline constexpr uint32_t kUnauthenticated = 1U << 0;
inline constexpr uint32_t kInMulti = 1U << 1;
inline constexpr uint32_t kMultiFailed = 1U << 2;  // a command could not be queued, so EXEC will refuse
inline constexpr uint32_t kSubscribed = 1U << 3;
inline constexpr uint32_t kBlocked = 1U << 4;  // waiting for a key; its reply will come by mail
inline constexpr uint32_t kParked = 1U << 5;   // its next command could not start, and should be offered again soon
inline constexpr uint32_t kClosing = 1U << 6;  // to be closed once its replies have gone
inline constexpr uint32_t kKilled = 1U << 7;   // to be closed at once
inline constexpr uint32_t kClustered = 1U << 8;
inline constexpr uint32_t kAsking = 1U << 9;       // for one command, or one transaction
inline constexpr uint32_t kRestricted = 1U << 19;  // its user may not do everything
inline constexpr uint32_t kMonitoring = 1U << 16;
inline constexpr uint32_t kPaused = 1U << 20;  // parked by CLIENT PAUSE
inline constexpr uint32_t kReplyOff = 1U << 21;
inline constexpr uint32_t kSkipReply = 1U << 22;  // for one command
inline constexpr uint32_t kNoTouch = 1U << 23;
inline constexpr uint32_t kTracking = 1U << 24;
inline constexpr uint32_t kSkipNextReply = 1U << 25;
inline constexpr uint32_t kMayPause = 1U << 26;    // a pause has begun, and may not have ended
inline constexpr uint32_t kAwaiting = 1U << 27;    // its host is finishing its command; see Engine::begin_wait
inline constexpr uint32_t kSaveFailed = 1U << 28;  // so writes are refused
inline constexpr uint32_t kOnReplica = 1U << 14;
inline constexpr uint32_t kFromPrimary = 1U << 15;  // the session through which a replica applies its changes
inline constexpr uint32_t kMuted = kReplyOff | kSkipReply;
inline constexpr uint32_t kClientModes = kMuted | kSkipNextReply | kNoTouch | kTracking | kMayPause | kAsking;
// While any of these is set, the session runs no commands.
inline constexpr uint32_t kHalted = kBlocked | kAwaiting | kParked | kClosing | kKilled;

struct WatchedKey {
  const partition::Database* database;
  std::string name;
  uint64_t token;  // names its note, which a change to the key removes
};

// The commands that MULTI has gathered.
struct CommandQueue {
  struct Queued {
    const Command* command;
    size_t word_count;
  };
  std::vector<Queued> commands;
  std::vector<size_t> word_sizes;
  std::string bytes;

  [[nodiscard]] size_t size_bytes() const {
    return commands.size() * sizeof(Queued) + word_sizes.size() * sizeof(size_t) + bytes.size();
  }
};

// One client's state, private to the thread that serves it.
struct Session {
  resp::Writer reply;
  const partition::Database* database = nullptr;
  uint32_t modes = 0;
  const Command* last_command = nullptr;
  ClientRecord::Activity activity{};
  const ClientRecord* record = nullptr;  // null if the store had no room for it
  uint64_t id = 0;
  ClientLabels labels;
  std::shared_ptr<const User> user;
  int64_t blocked_until_ms = 0;
  int64_t parked_since_ms = 0;
  bool attached = false;       // it can read and write the store itself, so access control has no meaning for it
  bool lacked_memory = false;  // why it is kKilled

  TrackingOptions tracking;
  CommandQueue queue;
  std::vector<WatchedKey> watched;
  std::array<std::set<std::string, std::less<>>, 3> subscriptions;  // by Topic
};

}  // namespace shmdis::compat
