#include "resp/buffer.h"

#include <algorithm>
#include <new>

namespace shmdis::resp {

void Buffer::grow(size_t size) {
  const size_t used = this->size();
  if (used + size > most_bytes_) throw std::bad_alloc();
  auto consumed = static_cast<size_t>(begin_ - storage_);
  if (consumed > 0 && consumed >= used) {
    std::memcpy(storage_, begin_, used);
    begin_ = storage_;
    end_ = begin_ + used;
    consumed = 0;
    if (size <= room()) return;
  }
  const size_t wanted = std::max({consumed + used + size, capacity() + capacity() / 2, size_t{512}});
  char* storage = static_cast<char*>(std::realloc(storage_, wanted));
  if (storage == nullptr) throw std::bad_alloc();
  storage_ = storage;
  begin_ = storage + consumed;
  end_ = begin_ + used;
  limit_ = storage + wanted;
}

}  // namespace shmdis::resp
