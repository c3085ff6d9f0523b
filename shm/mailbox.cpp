#include "shm/mailbox.h"

namespace shmdis::shm {

void Mailbox::post(const Arena& arena, std::string_view message) const {
  Transaction& transaction = arena.transaction();
  const Offset block = arena.allocate((sizeof(Message) + message.size() + 7) & ~size_t{7});
  *transaction.fresh<Message>(block) = {0, message.size()};
  copy_bytes(transaction.fresh<char>(block + sizeof(Message)), message);
  transaction.set(first_ == 0 ? first_ : transaction.at<Message>(last_).next, block);
  transaction.set(last_, block);
}

std::string_view Mailbox::take(const Arena& arena) const {
  const auto& message = arena.transaction().at<Message>(first_);
  arena.free(first_);
  arena.transaction().set(first_, message.next);
  return {reinterpret_cast<const char*>(&message + 1), message.size};
}

void Mailbox::for_each_block(const Journal& journal, FunctionRef<void(Offset)> visit) const {
  for (Offset block = first_; block != 0; block = journal.at<Message>(block).next) visit(block);
}

}  // namespace shmdis::shm
