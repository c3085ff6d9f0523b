#include "shm/heap.h"

#include <algorithm>
#include <bitset>

#include "shm/invariant.h"
#include "shm/page_list.h"
#include "shm/prefetcher.h"

namespace shmdis::shm {
namespace {

constexpr size_t kMostSpanBlocks = kPageBytes / 8;
constexpr size_t kMostRankedSpans = 1024;  // of each class

Offset free_block_at(Page span, uint16_t link) { return offset_of_page(span) + (link - Offset{1}) * 4; }

PageList partial_list(Transaction& transaction, const Heap::Class& state) {
  return {transaction, transaction.page_infos(), state.partial, &PageInfo::partial};
}

}  // namespace

uint8_t sparse_class(const Heap& heap, uint32_t spans) {
  for (uint8_t index = 1; index < kSizeClassCount; ++index) {
    if (peek(heap.classes[index].free_blocks) >= spans * kSizeClasses[index].span_blocks) return index;
  }
  return 0;
}

uint64_t spare_pages(const Heap& heap) {
  uint64_t pages = 0;
  for (uint8_t index = 1; index < kSizeClassCount; ++index) {
    const uint32_t free_blocks = peek(heap.classes[index].free_blocks);
    const SizeClass sizes = kSizeClasses[index];
    if (free_blocks >= sizes.span_blocks) pages += uint64_t{free_blocks / sizes.span_blocks} * sizes.span_pages;
  }
  return pages;
}

Offset Arena::allocate(size_t size_bytes) const {
  Transaction& transaction = *transaction_;
  const uint8_t index = size_class_of(size_bytes);
  const Heap::Class& state = origin_.heap->classes[index];
  Page span = state.partial;
  if (span == 0) span = index == 0 ? take_extent(pages_for(size_bytes)) : add_span(index);
  if (tally_bytes_ != nullptr) transaction.edit(*tally_bytes_) += block_bytes_for(size_bytes);
  if (index == 0) return offset_of_page(span);

  const SizeClass size_class = kSizeClasses[index];
  PageInfo::Blocks& blocks = transaction.edit(info(span).blocks);
  Offset block = 0;
  if (blocks.first_free != 0) {
    block = free_block_at(span, blocks.first_free);
    // An earlier command of this transaction may have freed the block, and an abort would bring it back to life.
    if (transaction.has_reusable_blocks()) transaction.edit_bytes(&transaction.at<char>(block), size_class.block_bytes);
    blocks.first_free = transaction.edit(transaction.at<uint16_t>(block));
  } else {
    block = offset_of_page(span) + Offset{blocks.carved++} * size_class.block_bytes;
  }
  const bool full = ++blocks.live == size_class.span_blocks;
  transaction.set(state, {full ? info(span).partial.next : span, state.free_blocks - 1});
  // The next block of this size has probably left the cache by now.
  if (state.partial != 0) {
    const PageInfo::Blocks next = info(state.partial).blocks;
    const Offset within =
        next.first_free != 0 ? free_block_at(0, next.first_free) : Offset{next.carved} * size_class.block_bytes;
    prefetch_bytes(transaction.base() + offset_of_page(state.partial) + within,
                   std::min<size_t>(size_class.block_bytes, 4 * kCacheLineBytes));
  }
  return block;
}

void Arena::free(Offset block) const {
  const PageInfo* infos = transaction_->page_infos();
  if (tally_bytes_ != nullptr) transaction_->edit(*tally_bytes_) -= block_bytes(infos, block);
  if (const Page first = extent_of(infos, block); info(first).size_class == 0) {
    transaction_->expect_release(total_pages(first));
  }
  transaction_->free_later(origin_, block);
}

void Arena::free_now(Offset block) const {
  Transaction& transaction = *transaction_;
  const Page span = extent_of(transaction.page_infos(), block);
  const uint8_t index = info(span).size_class;
  if (index == 0) return release(span);

  const Heap::Class& state = origin_.heap->classes[index];
  PageInfo::Blocks& blocks = transaction.edit(info(span).blocks);
  transaction.set(transaction.at<uint16_t>(block), blocks.first_free);
  blocks.first_free = static_cast<uint16_t>((block - offset_of_page(span)) / 4 + 1);
  const uint16_t span_blocks = kSizeClasses[index].span_blocks;
  if (blocks.live-- == span_blocks) partial_list(transaction, state).push(span);
  // The last span with room is kept, or a key that comes and goes would visit the pool each time.
  if (++transaction.edit(state.free_blocks) > span_blocks && blocks.live == 0) release_span(span);
}

void Arena::clear() const {
  transaction_->settle();
  const ExtentList extents = origin_.heap->extents;
  if (extents.first == 0) return;
  transaction_->release_pages(*origin_.budget, extents);
  count_pages(-int64_t{extents.pages});
  transaction_->set(origin_.heap->extents.first, 0);
  for (const Heap::Class& state : origin_.heap->classes) {
    if (state.partial != 0) transaction_->set(state, {});
  }
}

Offset Arena::allocate_heap() const {
  const Page first = take_extent(pages_for(sizeof(Heap)));
  *transaction_->fresh<Heap>(offset_of_page(first)) = {};
  transaction_->set(info(first).holds_list, true);
  return offset_of_page(first);
}

void Arena::adopt(const Arena& from, Offset block) const {
  SHMDIS_REQUIRE(from.origin_.budget == origin_.budget && info(page_of(block)).size_class == 0);
  if (from.origin_.heap == origin_.heap) return;
  transaction_->settle();  // pending frees name the old owner
  from.detach(page_of(block));
  attach(page_of(block));
}

void Arena::compact(uint8_t size_class, FunctionRef<void(Offset from, Offset to)> moved) const {
  Transaction& transaction = *transaction_;
  const SizeClass sizes = kSizeClasses[size_class];
  const Heap::Class& state = origin_.heap->classes[size_class];
  SHMDIS_REQUIRE(state.free_blocks >= sizes.span_blocks);

  Page span = state.partial;
  Page other = span;
  for (int tries = 0; tries < 8 && other != 0; ++tries, other = info(other).partial.next) {
    if (info(other).blocks.live < info(span).blocks.live) span = other;
  }
  const PageInfo::Blocks blocks = info(span).blocks;
  std::bitset<kMostSpanBlocks> is_free;
  for (uint16_t link = blocks.first_free; link != 0; link = transaction.at<uint16_t>(free_block_at(span, link))) {
    is_free[(link - size_t{1}) * 4 / sizes.block_bytes] = true;
  }
  release_span(span);
  for (size_t index = 0; index < blocks.carved; ++index) {
    if (is_free[index]) continue;
    const Offset from = offset_of_page(span) + index * sizes.block_bytes;
    const Offset to = allocate(sizes.block_bytes);
    copy_bytes(transaction.fresh<char>(to), {&transaction.at<char>(from), sizes.block_bytes});
    moved(from, to);
  }
}

std::vector<Page> Arena::shun_sparsest_spans() const {
  std::vector<Page> shunned;
  for (uint8_t index = 1; index < kSizeClassCount; ++index) {
    const Heap::Class& state = origin_.heap->classes[index];
    const uint16_t span_blocks = kSizeClasses[index].span_blocks;
    if (state.free_blocks < span_blocks) continue;
    std::vector<Page> spans;
    size_t free_blocks = 0;
    for (Page span = state.partial; span != 0 && spans.size() < kMostRankedSpans; span = info(span).partial.next) {
      spans.push_back(span);
      free_blocks += span_blocks - info(span).blocks.live;
    }
    std::ranges::sort(spans, {}, [&](Page span) { return info(span).blocks.live; });
    const size_t sparse_count = free_blocks / span_blocks;
    shunned.insert(shunned.end(), spans.begin(), spans.begin() + static_cast<ptrdiff_t>(sparse_count));
    const PageList list = partial_list(*transaction_, state);
    for (const Page span : std::span(spans).subspan(sparse_count)) {
      list.remove(span);
      list.push(span);
    }
  }
  std::ranges::sort(shunned);
  return shunned;
}

bool Arena::release_empty_spans() const {
  bool released = false;
  for (const Heap::Class& state : origin_.heap->classes) {
    // A class keeps at most one, and others are pushed in front of it.
    Page span = state.partial;
    for (int tries = 0; tries < 8 && span != 0; ++tries, span = info(span).partial.next) {
      if (info(span).blocks.live != 0) continue;
      release_span(span);
      released = true;
      break;
    }
  }
  return released;
}

uint32_t Arena::total_pages(Page first) const {
  return info(first).pages + (info(first).holds_list ? transaction_->at<ExtentList>(offset_of_page(first)).pages : 0);
}

Page Arena::take_extent(uint64_t pages) const {
  const Page first = transaction_->take_pages(*origin_.budget, pages);
  attach(first);
  return first;
}

Page Arena::add_span(uint8_t size_class) const {
  const SizeClass sizes = kSizeClasses[size_class];
  const Page span = take_extent(sizes.span_pages);
  transaction_->set(info(span).size_class, size_class);
  for (uint8_t page = 1; page < sizes.span_pages; ++page) transaction_->set(info(span + page).pages_from_first, page);
  const Heap::Class& state = origin_.heap->classes[size_class];
  partial_list(*transaction_, state).push(span);
  transaction_->edit(state.free_blocks) += sizes.span_blocks;
  return span;
}

void Arena::attach(Page first) const {
  PageList(*transaction_, transaction_->page_infos(), origin_.heap->extents.first, &PageInfo::links).push(first);
  count_pages(total_pages(first));
}

void Arena::detach(Page first) const {
  PageList(*transaction_, transaction_->page_infos(), origin_.heap->extents.first, &PageInfo::links).remove(first);
  count_pages(-int64_t{total_pages(first)});
}

void Arena::release(Page first) const {
  detach(first);
  transaction_->set(info(first).links.next, 0);
  transaction_->release_pages(*origin_.budget, {first, total_pages(first)});
}

void Arena::release_span(Page span) const {
  const Heap::Class& state = origin_.heap->classes[info(span).size_class];
  partial_list(*transaction_, state).remove(span);
  transaction_->edit(state.free_blocks) -= kSizeClasses[info(span).size_class].span_blocks - info(span).blocks.live;
  release(span);
}

void Arena::count_pages(int64_t change) const {
  transaction_->edit(origin_.heap->extents.pages) += static_cast<uint32_t>(change);
  if (origin_.outer != nullptr) transaction_->edit(origin_.outer->pages) += static_cast<uint32_t>(change);
}

}  // namespace shmdis::shm
