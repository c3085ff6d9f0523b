// Doubly linked lists of extents, threaded through their PageInfos.
#pragma once

#include "shm/journal.h"

namespace shmdis::shm {

class PageList {
 public:
  using Field = PageInfo::Links PageInfo::*;

  PageList(Journal& journal, const PageInfo* infos, const Page& first, Field field)
      : journal_(journal), infos_(infos), first_(first), field_(field) {}

  void push(Page page) const {
    journal_.set(links(page).next, first_);
    if (first_ != 0) journal_.set(links(first_).previous, page);
    journal_.set(first_, page);
  }

  void remove(Page page) const {
    const PageInfo::Links old = links(page);
    if (first_ == page) return journal_.set(first_, old.next);
    journal_.set(links(old.previous).next, old.next);
    if (old.next != 0) journal_.set(links(old.next).previous, old.previous);
  }

 private:
  [[nodiscard]] const PageInfo::Links& links(Page page) const { return infos_[page].*field_; }

  Journal& journal_;
  const PageInfo* infos_;
  const Page& first_;
  Field field_;
};

}  // namespace shmdis::shm
