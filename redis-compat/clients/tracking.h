// Client-side caching: telling clients that keys which they may have cached have changed.
//
// A read leaves a note on the key's name, in database 0 whichever was read, in the transaction that reads. A change
// takes the notes and mails the invalidations in the transaction that changes. So an invalidation never precedes the
// reply that it spoils, and a death loses it only together with the change, or with its reader's connection.
#pragma once

#include <set>

#include "redis-compat/clients/registry.h"
#include "redis-compat/table/command.h"

namespace shmdis::compat {

class Engine;
class Info;
struct Session;

// A session's choices, while it has the mode kTracking.
struct TrackingOptions {
  enum class Choice : uint8_t { all, opt_in, opt_out };

  Address redirect{};                           // all zeros if it reads its own invalidations
  std::set<std::string, std::less<>> prefixes;  // only BCAST has any
  Choice choice = Choice::all;
  bool no_loop = false;
  bool caching_given = false;  // by CLIENT CACHING, for the next command
  bool redirect_broken = false;
};

// One thread's part. Unless it says otherwise, each function runs inside a transaction.
class Tracking {
 public:
  explicit Tracking(Engine& engine);

  // Replaces any earlier options.
  void start(Session& session, TrackingOptions options);
  void stop(Session& session);
  // After each command of a session that tracks.
  void ran(const Session& session, const CommandRow& command, Words words);

  void changed(const partition::Item& item);
  // For a database that is locked, and about to be flushed or swapped.
  void invalidate_all();
  // Turns what has changed into mail, just before the commit.
  void post() {
    if (!changes_.empty()) post_changes();
  }

  // Between transactions. The reader is null if it has gone, which the tracker is then to be told.
  void deliver_invalidation(Session* reader, uint64_t reader_id, std::string_view payload);
  static void deliver_broken_redirect(Session& tracker, std::string_view payload);
  [[nodiscard]] bool has_bounces() const { return !bounces_.empty(); }
  void send_bounces();

  // Warns the survivor of each redirection whose other end was on a thread that has died.
  void mourn();
  // Whether more keys are tracked than may be. Needs no transaction.
  [[nodiscard]] bool overfull() const { return excess_keys() > 0; }
  // Invalidates some of them.
  void trim();

  void write_info(Info& info);

 private:
  struct Change {
    static constexpr uint64_t kUnknownWriter = UINT64_MAX;

    std::optional<std::string> name;  // none for all keys
    std::vector<Address> trackers;
    bool broadcast = false;
    uint64_t spared_id = kUnknownWriter;  // the NOLOOP client that made it
  };
  struct Bounce {
    Address tracker;
    uint64_t reader_id;
  };

  [[nodiscard]] uint64_t total(uint64_t partition::Partition::*figure) const;
  [[nodiscard]] uint64_t excess_keys() const;
  void remember(const Session& session, std::string_view name);
  std::vector<Address> take_trackers(const partition::Key& key);
  void evict(const partition::Partition& partition, size_t count);
  void forget_keys(const partition::Partition& partition);
  void record(Change change);

  void load_prefixes();
  void for_each_prefix_of(std::string_view name, FunctionRef<void(std::string_view)> visit) const;

  void post_changes();
  void for_each_tracker(FunctionRef<void(char mode, uint64_t id)> visit);
  void send(char mode, uint64_t tracker_id, std::string_view keys);

  Engine& engine_;
  const partition::Database& table_;
  Registry registry_;
  std::vector<Change> changes_;
  std::vector<Bounce> bounces_;
  std::vector<Address> ends_;

  // A copy, so that a change which nobody listens for takes no lock.
  std::set<std::string, std::less<>> prefixes_;
  std::set<size_t> prefix_sizes_;
  uint64_t prefix_version_ = UINT64_MAX;
};

}  // namespace shmdis::compat
