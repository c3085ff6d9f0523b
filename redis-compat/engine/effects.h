#pragma once

#include <functional>

#include "redis-compat/clients/notes.h"
#include "resp/buffer.h"

namespace shmdis::compat {

class Engine;

enum class Mail : uint8_t {
  push,   // a RESP3 push, which a RESP2 client gets as an array
  reply,  // ends a client's wait
  lines,  // for a monitor
  alarm,  // brings a waiting client's time to retry forward
  kill,
  invalidation,  // these two are for Tracking
  broken_redirect,
};

// All that a transaction does beyond changing keys, held back so that it happens exactly when the transaction commits.
// It also hears every change to a key that has notes, which is how WATCH and blocking work with no help from handlers.
class Effects final : public partition::Observer {
 public:
  struct Mark {
    size_t letters;
    size_t ready_keys;
    size_t commit_actions;
    size_t undo_actions;
  };

  explicit Effects(Engine& engine) : engine_(engine) {}

  // Mail goes into its readers' mailboxes as part of the transaction, so it arrives in commit order.
  void send(std::span<const Address> readers, Mail kind, std::string_view payload);
  void send(const Address& reader, Mail kind, std::string_view payload) { send({&reader, 1}, kind, payload); }
  // Has a key's waiters served before the commit, as a change to it does.
  void mark_ready(const partition::Database& database, std::string_view name);
  // Runs with no lock held. It must not throw.
  void after_commit(std::function<void()> action);
  // Runs if the current command, or its transaction, is undone.
  void on_undo(std::function<void()> action);
  // Changes private state, such as a session's, in a way that is undone with the command.
  template <class T>
  void set(T& field, std::type_identity_t<T> value) {
    on_undo([&field, old = field] { field = old; });
    field = std::move(value);
  }

  [[nodiscard]] bool pending() const { return pending_; }
  [[nodiscard]] size_t mail_bytes() const { return letter_bytes_.size() + letters_.size() * sizeof(Letter); }
  [[nodiscard]] Mark mark() const {
    return {letters_.size(), ready_keys_.size(), commit_actions_.size(), undo_actions_.size()};
  }
  void roll_back(const Mark& mark);
  // Makes final what was done to private state since the mark, whatever becomes of the transaction.
  void conclude(const Mark& mark);
  // Serves the clients that wait for keys which have changed, then posts the mail.
  void committing() override;
  void committed() override;
  void aborted() override;

  // Whether any was sent to this thread since it last asked.
  bool take_own_mail_notice() { return std::exchange(sent_to_self_, false); }
  [[nodiscard]] bool has_unannounced_mail() const { return sent_to_self_ || !unrung_slots_.empty(); }
  // Tells the other threads that were sent mail.
  void ring_doorbells();

  // Reads back one message of a mailbox.
  static void open_letter(std::string_view letter, FunctionRef<void(uint64_t, Mail, std::string_view)> deliver);

 private:
  struct Letter {
    uint64_t identity;
    size_t start;
    size_t size;
  };
  struct ReadyKey {
    const partition::Database* database;
    std::string name;
    bool touched = false;  // its watchers have been dealt with
  };

  void changed(const partition::Item& item) override;
  void amended(const partition::Item& item) override;
  void replacing(const partition::Database& database, const partition::Partition& partition,
                 const partition::Database* other) override;
  void moving_notes(const partition::Item& notes, const partition::Partition& partition) override;
  void replacing_database() override;
  void happened(const partition::Item& item, Event event) override;
  void parts_expired(const partition::Item& item, std::span<const std::string_view> names) override;
  void touch(const partition::Database& database, const partition::Key& key);
  void clear();

  Engine& engine_;
  bool pending_ = false;
  bool sent_to_self_ = false;
  std::vector<Letter> letters_;
  resp::Buffer letter_bytes_;
  std::vector<ReadyKey> ready_keys_;
  std::vector<std::function<void()>> commit_actions_;
  std::vector<std::function<void()>> undo_actions_;
  std::vector<uint32_t> unrung_slots_;
};

}  // namespace shmdis::compat
