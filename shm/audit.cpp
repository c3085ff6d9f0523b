#include "shm/audit.h"

#include <fmt/core.h>

#include <algorithm>

#include "shm/pool.h"

namespace shmdis::shm {

using State = PageInfo::State;

Audit::Audit(const Transaction& transaction)
    : transaction_(transaction),
      infos_(transaction.page_infos()),
      first_page_(page_of(transaction.control().header.data_start)) {
  const PoolState& pool = transaction.control().pool;
  require(first_page_ + pool.backed_pages + pool.cold.pages == pool.frontier, "the count of backed pages is wrong");
  page_owners_.resize(pool.frontier - first_page_);
  unclaimed_.resize(page_owners_.size() * (kPageBytes / 4));
}

void Audit::require(bool condition, std::string_view fault) {
  if (!condition) throw Damage(std::string(fault));
}

const PageInfo& Audit::add_extent(Page first, State state, const void* owner) {
  const size_t index = first - size_t{first_page_};
  require(index < page_owners_.size(), "a list leads outside the store");
  const PageInfo& info = infos_[first];
  require(info.pages > 0 && info.pages <= page_owners_.size() - index, "an extent has an impossible size");
  const PageInfo& last = infos_[first + info.pages - 1];
  require(info.state == state && last.state == state && last.pages == info.pages, "an extent's ends are wrong");
  for (const void*& page_owner : std::span(page_owners_).subspan(index, info.pages)) {
    require(page_owner == nullptr, "a page has two owners");
    page_owner = owner;
  }
  return info;
}

void Audit::add_heap(const Heap& heap, const Budget& budget) {
  add_heap_pages(heap);
  budget_pages_[&budget] += heap.extents.pages;
}

void Audit::add_heap_pages(const Heap& heap) {
  uint64_t pages = 0;
  uint32_t free_blocks[kSizeClassCount] = {};
  for (Page page = heap.extents.first, previous = 0; page != 0; previous = page, page = infos_[page].links.next) {
    const PageInfo& info = add_extent(page, State::used, &heap);
    require(previous == 0 || info.links.previous == previous, "a heap's list is broken");
    require(info.size_class < kSizeClassCount, "a span has an unknown size class");
    pages += info.pages;
    require(info.pages_from_first == 0, "an extent's first page leads elsewhere");
    if (info.size_class != 0) {
      add_span(page);
      free_blocks[info.size_class] += kSizeClasses[info.size_class].span_blocks - info.blocks.live;
      continue;
    }
    unclaimed_[bit_of(offset_of_page(page))] = true;
    ++blocks_;
    if (info.holds_list) {
      const Heap& nested = transaction_.at<Heap>(offset_of_page(page));
      add_heap_pages(nested);
      pages += nested.extents.pages;
    }
  }
  require(pages == heap.extents.pages, "a heap's count of pages is wrong");

  for (size_t index = 0; index < kSizeClassCount; ++index) {
    const Heap::Class& state = heap.classes[index];
    require(state.free_blocks == free_blocks[index], "a heap's count of free blocks is wrong");
    uint64_t listed = 0;
    for (Page span = state.partial, previous = 0; span != 0; previous = span, span = infos_[span].partial.next) {
      require(span - size_t{first_page_} < page_owners_.size() && page_owners_[span - first_page_] == &heap &&
                  infos_[span].size_class == index && (previous == 0 || infos_[span].partial.previous == previous),
              "a list of spans with room is broken");
      const uint32_t room = kSizeClasses[index].span_blocks - infos_[span].blocks.live;
      listed += room;
      require(room > 0 && listed <= state.free_blocks, "a full span is listed as having room");
    }
    require(listed == state.free_blocks, "a span with room is not listed");
  }
}

void Audit::add_span(Page span) {
  const PageInfo& info = infos_[span];
  const SizeClass sizes = kSizeClasses[info.size_class];
  require(info.pages == sizes.span_pages && info.blocks.carved <= sizes.span_blocks, "a span has the wrong size");
  for (uint32_t page = 0; page < info.pages; ++page) {
    require(infos_[span + page].pages_from_first == page, "a span's page does not lead to its start");
  }
  const Offset start = offset_of_page(span);
  for (size_t index = 0; index < info.blocks.carved; ++index)
    unclaimed_[bit_of(start + index * sizes.block_bytes)] = true;
  size_t live = info.blocks.carved;
  for (uint16_t link = info.blocks.first_free; link != 0; --live) {
    const Offset block = start + (link - Offset{1}) * 4;
    require(block < start + info.pages * kPageBytes && unclaimed_[bit_of(block)], "a span's free list is broken");
    unclaimed_[bit_of(block)] = false;
    link = transaction_.at<uint16_t>(block);
  }
  require(live == info.blocks.live, "a span's count of blocks is wrong");
  blocks_ += live;
}

void Audit::require_block(Offset block, size_t size_bytes) const {
  require(block % 4 == 0 && bit_of(block) < unclaimed_.size() && unclaimed_[bit_of(block)],
          "a reference leads to a block that is free or has another user");
  require(block_bytes(infos_, block) >= size_bytes, "a reference leads to a block that is too small");
}

size_t Audit::claim(const Heap& heap, Offset block) {
  require_block(block);
  require(page_owners_[page_of(block) - first_page_] == &heap, "a block is in the wrong heap");
  unclaimed_[bit_of(block)] = false;
  ++claimed_blocks_;
  return block_bytes(infos_, block);
}

void Audit::add_free_extents(const PoolState::FreeExtents& extents, State state) {
  uint64_t pages = 0;
  for (size_t bin = 0; bin < PoolState::kBins; ++bin) {
    for (Page page = extents.bins[bin], previous = 0; page != 0; previous = page, page = infos_[page].links.next) {
      const PageInfo& info = add_extent(page, state, &extents);
      require(Pool::bin_of(info.pages) == bin && (previous == 0 || info.links.previous == previous),
              "a bin of free pages is broken");
      pages += info.pages;
    }
  }
  require(pages == extents.pages, "the count of free pages is wrong");
}

void Audit::add_unowned_list(Page first) {
  for (Page page = first; page != 0; page = infos_[page].links.next) {
    if (add_extent(page, State::used, this).holds_list) {
      add_unowned_list(transaction_.at<ExtentList>(offset_of_page(page)).first);
    }
  }
}

void Audit::finish() {
  const Control& control = transaction_.control();
  const PoolState& pool = control.pool;
  add_free_extents(pool.warm, State::warm);
  add_free_extents(pool.cold, State::cold);
  for (Page list = pool.garbage; list != 0; list = infos_[list].partial.next) add_unowned_list(list);
  add_unowned_list(pool.reserve);
  for (const Slot& slot : control.slots) add_unowned_list(slot.journal_overflow);

  const auto leaked_pages = std::count(page_owners_.begin(), page_owners_.end(), nullptr);
  require(leaked_pages == 0, fmt::format("{} pages have leaked", leaked_pages));
  require(claimed_blocks_ == blocks_, fmt::format("{} blocks have leaked", blocks_ - claimed_blocks_));
  for (const auto& [budget, pages] : budget_pages_) require(budget->used_pages == pages, "a budget's count is wrong");
}

}  // namespace shmdis::shm
