#include "shm/journal.h"

#include <algorithm>

namespace shmdis::shm {
namespace {

constexpr size_t kLargestPayloadBytes = 16 * 1024;

}  // namespace

Journal::Journal(const char* base, uint32_t slot_index)
    : base_(const_cast<char*>(base)), slot_(const_cast<Slot*>(&control().slots[slot_index])) {
  const Offset top = kJournalsStart + slot_index * kJournalBytes;
  limit_ = top + kJournalBytes - kReserveBytes;
  start_ = {top, limit_};
}

void Journal::set_step_hook(void (*hook)()) {
  step_hook_ = hook;
  limit_mask_ = hook == nullptr ? ~Offset{0} : 0;
}

void Journal::make_room(size_t payload_bytes) {
  step();
  if (!using_reserve_ && slot_->journal_top + record_bytes(payload_bytes) > limit_) grow();
}

void Journal::save_slowly(const char* bytes, size_t size) {
  for (size_t done = 0; done < size; done += kLargestPayloadBytes) {
    const std::string_view piece(bytes + done, std::min(size - done, kLargestPayloadBytes));
    make_room(piece.size());
    append(Kind::bytes, offset_of(piece.data()), piece);
  }
}

const Journal::Taken& Journal::note_taken(const Budget& budget) {
  make_room(sizeof(Taken));
  const Offset record = slot_->journal_top;
  append(Kind::taken, offset_of(&budget), bytes_of(Taken{}));
  return at<Taken>(record);
}

void Journal::continue_in(Offset chunk, size_t size_bytes) {
  store(base_ + chunk, slot_->journal_top << kOffsetShift | static_cast<uint64_t>(Kind::link));
  truncate({chunk + record_bytes(0), chunk + size_bytes - kReserveBytes});
}

void Journal::undo(Position position, FunctionRef<void(const Taken&, const Budget&)> give_back) {
  while (slot_->journal_top != position.top) {
    step();
    const auto word = load<uint64_t>(base_ + slot_->journal_top - 8);
    const Offset offset = word >> kOffsetShift;
    const size_t size = (word & ((1 << kOffsetShift) - 1)) >> kSizeShift;
    const Offset record = slot_->journal_top - record_bytes(size);
    const auto kind = static_cast<Kind>(word & ((1 << kSizeShift) - 1));
    if (kind == Kind::bytes) copy_bytes(base_ + offset, {base_ + record, size});
    if (kind == Kind::taken && at<Taken>(record).first != 0) give_back(at<Taken>(record), at<Budget>(offset));
    publish(kind == Kind::link ? offset : record);
  }
  limit_ = position.limit;
}

}  // namespace shmdis::shm
