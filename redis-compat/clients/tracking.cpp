#include "redis-compat/clients/tracking.h"

#include <algorithm>

#include "redis-compat/engine/engine.h"
#include "redis-compat/monitoring/info.h"

namespace shmdis::compat {
namespace {

using partition::Partition;

// The first letter of a name in the registry. After either mode comes a tracker's id, and its entry lists the two ends
// of its redirection: itself, then its reader. A prefix's entry lists its trackers.
constexpr char kByKey = 'k';
constexpr char kByPrefix = 'b';
constexpr char kPrefix = 'p';

constexpr size_t kTrimmedKeysAtOnce = 512;
constexpr size_t kLeastNotesToPrune = 64;

std::string entry_name(char mode, uint64_t id) { return mode + std::string(bytes_of(id)); }

char mode_of(const TrackingOptions& options) { return options.prefixes.empty() ? kByKey : kByPrefix; }

bool is_tracker(const Note& note) { return note.kind == Note::Kind::tracker; }

std::string encode_keys(std::span<const std::string_view> names) {
  resp::Writer writer;
  writer.array(names.size());
  for (const std::string_view name : names) writer.bulk(name);
  return std::string(writer.buffer().view());
}

// Calls `edit` with each of the registry's entries for a session.
void for_each_entry(const Address& self, const TrackingOptions& options,
                    FunctionRef<void(std::string_view, const Address&)> edit) {
  const std::string name = entry_name(mode_of(options), self.client_id);
  edit(name, self);
  edit(name, options.redirect.client_id != 0 ? options.redirect : self);
  for (const std::string& prefix : options.prefixes) edit(kPrefix + prefix, self);
}

}  // namespace

Tracking::Tracking(Engine& engine)
    : engine_(engine), table_(engine.keyspace().open(0)), registry_(engine.keyspace(), Registry::Kind::trackers) {
  engine.keyspace().observe_all_changes_while(registry_.occupied());
}

void Tracking::start(Session& session, TrackingOptions options) {
  // Adding comes first, since other threads stop looking at their changes whenever the registry is empty.
  for_each_entry(engine_.address_of(session), options,
                 [&](std::string_view name, const Address& client) { registry_.add(name, client); });
  stop(session);
  if (!options.prefixes.empty()) ++engine_.state().prefix_version;
  engine_.effects().set(session.tracking, std::move(options));
  engine_.effects().set(session.modes, session.modes | kTracking);
}

void Tracking::stop(Session& session) {
  if ((session.modes & kTracking) == 0) return;
  for_each_entry(engine_.address_of(session), session.tracking,
                 [&](std::string_view name, const Address& client) { registry_.remove(name, client); });
  if (!session.tracking.prefixes.empty()) ++engine_.state().prefix_version;
  engine_.effects().set(session.tracking, {});
  engine_.effects().set(session.modes, session.modes & ~kTracking);
}

void Tracking::ran(const Session& session, const CommandRow& command, Words words) {
  const TrackingOptions& options = session.tracking;
  // What a read changes has expired, which the client cannot know by itself.
  const uint64_t spared_id = options.no_loop && (command.flags & kWrite) != 0 ? session.id : 0;
  for (auto change = changes_.rbegin(); change != changes_.rend() && change->spared_id == Change::kUnknownWriter;
       ++change) {
    change->spared_id = spared_id;
  }
  if ((command.flags & (kReadOnly | kRunsOthers)) != kReadOnly || !options.prefixes.empty()) return;
  if (options.caching_given != (options.choice == TrackingOptions::Choice::opt_in)) return;
  for_each_key(command, words, [&](size_t index, uint16_t) { remember(session, words[index]); });
}

void Tracking::remember(const Session& session, std::string_view name) {
  const partition::Key key = engine_.keyspace().key(name);
  Notes notes(engine_.keyspace(), table_, key);
  const Note note{engine_.transaction().identity(), session.id, Note::Kind::tracker};
  if (notes.contains(note)) return;
  // A key that never changes would otherwise gather a note from every client that ever was.
  if (notes.size() >= kLeastNotesToPrune && std::has_single_bit(notes.size())) {
    notes.remove_if([&](const Note& other) {
      if (is_tracker(other)) registry_.find(entry_name(kByKey, other.who), ends_);
      return is_tracker(other) && ends_.empty();
    });
  }
  notes.add(note);

  // Housekeeping keeps to the exact limit, but could not keep up with a flood of reads.
  const Partition& partition = table_.route(key);
  const uint64_t most_keys = engine_.settings().tracking_table_max_keys;
  const uint64_t share = most_keys / table_.partition_count;
  if (most_keys != 0 && partition.tracked_keys > share + share / 8 + kTrimmedKeysAtOnce && overfull()) {
    evict(partition, 64);
  }
}

std::vector<Address> Tracking::take_trackers(const partition::Key& key) {
  std::vector<Address> trackers;
  if (engine_.keyspace().locate(table_, key).has_notes == 0) return trackers;
  Notes(engine_.keyspace(), table_, key).remove_if([&](const Note& note) {
    if (is_tracker(note)) trackers.push_back({note.identity, note.who});
    return is_tracker(note);
  });
  return trackers;
}

void Tracking::record(Change change) {
  engine_.effects().on_undo([this, size = changes_.size()] { changes_.resize(std::min(size, changes_.size())); });
  changes_.push_back(std::move(change));
}

void Tracking::changed(const partition::Item& item) {
  if (registry_.empty()) return;
  const std::string_view name = item.key().name;
  // One command may change a key many times over.
  if (!changes_.empty() && changes_.back().name == name && changes_.back().broadcast &&
      changes_.back().spared_id == Change::kUnknownWriter) {
    return;
  }
  std::vector<Address> trackers = take_trackers(item.key());
  if (prefix_version_ != engine_.state().prefix_version.load()) load_prefixes();
  bool broadcast = false;
  for_each_prefix_of(name, [&](std::string_view) { broadcast = true; });
  if (broadcast || !trackers.empty()) record({std::string(name), std::move(trackers), broadcast});
}

void Tracking::load_prefixes() {
  const uint64_t version = engine_.state().prefix_version.load();
  prefix_version_ = UINT64_MAX;
  prefixes_.clear();
  prefix_sizes_.clear();
  registry_.for_each_name([&](std::string_view name) {
    if (name[0] == kPrefix) prefix_sizes_.insert(prefixes_.emplace(name.substr(1)).first->size());
  });
  prefix_version_ = version;
  engine_.effects().on_undo([this] { prefix_version_ = UINT64_MAX; });  // it may have seen its own changes
}

void Tracking::for_each_prefix_of(std::string_view name, FunctionRef<void(std::string_view)> visit) const {
  for (const size_t size : prefix_sizes_) {
    if (size > name.size()) return;
    if (prefixes_.contains(name.substr(0, size))) visit(name.substr(0, size));
  }
}

void Tracking::invalidate_all() {
  // Notes outlive their trackers for a while, and would come to life if one turned tracking on again.
  if (registry_.empty() && total(&Partition::tracked_keys) == 0) return;
  engine_.keyspace().lock(table_);
  for (const Partition& partition : table_) forget_keys(partition);
  if (changes_.empty() || changes_.back().name) record({});
}

// Notes of other kinds are few, so it is quicker to drop all and put those back.
void Tracking::forget_keys(const Partition& partition) {
  if (partition.tracked_keys == 0) return;
  partition::Keyspace& keyspace = engine_.keyspace();
  std::vector<std::pair<std::string, Note>> kept;
  partition.notes.table.for_each(keyspace.base(), [&](shm::Offset entry) {
    const Notes notes(keyspace.item_at(table_, partition, partition.notes, entry));
    for (size_t index = 0; index < notes.size(); ++index) {
      if (!is_tracker(notes[index])) kept.emplace_back(keyspace.entry_at(entry).key(), notes[index]);
    }
  });
  keyspace.clear_notes(partition);
  for (const auto& [name, note] : kept) Notes(keyspace, table_, keyspace.key(name)).add(note);
}

void Tracking::post_changes() {
  std::map<std::string_view, std::vector<const Change*>> by_prefix;
  for (const Change& change : changes_) {
    if (!change.name) {
      for_each_tracker([&](char mode, uint64_t id) { send(mode, id, {}); });
      continue;
    }
    const std::string_view name = *change.name;
    if (change.broadcast)
      for_each_prefix_of(name, [&](std::string_view prefix) { by_prefix[prefix].push_back(&change); });
    if (change.trackers.empty()) continue;
    const std::string keys = encode_keys({&name, 1});
    for (const Address& tracker : change.trackers) {
      if (tracker.client_id != change.spared_id) send(kByKey, tracker.client_id, keys);
    }
  }

  std::vector<Address> trackers;
  std::vector<std::string_view> names;
  for (const auto& [prefix, changes] : by_prefix) {
    registry_.find(kPrefix + std::string(prefix), trackers);
    for (const Address& tracker : trackers) {
      names.clear();
      for (const Change* change : changes) {
        if (change->name && change->spared_id != tracker.client_id) names.emplace_back(*change->name);
      }
      std::sort(names.begin(), names.end());
      names.erase(std::unique(names.begin(), names.end()), names.end());
      if (!names.empty()) send(kByPrefix, tracker.client_id, encode_keys(names));
    }
  }
  changes_.clear();
}

void Tracking::for_each_tracker(FunctionRef<void(char, uint64_t)> visit) {
  std::vector<std::string> names;
  registry_.for_each_name([&](std::string_view name) {
    if (name[0] != kPrefix) names.emplace_back(name);
  });
  for (const std::string& name : names) visit(name[0], load<uint64_t>(&name[1]));
}

// `keys` is a RESP array, or empty for all keys.
void Tracking::send(char mode, uint64_t tracker_id, std::string_view keys) {
  registry_.find(entry_name(mode, tracker_id), ends_);
  if (ends_.size() == 2) {
    engine_.effects().send(ends_[1], Mail::invalidation, std::string(bytes_of(ends_[0])).append(keys));
  } else if (ends_.size() == 1 && ends_[0].client_id == tracker_id) {
    engine_.effects().send(ends_[0], Mail::broken_redirect, {});
  }
}

void Tracking::deliver_invalidation(Session* reader, uint64_t reader_id, std::string_view payload) {
  const auto tracker = load<Address>(payload.data());
  const bool redirected = tracker.client_id != reader_id;
  if (reader == nullptr) {
    if (redirected) bounces_.push_back({tracker, reader_id});
    return;
  }
  resp::Writer& reply = reader->reply;
  if (reply.resp3()) {
    reply.push(2);
    reply.bulk("invalidate");
  } else if ((redirected || reader->tracking.redirect.client_id != 0) && (reader->modes & kSubscribed) != 0) {
    reply.array(3);
    reply.field("message", "__redis__:invalidate");
  } else {
    return;
  }
  payload.remove_prefix(sizeof tracker);
  payload.empty() ? reply.null() : reply.raw(payload);
}

void Tracking::send_bounces() {
  for (const Bounce& bounce : bounces_) {
    engine_.effects().send(bounce.tracker, Mail::broken_redirect, bytes_of(bounce.reader_id));
  }
  engine_.effects().after_commit([this] { bounces_.clear(); });
}

// The payload, if there is one, is the id of the reader that has gone.
void Tracking::deliver_broken_redirect(Session& tracker, std::string_view payload) {
  const uint64_t reader_id = tracker.tracking.redirect.client_id;
  if (reader_id == 0 || (!payload.empty() && payload != bytes_of(reader_id))) return;
  tracker.tracking.redirect_broken = true;
  if (!tracker.reply.resp3()) return;
  tracker.reply.push(2);
  tracker.reply.bulk("tracking-redir-broken");
  tracker.reply.integer(static_cast<int64_t>(reader_id));
}

void Tracking::mourn() {
  for_each_tracker([&](char mode, uint64_t id) {
    const std::string name = entry_name(mode, id);
    registry_.find(name, ends_);
    if (ends_.size() != 1) return;
    const Address survivor = ends_[0];
    if (survivor.client_id == id) return engine_.effects().send(survivor, Mail::broken_redirect, {});
    engine_.effects().send(survivor, Mail::invalidation, bytes_of(Address{0, id}));
    registry_.remove(name, survivor);
  });
}

uint64_t Tracking::total(uint64_t Partition::*figure) const {
  uint64_t sum = 0;
  for (const Partition& partition : table_) sum += shm::peek(partition.*figure);
  return sum;
}

uint64_t Tracking::excess_keys() const {
  const uint64_t most_keys = engine_.settings().tracking_table_max_keys;
  const uint64_t keys = total(&Partition::tracked_keys);
  if (registry_.empty()) return keys;
  return most_keys == 0 ? 0 : keys - std::min(keys, most_keys);
}

void Tracking::trim() {
  const auto keys_of = [](const Partition& partition) { return shm::peek(partition.tracked_keys); };
  const Partition& fullest = *std::ranges::max_element(table_, {}, keys_of);
  engine_.keyspace().lock(fullest);
  evict(fullest, std::min<uint64_t>(excess_keys(), kTrimmedKeysAtOnce));
}

void Tracking::evict(const Partition& partition, size_t count) {
  if (count == 0 || partition.tracked_keys == 0) return;
  partition::Keyspace& keyspace = engine_.keyspace();
  std::vector<shm::Offset> entries;
  partition.notes.table.sample(keyspace.base(), keyspace.random().below(shm::Table::kEnd), count, false, entries);
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const shm::Offset entry : entries) names.emplace_back(keyspace.entry_at(entry).key());
  for (const std::string& name : names) {
    std::vector<Address> trackers = take_trackers(keyspace.key(name));
    if (trackers.empty()) continue;
    record({.name = name, .trackers = std::move(trackers), .spared_id = 0});
    if (--count == 0) return;
  }
}

void Tracking::write_info(Info& info) {
  size_t prefixes = 0;
  registry_.for_each_name([&](std::string_view name) { prefixes += name[0] == kPrefix ? 1 : 0; });
  info.field("tracking_total_keys", total(&Partition::tracked_keys));
  info.field("tracking_total_items", total(&Partition::tracking_notes));
  info.field("tracking_total_prefixes", prefixes);
}

}  // namespace shmdis::compat
