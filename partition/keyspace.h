#pragma once

#include <vector>

#include "partition/access.h"
#include "partition/item.h"

namespace shmdis::partition {

// Thrown on the first use of a database inside a transaction, or when it needs room for more partitions. Abort, call
// Keyspace::open and run the work again.
struct UnopenedDatabase {
  uint32_t index;
  uint32_t partition_count = 0;
};

// What a thread makes of a key, or a part of one, whose deadline has passed. On a replica only the primary may remove
// it, since the primary's next command may have been sent while the key was alive. Only `enforced` evicts.
enum class Deadlines : uint8_t {
  enforced,
  lazy,     // removed when it is found, but never looked for
  hidden,   // not found, and left in place; only for commands that create no key
  ignored,  // as good as any other
};

// Hears what a transaction does to keys, as it happens. Nothing it hears is final until the commit.
class Observer {
 public:
  enum class Event : uint8_t { missed, created, expired, evicted };

  // For each change in a partition that has notes, or anywhere; see Keyspace::observe_all_changes_while.
  virtual void changed(const Item& item) = 0;
  // For a change that watchers do not hear of, in a partition that has notes.
  virtual void amended(const Item& /*item*/) {}
  // For each partition that has notes, before all its keys are flushed or swapped with those of `other`.
  virtual void replacing(const Database& database, const Partition& partition, const Database* other) = 0;
  // Before that, once the databases are locked.
  virtual void replacing_database() {}
  // Before a key's notes move to another partition.
  virtual void moving_notes(const Item& /*notes*/, const Partition& /*partition*/) {}
  // While Keyspace::observe_events is on.
  virtual void happened(const Item& item, Event event) = 0;
  virtual void parts_expired(const Item& item, std::span<const std::string_view> names) = 0;
  // Ends one of the keyspace's own transactions, after a step of expiry or eviction.
  virtual void committing() = 0;
  virtual void committed() = 0;
  virtual void aborted() = 0;

 protected:
  ~Observer() = default;
};

// One thread's way into the databases. Finding a key locks its partition until the transaction ends, and removes the
// key first if it has expired, so callers see neither partitions nor expired keys.
class Keyspace {
 public:
  using Clock = int64_t (*)();
  static int64_t system_time_ms();

  Keyspace(shm::Transaction& transaction, const Catalog& catalog, Clock clock = system_time_ms);

  [[nodiscard]] shm::Transaction& transaction() const { return transaction_; }
  [[nodiscard]] const char* base() const { return base_; }
  [[nodiscard]] const Catalog& catalog() const { return catalog_; }
  [[nodiscard]] uint64_t hash_seed() const { return hash_seed_; }
  [[nodiscard]] shm::Random& random() { return random_; }
  [[nodiscard]] Key key(std::string_view name) const { return {name, digest_of(name, hash_seed_)}; }

  // Between transactions: makes the database if it has never been used, and gives it room for this many partitions.
  const Database& open(uint32_t index, uint32_t partition_count = 0);
  // Throws UnopenedDatabase.
  const Database& database(uint32_t index);
  const Database& system() { return *system_; }
  // The databases that have been used, in order. Hold the root lock to keep others from appearing meanwhile.
  std::vector<const Database*> databases();
  // Null unless some database's keys are counted against this budget.
  const Account* account_with(const shm::Budget* budget);

  // The time moves only when read_clock is called, or when a partition that is being locked has seen a later one.
  [[nodiscard]] int64_t now_ms() const { return now_ms_; }
  void read_clock() { now_ms_ = clock_(); }
  void freeze_time(bool frozen) { time_frozen_ = frozen; }

  [[nodiscard]] Deadlines deadlines() const { return deadlines_; }
  void set_deadlines(Deadlines deadlines) { deadlines_ = deadlines; }
  // Whether something that is given this deadline should go at once.
  [[nodiscard, gnu::always_inline]] bool is_due(int64_t deadline_ms) const {
    return deadline_ms <= now_ms_ && (deadlines_ != Deadlines::ignored || deadline_ms <= 0);
  }

  void set_observer(Observer* observer) { observer_ = observer; }
  // `flag` is in the store, so that setting it takes effect in every thread at once.
  void observe_all_changes_while(const uint32_t& flag) { observing_all_ = &flag; }
  void observe_events(bool on) { observing_events_ = on; }
  // Whether reads count as uses for eviction.
  void set_touching(bool on) { touching_ = on; }
  // Leaves an expired key in place, though it is still not found. Only for commands that create no key.
  void keep_expired_keys(bool on) { keeping_expired_ = on; }

  // Only takes the lock, as for ordering. The database's view may still be out of date afterwards.
  [[gnu::always_inline]] void lock(const Partition& partition) {
    transaction_.lock(partition.lock);
    if (partition.last_time_ms != now_ms_) [[unlikely]] {
      agree_on_time(partition);
    }
  }
  // False if the view had to be brought up to date, so that the partition may not be the one that was meant.
  [[gnu::always_inline]] bool lock(const Database& database, const Partition& partition) {
    lock(partition);
    if (partition.version == database.version) [[likely]] {
      return true;
    }
    catch_up(database, partition);
    return false;
  }
  // Takes every partition that is in use.
  void lock(const Database& database);
  // Brings a view up to date, taking a lock only if it is not. Unless one is held, it may change again at once.
  void refresh(const Database& database);

  // Locks the partition that has a key or its notes, which are always together, or that would get them.
  [[gnu::always_inline]] const Partition& locate(const Database& database, const Key& key) {
    if (database.plain) [[likely]] {
      const Partition& partition = database.route(key);
      lock(partition);
      if (partition.version == database.version) [[likely]] {
        return partition;
      }
    }
    return locate_slowly(database, key);
  }

