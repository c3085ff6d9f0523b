#include "partition/item.h"

#include "partition/keyspace.h"
#include "partition/snapshot.h"
#include "partition/value_type.h"

namespace shmdis::partition {
namespace {

// Past this, writing a new block is cheaper than journalling the old one.
constexpr size_t kMostRewrittenBytes = 512;
// A body this large gets a heap of its own.
constexpr uint64_t kOwnHeapBytes = 256 * 1024;
// A body up to this size is copied afresh if deletions have left its heap mostly empty.
constexpr uint64_t kMostRepackedBytes = 4 * 1024 * 1024;

}  // namespace

shm::Transaction& Item::transaction() const { return keyspace_->transaction(); }

const shm::Budget& Item::budget() const {
  return space_ == &partition_->data ? database_->account->budget : keyspace_->catalog().system.budget;
}

Item::Shape Item::shape() const {
  return {entry_->type,        entry_->form, entry_->stored_size, entry_->deadline_ms(), entry_->part_deadline_ms(),
          entry_->edited != 0, true,         entry_->annotation()};
}

std::string_view Item::outside_value() const {
  const auto outside = load<Outside>(entry_->stored().data());
  return {keyspace_->base() + outside.bytes, outside.size};
}

size_t Item::memory_bytes() const {
  const size_t own = shm::block_bytes_for(entry_->size()) + sizeof(shm::Bucket) / shm::Bucket::kPlaces;
  if (entry_->form == Form::inside) return own;
  if (entry_->form == Form::body) return own + body_header().size_bytes;
  return own + shm::block_bytes(transaction().page_infos(), load<Outside>(entry_->stored().data()).bytes);
}

[[gnu::always_inline]] inline void Item::will_change() const {
  if (partition_->in_snapshot != 0) [[unlikely]] {
    preserve_for_snapshot(*this);
  }
}

void Item::changed() const {
  if (!is_data()) {
    const uint32_t has_notes = partition_->notes.table.size() != 0 ? 1 : 0;
    if (partition_->has_notes != has_notes) transaction().set(partition_->has_notes, has_notes);
    return;
  }
  shm::poke(partition_->changes, partition_->changes + 1);
  const uint32_t observed = partition_->has_notes | shm::peek(*keyspace_->observing_all_);
  if ((observed | partition_->in_snapshot) != 0) [[unlikely]] {
    if (partition_->in_snapshot != 0) mark_for_snapshot(*this);
    if (observed != 0 && keyspace_->observer_ != nullptr) keyspace_->observer_->changed(*this);
  }
}

void Item::count_change() const {
  shm::poke(partition_->changes, partition_->changes + 1);
  if (partition_->has_notes != 0 && keyspace_->observer_ != nullptr) keyspace_->observer_->amended(*this);
}

void Item::count_part_deadline(int change) const {
  if (entry_->part_deadline_ms() == kNoDeadline) return;
  transaction().edit(space_->part_deadline_keys) += change;
  if (entry_->deadline_ms() == kNoDeadline) transaction().edit(space_->only_part_deadline_keys) += change;
}

[[gnu::always_inline]] inline char* Item::reshape(const Shape& shape) {
  shm::Transaction& transaction = this->transaction();
  const Entry::Prefix prefix =
      Entry::prefix_for(key_.name.size(), shape.deadline_ms, shape.part_deadline_ms, shape.annotation);
  const size_t value_offset = Entry::key_offset(prefix) + key_.name.size();
  const size_t size = value_offset + shape.stored_size;
  const int64_t first_deadline_ms = std::min(shape.deadline_ms, shape.part_deadline_ms);
  Entry header{.short_key_size = static_cast<uint8_t>(key_.name.size()),
               .prefix = prefix,
               .form = shape.form,
               .type = shape.type,
               .stored_size = static_cast<uint16_t>(shape.stored_size),
               .edited = shape.edited};

  Entry* entry = nullptr;
  if (entry_ != nullptr) {
    header.access = entry_->access;
    count_part_deadline(-1);
  } else {
    const int64_t now_ms = keyspace_->now_ms();
    header.access =
        counts_uses(database_->account->policy) ? access_with_count(kFirstUseCount, now_ms) : access_at(now_ms);
  }
  const shm::Offset old = entry_ != nullptr ? transaction.offset_of(entry_) : 0;
  // A value that changes form is copied from its old bytes afterwards, so those must stay.
  if (old != 0 && entry_->prefix == prefix && entry_->form == shape.form && size <= kMostRewrittenBytes &&
      shm::size_class_of(size) == shm::size_class_of(entry_->size())) {
    // The table need not hear of a deadline that only moves later.
    const int64_t before_ms = entry_->first_deadline_ms();
    if (first_deadline_ms < before_ms || (first_deadline_ms == kNoDeadline && before_ms != kNoDeadline)) {
      space_->table.replace(transaction, key_.digest, old, old, first_deadline_ms);
    }
    entry = reinterpret_cast<Entry*>(transaction.edit_bytes(entry_->bytes(), size));
  } else {
    const shm::Offset block = entries().allocate(size);
    entry = transaction.fresh<Entry>(block);
    copy_bytes(transaction.fresh<char>(block + Entry::key_offset(prefix)), key_.name);
    if (old != 0) {
      space_->table.replace(transaction, key_.digest, old, block, first_deadline_ms);
      entries().free(old);
    } else {
      space_->table.insert(nodes(), key_.digest, block, first_deadline_ms, keyspace_->hasher());
    }
  }
  store(entry, header);
  entry->write_prefix(key_.name.size(), shape.deadline_ms, shape.part_deadline_ms, shape.annotation);
  entry_ = entry;
  if (shape.part_deadline_ms != kNoDeadline) count_part_deadline(1);
  shape.is_change ? changed() : mark_for_snapshot(*this);
  if (old == 0) keyspace_->announce(*this, Observer::Event::created);
  return reinterpret_cast<char*>(entry) + value_offset;
}

void Item::reshape_keeping_value(const Shape& shape) {
  const std::string_view stored = entry_->stored();
  char* target = reshape(shape);
  if (target != stored.data()) copy_bytes(target, stored);
}

void Item::store_value(Shape shape, Form form, std::string_view stored) {
  shape.form = form;
  shape.stored_size = stored.size();
  copy_bytes(reshape(shape), stored);
}

char* Item::store_outside(const Shape& shape, size_t size, size_t capacity) {
  const Outside outside{nodes().allocate(std::max(capacity, shm::kLargestSpanBlockBytes + 1)), size};
  store_value(shape, Form::outside, bytes_of(outside));
  return transaction().fresh<char>(outside.bytes);
}

void Item::store_bytes(const Shape& shape, std::string_view bytes) {
  if (bytes.size() <= Entry::kMostInsideBytes) return store_value(shape, Form::inside, bytes);
  copy_bytes(store_outside(shape, bytes.size(), bytes.size()), bytes);
}

void Item::free_value() const {
  if (entry_ == nullptr || entry_->form == Form::inside) return;
  if (entry_->form == Form::body) return free_body();
  nodes().free(load<Outside>(entry_->stored().data()).bytes);
}

char* Item::assign_uninitialised(Type type, size_t size, int64_t deadline_ms) {
  will_change();
  free_value();
  const Shape shape{type, Form::inside, size, deadline_ms};
  return size <= Entry::kMostInsideBytes ? reshape(shape) : store_outside(shape, size, size);
}

void Item::assign_annotated(std::string_view bytes, int64_t deadline_ms, uint64_t annotation) {
  will_change();
  free_value();
  store_bytes({.type = Type::string, .deadline_ms = deadline_ms, .annotation = annotation}, bytes);
}

char* Item::splice(size_t offset, size_t removed, size_t inserted) {
  will_change();
  shm::Transaction& transaction = this->transaction();
  const std::string_view old = value();
  const std::string_view tail = old.substr(offset + removed);
  const size_t size = offset + inserted + tail.size();
  const bool inside = entry_->form == Form::inside;

  bool in_place = size == old.size();
  if (!in_place && inside) {
    const size_t entry_bytes = entry_->size();
    in_place = size <= Entry::kMostInsideBytes &&
               shm::block_bytes_for(entry_bytes) == shm::block_bytes_for(entry_bytes - old.size() + size);
  } else if (!in_place) {
    const size_t capacity = shm::block_bytes(transaction.page_infos(), transaction.offset_of(old.data()));
    in_place = size <= capacity && size > capacity / 2;
  }
  if (in_place) {
    if (size != old.size() || entry_->edited == 0) {
      Entry& header = transaction.edit(*entry_);
      header.edited = 1;
      if (inside) header.stored_size = static_cast<uint16_t>(size);
      if (!inside) store(transaction.edit_bytes(entry_->stored().data() + offsetof(Outside, size), sizeof size), size);
    }
    char* gap = transaction.edit_bytes(old.data() + offset, inserted == removed ? inserted : size - offset);
    if (inserted != removed && !tail.empty()) std::memmove(gap + inserted, tail.data(), tail.size());
    changed();
    return gap;
  }

  // The entry moves to another size class, or the value from or to an extent, so the old bytes stay where they are.
  Shape shape = this->shape();
  shape.edited = true;
  shape.form = Form::inside;
  shape.stored_size = size;
  free_value();
  // A value that grows by small steps gets room to grow, so that appending stays linear.
  const size_t capacity = size > old.size() && size - old.size() < size / 4 ? size + size / 4 : size;
  char* bytes = size <= Entry::kMostInsideBytes ? reshape(shape) : store_outside(shape, size, capacity);
  copy_bytes(copy_bytes(bytes, old.substr(0, offset)) + inserted, tail);
  return bytes + offset;
}

void Item::set_deadline(int64_t deadline_ms) {
  will_change();
  if (entry_->prefix == Entry::Prefix::deadline &&
      Entry::prefix_for(key_.name.size(), deadline_ms, kNoDeadline) == Entry::Prefix::deadline) {
    const shm::Offset block = transaction().offset_of(entry_);
    if (deadline_ms < entry_->deadline_ms())
      space_->table.replace(transaction(), key_.digest, block, block, deadline_ms);
    char* bytes = transaction().edit_bytes(entry_->bytes(), Entry::key_offset(Entry::Prefix::deadline));
    reinterpret_cast<Entry*>(bytes)->write_prefix(key_.name.size(), deadline_ms, kNoDeadline);
    return changed();
  }
  Shape shape = this->shape();
  shape.deadline_ms = deadline_ms;
  reshape_keeping_value(shape);
}

void Item::set_part_deadline(int64_t part_deadline_ms) {
  Shape shape = this->shape();
  if (shape.part_deadline_ms == part_deadline_ms) return;
  will_change();
  shape.part_deadline_ms = part_deadline_ms;
  shape.is_change = false;
  reshape_keeping_value(shape);
}

void Item::unlink() {
  const shm::Offset block = transaction().offset_of(entry_);
  count_part_deadline(-1);
  space_->table.erase(nodes(), key_.digest, block, keyspace_->hasher());
  entries().free(block);
  entry_ = nullptr;
  changed();
}

void Item::remove() {
  if (entry_ == nullptr) return;
  will_change();
  free_value();
  unlink();
}

void Item::copy_from(const Item& source) {
  will_change();
  const Shape shape = source.shape();
  free_value();
  if (shape.form == Form::body) return store_value(shape, Form::body, bytes_of(clone_body(source)));
  store_bytes(shape, source.value());
}

void Item::move_from(Item& source) {
  will_change();
  source.will_change();
  const Shape shape = source.shape();
  shm::Offset extent = 0;
  if (shape.form == Form::outside) extent = load<Outside>(source.entry_->stored().data()).bytes;
  if (shape.form == Form::body) extent = source.body_header().own_heap;
  if (space_ == source.space_ || (extent != 0 && &budget() == &source.budget())) {
    free_value();
    store_value(shape, shape.form, source.entry_->stored());
    if (extent != 0) nodes().adopt(source.nodes(), extent);
    set_access(source.entry_->access);
    return source.unlink();
  }
  copy_from(source);
  set_access(source.entry_->access);
  source.remove();
}

const BodyHeader& Item::body_header() const { return entry_->body_header(keyspace_->base()); }

shm::Arena Item::arena_of(const BodyHeader& header) const {
  return {transaction(), header.own_heap == 0 ? nodes().origin() : nodes().nested(header.own_heap), &header.size_bytes};
}

const BodyHeader& Item::new_body(size_t root_bytes, bool own_heap) const {
  const shm::Offset heap = own_heap ? nodes().allocate_heap() : 0;
  const size_t size = (sizeof(BodyHeader) + root_bytes + 7) & ~size_t{7};
  const shm::Offset block = (own_heap ? shm::Arena(transaction(), nodes().nested(heap)) : nodes()).allocate(size);
  std::memset(transaction().fresh<char>(block), 0, size);
  return *transaction().fresh<BodyHeader>(block) = {heap, shm::block_bytes_for(size)};
}

shm::Offset Item::clone_body(const Item& source) const {
  const ValueType& type = value_type(source.type());
  const BodyHeader& from = source.body_header();
  const BodyHeader& to = new_body(type.root_bytes, from.size_bytes > kOwnHeapBytes / 2);
  type.clone(&from + 1, arena_of(to), &to + 1);
  return transaction().offset_of(&to);
}

void Item::for_each_shared_block(FunctionRef<void(shm::Offset)> visit) const {
  const BodyHeader& header = body_header();
  if (header.own_heap != 0) return;
  value_type(type()).for_each_block(keyspace_->base(), &header + 1, visit);
  visit(transaction().offset_of(&header));
}

void Item::free_body() const {
  const shm::Arena arena = nodes();
  if (const shm::Offset heap = body_header().own_heap; heap != 0) return arena.free(heap);
  for_each_shared_block([&](shm::Offset block) { arena.free(block); });
}

shm::Arena Item::start_body(Type type, size_t root_bytes, size_t expected_bytes) {
  will_change();
  const int64_t part_deadline_ms = entry_ != nullptr ? entry_->part_deadline_ms() : kNoDeadline;
  free_value();
  const BodyHeader& header = new_body(root_bytes, expected_bytes > kOwnHeapBytes / 2);
  store_value({type, Form::body, 0, deadline_ms(), part_deadline_ms}, Form::body,
              bytes_of(transaction().offset_of(&header)));
  return arena_of(header);
}

shm::Arena Item::prepare_body() {
  will_change();
  const BodyHeader& header = body_header();
  bool misplaced = header.size_bytes > kOwnHeapBytes;
  if (header.own_heap != 0) {
    const uint64_t heap_bytes = uint64_t{transaction().at<shm::Heap>(header.own_heap).extents.pages} * shm::kPageBytes;
    // Blocks that this command freed still fill the heap, and make it look sparser than it will be.
    misplaced = header.size_bytes < kMostRepackedBytes && heap_bytes > 4 * (header.size_bytes + kOwnHeapBytes) &&
                !transaction().has_pending_frees();
  }
  if (!misplaced) return arena_of(header);
  move_body();
  return arena_of(body_header());
}

void Item::move_body() {
  shm::Offset moved = 0;
  transaction().with_overdraft([&] { moved = clone_body(*this); });
  free_body();
  Shape shape = this->shape();
  shape.is_change = false;
  store_value(shape, Form::body, bytes_of(moved));
}

}  // namespace shmdis::partition
