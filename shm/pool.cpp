#include "shm/pool.h"

#include <sched.h>

#include <algorithm>

#include "shm/page_list.h"

namespace shmdis::shm {
namespace {

using State = PageInfo::State;

constexpr uint32_t kExactBins = 32;
// Pages are backed this many at a time, to spread the cost of the system calls.
constexpr uint32_t kBatchPages = 32;

}  // namespace

// One bin for each small size, then four for each doubling.
size_t Pool::bin_of(uint32_t pages) {
  if (pages < kExactBins) return pages;
  const int shift = static_cast<int>(std::bit_width(pages)) - 3;
  return std::min<size_t>(kExactBins + (shift - 3) * 4 + (pages >> shift & 3), PoolState::kBins - 1);
}

const PoolState::FreeExtents& Pool::extents(State state) const {
  return state == State::warm ? state_.warm : state_.cold;
}

Page Pool::find(State state, uint32_t pages) const {
  const PoolState::FreeExtents& free = extents(state);
  if (free.pages < pages) return 0;
  for (size_t bin = bin_of(pages); bin < PoolState::kBins; ++bin) {
    // Only the first bin can hold extents that are too small.
    Page page = free.bins[bin];
    for (int tries = 0; page != 0 && tries < 8; ++tries, page = infos_[page].links.next) {
      if (infos_[page].pages >= pages) return page;
    }
  }
  return 0;
}

void Pool::mark(Range range, State state) {
  const PageInfo info{.pages = range.pages, .state = state};
  journal_.set(infos_[range.first], info);
  if (range.pages > 1) journal_.set(infos_[range.first + range.pages - 1], info);
}

void Pool::insert(Range range, State state) {
  const PoolState::FreeExtents& free = extents(state);
  mark(range, state);
  PageList(journal_, infos_, free.bins[bin_of(range.pages)], &PageInfo::links).push(range.first);
  journal_.edit(free.pages) += range.pages;
}

void Pool::remove(Page first) {
  const PageInfo& info = infos_[first];
  const PoolState::FreeExtents& free = extents(info.state);
  PageList(journal_, infos_, free.bins[bin_of(info.pages)], &PageInfo::links).remove(first);
  journal_.edit(free.pages) -= info.pages;
}

void Pool::merge_and_insert(Range range, State state) {
  const Page end = range.first + range.pages;
  if (end < state_.frontier && infos_[end].state == state) {
    range.pages += infos_[end].pages;
    remove(end);
  }
  if (range.first > page_of(segment_.control().header.data_start) && infos_[range.first - 1].state == state) {
    const uint32_t before = infos_[range.first - 1].pages;
    range = {range.first - before, range.pages + before};
    remove(range.first);
  }
  insert(range, state);
}

void Pool::cut(Range range) {
  const PageInfo whole = infos_[range.first];
  remove(range.first);
  if (whole.pages > range.pages) insert({range.first + range.pages, whole.pages - range.pages}, whole.state);
}

Page Pool::take_warm(uint32_t pages) {
  const Page first = find(State::warm, pages);
  if (first == 0) return 0;
  cut({first, pages});
  mark({first, pages}, State::used);
  return first;
}

bool Pool::warm_up(uint32_t pages) {
  if (state_.backed_pages + pages > state_.backed_limit_pages) return false;
  const Page cold = find(State::cold, pages);
  const Page first = cold != 0 ? cold : state_.frontier;
  const uint32_t available = cold != 0 ? infos_[cold].pages : page_of(segment_.control().header.mapping_bytes) - first;
  if (available < pages) return false;

  const auto back = [&](uint32_t count) {
    return (cold != 0 || segment_.back(journal_.offset_of(&infos_[first]), count * sizeof(PageInfo))) &&
           segment_.back(offset_of_page(first), count * kPageBytes);
  };
  const uint64_t most_pages = std::min<uint64_t>(available, state_.backed_limit_pages - state_.backed_pages);
  Range range{first, std::clamp(kBatchPages, pages, static_cast<uint32_t>(most_pages))};
  while (!back(range.pages)) {
    if (range.pages == pages) return false;
    range.pages = pages;
  }

  if (cold != 0) {
    cut(range);
  } else {
    journal_.edit(state_.frontier) += range.pages;
  }
  journal_.edit(state_.backed_pages) += range.pages;
  merge_and_insert(range, State::warm);
  return true;
}

void Pool::discard(Page first_list, Page last_list) {
  journal_.set(infos_[last_list].partial.next, state_.garbage);
  journal_.set(state_.garbage, first_list);
}

bool Pool::sort_garbage() {
  const Page first = state_.garbage;
  if (first == 0) return false;
  const PageInfo info = infos_[first];
  journal_.set(state_.garbage, info.partial.next);
  if (info.links.next != 0) discard(info.links.next, info.links.next);
  if (info.holds_list) {
    const Page held = journal_.at<ExtentList>(offset_of_page(first)).first;
    if (held != 0) discard(held, held);
  }
  merge_and_insert({first, info.pages}, State::warm);
  return true;
}

Pool::Range Pool::cool_down(uint32_t most_pages) {
  for (size_t bin = PoolState::kBins; bin-- > 0;) {
    const Page first = state_.warm.bins[bin];
    if (first == 0) continue;
    const Range range{first, std::min(most_pages, infos_[first].pages)};
    cut(range);
    journal_.edit(state_.backed_pages) -= range.pages;
    merge_and_insert(range, State::cold);
    return range;
  }
  return {};
}

// Reading a punched page would back it again, or raise SIGBUS in a full file system.
bool Pool::await_peekers() const {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const Control& control = segment_.control();
  for (uint32_t index = 0; index < peek(control.slots_seen); ++index) {
    const uint32_t& peeks = control.slots[index].peeks;
    const uint32_t seen = peek(peeks);
    for (int tries = 0; seen % 2 == 1 && peek(peeks) == seen; ++tries) {
      if (tries == 100) return false;
      sched_yield();
    }
  }
  return true;
}

}  // namespace shmdis::shm