  // For a command that reads the key: counts a hit or a miss, and a use.
  [[gnu::always_inline]] Item read(const Database& database, const Key& key) {
    Item item = inspect(database, key);
    if (item && touching_ && !ignores_reads(database.account->policy)) touch(item);
    return item;
  }
  // The same, but not a use.
  [[gnu::always_inline]] Item inspect(const Database& database, const Key& key) {
    Item item = find(database, key);
    const uint64_t& counter = item ? item.partition().hits : item.partition().misses;
    shm::poke(counter, counter + 1);
    if (!item) announce(item, Observer::Event::missed);
    return item;
  }
  // For a command that may change the key: counts a use.
  [[gnu::always_inline]] Item write(const Database& database, const Key& key) {
    Item item = find(database, key);
    if (item && touching_) touch(item);
    return item;
  }
  // Counts nothing.
  [[gnu::always_inline]] Item find(const Database& database, const Key& key) {
    const Partition& partition = locate(database, key);
    const Entry* entry = search(partition.data, key);
    if (entry != nullptr && entry->prefix != Entry::Prefix::none && entry->first_deadline_ms() < now_ms_) [[unlikely]] {
      entry = meet_expired({*this, database, partition, partition.data, key, entry});
    }
    return {*this, database, partition, partition.data, key, entry};
  }
  // Counts a use, whatever set_touching says.
  [[gnu::always_inline]] void touch(const Item& item) {
    const Account& account = *item.database().account;
    item.set_access(counts_uses(account.policy) ? count_use(account, item.entry().access, now_ms_, random_)
                                                : access_at(now_ms_));
  }
  // Between transactions: runs `look`, which only reads, on a key's entry, if that can be had without waiting.
  template <class Look>
  [[gnu::always_inline]] void glance_at(const Database& database, const Key& key, const Look& look) const {
    const Partition& partition = database.route(key);
    transaction_.glance(partition.lock, [&] {
      if (partition.version != database.version) return;
      if (const Entry* entry = search(partition.data, key)) look(*entry);
    });
  }
  // The notes on a key, as a value of their own.
  Item notes(const Database& database, const Key& key);
  // An entry of a locked partition, whether or not it has expired.
  Item item_at(const Database& database, const Partition& partition, const Space& space, shm::Offset entry);

  // Removes what has expired of a key, at most `most_parts` of its value, and returns what is left.
  const Entry* expire(Item item, size_t most_parts);
  // What can be found of an item that has expired, in whole or in part.
  const Entry* meet_expired(Item item);
  void evict(Item& item);
  // By this thread.
  [[nodiscard]] uint64_t evictions() const { return evictions_; }

  // Moves a key's value, or its notes, to another partition. That is not a change to the key.
  void relocate(Item item, const Partition& partition);

  // These take constant time for each partition. They throw shm::Busy while a snapshot needs the keys.
  void flush(const Database& database);
  void flush(const Database& database, std::span<const Partition> partitions);  // which must be locked
  // Each database keeps its account and its routing, and the keys that it gets are repartitioned if need be. Throws
  // Refused if they do not fit, and UnopenedDatabase.
  void swap(const Database& first, const Database& second);
  // Frees a space of a locked partition, telling nobody.
  void clear(const Space& space, const shm::Budget& budget);
  // Forgets every note of a locked partition.
  void clear_notes(const Partition& partition);

  // Runs `work` as a whole transaction that the observer hears of.
  void transact(FunctionRef<void()> work);

  [[nodiscard]] const Entry& entry_at(shm::Offset offset) const {
    return *reinterpret_cast<const Entry*>(base_ + offset);
  }
  [[nodiscard]] auto hasher() const {
    return [this](shm::Offset entry) { return shm::hash_bytes(entry_at(entry).key(), hash_seed_); };
  }

  [[nodiscard, gnu::always_inline]] const Entry* search(const Space& space, const Key& key) const {
    const shm::Offset found = space.table.find(
        base_, key.digest, [&](shm::Offset offset) __attribute__((always_inline)) {
          return equal_bytes(entry_at(offset).key(), key.name);
        });
    return found == 0 ? nullptr : &entry_at(found);
  }

 private:
  friend class Item;
  static constexpr uint32_t kNever = 0;

  struct View {
    Database database;
    Layout layout;
    std::string name;
  };

  // keyspace_views.cpp
  const Database* view(uint32_t index);
  void catch_up(const Database& database, const Partition& held);
  const Partition& locate_slowly(const Database& database, Key key);

  void agree_on_time(const Partition& partition);
  void announce(const Item& item, Observer::Event event) const {
    if (observing_events_) [[unlikely]] {
      if (item.space_ == &item.partition().data && item.database_ != system_) observer_->happened(Item(item), event);
    }
  }

  shm::Transaction& transaction_;
  const char* base_;
  uint64_t hash_seed_;
  int64_t now_ms_;
  bool touching_ = true;
  bool time_frozen_ = false;
  bool keeping_expired_ = false;
  Deadlines deadlines_ = Deadlines::enforced;
  bool observing_events_ = false;
  const uint32_t* observing_all_ = &kNever;
  Observer* observer_ = nullptr;
  const Catalog& catalog_;
  Clock clock_;
  shm::Random random_;
  uint64_t evictions_ = 0;
  std::vector<std::unique_ptr<View>> views_;
  const Database* system_;
};

}  // namespace shmdis::partition
