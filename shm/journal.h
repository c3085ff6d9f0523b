#pragma once

#include <type_traits>

#include "shm/bytes.h"
#include "shm/function_ref.h"
#include "shm/layout.h"

namespace shmdis::shm {

// A slot's undo journal: a stack of the old values of shared bytes.
//
// A process that dies leaves its completed stores in memory, in program order. So it is enough that the compiler keeps
// three steps in order: write the record, move Slot::journal_top past it, change the bytes. One store of journal_top
// back to an earlier position commits everything above it. Undoing pops one record at a time, so it can be killed and
// taken up again by anyone.
//
// A record is its payload, padded to eight bytes, then a word holding an offset, the payload's size and the kind.
class Journal {
 public:
  struct Position {
    Offset top;
    Offset limit;
  };
  // The note that pages came from the pool, which must get them back if the transaction is undone.
  struct Taken {
    Page first;  // 0 before they are taken and after they are returned
    uint32_t unused;
  };

  Journal(const char* base, uint32_t slot_index);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  [[nodiscard]] const char* base() const { return base_; }
  [[nodiscard]] const Control& control() const { return *reinterpret_cast<const Control*>(base_); }
  [[nodiscard]] const Slot& slot() const { return *slot_; }
  [[nodiscard]] Offset offset_of(const void* address) const {
    return static_cast<Offset>(static_cast<const char*>(address) - base_);
  }
  template <class T>
  [[nodiscard]] const T& at(Offset offset) const {
    return *reinterpret_cast<const T*>(base_ + offset);
  }

  // Shared memory is const everywhere else. These record what is there and return it writable, until the commit.
  [[gnu::always_inline]] char* edit_bytes(const char* bytes, size_t size) {
    if (slot_->journal_top + record_bytes(size) > (limit_ & limit_mask_)) [[unlikely]] {
      save_slowly(bytes, size);
    } else {
      append(Kind::bytes, offset_of(bytes), {bytes, size});
    }
    return const_cast<char*>(bytes);
  }
  template <class T>
  [[gnu::always_inline]] T& edit(const T& object) {
    return *reinterpret_cast<T*>(edit_bytes(reinterpret_cast<const char*>(&object), sizeof object));
  }
  template <class T>
  [[gnu::always_inline]] void set(const T& field, const std::type_identity_t<T>& value) {
    edit(field) = value;
  }

  // Writable with no record: only for bytes that nothing will read if the current command is undone, such as a block
  // that it allocated.
  template <class T>
  [[nodiscard]] T* fresh(Offset offset) const {
    return reinterpret_cast<T*>(base_ + offset);
  }

  // Whether the transaction has changed nothing yet, so that what is unused now would be unused after an undo too.
  [[nodiscard]] bool is_empty() const { return slot_->journal_top == start_.top; }

  // Called before every record and every step of undoing, so that tests can stop the process at each.
  void set_step_hook(void (*hook)());

 protected:
  // A small transaction of the pool's must not grow the journal, so each chunk keeps this much past its limit.
  static constexpr size_t kReserveBytes = 2048;

  ~Journal() = default;

  static constexpr size_t record_bytes(size_t payload_bytes) { return ((payload_bytes + 7) & ~size_t{7}) + 8; }
  void make_room(size_t payload_bytes);
  // Must provide more room by calling continue_in, or throw.
  virtual void grow() = 0;
  void continue_in(Offset chunk, size_t size_bytes);

  [[nodiscard]] Position position() const { return {slot_->journal_top, limit_}; }
  [[nodiscard]] Position start() const { return start_; }
  // Commits the records above the position.
  void truncate(Position position) {
    publish(position.top);
    limit_ = position.limit;
  }
  void undo(Position position, FunctionRef<void(const Taken&, const Budget&)> give_back);
  const Taken& note_taken(const Budget& budget);
  // While set, records go into the reserve.
  void use_reserve(bool use) { using_reserve_ = use; }
  [[nodiscard]] auto step_hook() const { return step_hook_; }
  void step() const {
    if (step_hook_ != nullptr) step_hook_();
  }

 private:
  enum class Kind : uint8_t { bytes, taken, link };
  static constexpr int kSizeShift = 2;
  static constexpr int kOffsetShift = 22;

  void publish(Offset top) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    __atomic_store_n(&slot_->journal_top, top, __ATOMIC_RELAXED);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  [[gnu::always_inline]] void append(Kind kind, Offset offset, std::string_view payload) {
    const Offset top = slot_->journal_top;
    const Offset next = top + record_bytes(payload.size());
    char* const base = base_;
    copy_bytes(base + top, payload);
    store(base + next - 8, offset << kOffsetShift | payload.size() << kSizeShift | static_cast<uint64_t>(kind));
    publish(next);
  }
  void save_slowly(const char* bytes, size_t size);

  char* base_;
  Slot* slot_;
  Offset limit_;
  Offset limit_mask_ = ~Offset{0};  // zero sends every record the slow way, past the step hook
  Position start_;
  bool using_reserve_ = false;
  void (*step_hook_)() = nullptr;
};

}  // namespace shmdis::shm
