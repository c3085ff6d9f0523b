#include "client/handle.h"

#include <pthread.h>

#include <filesystem>
#include <map>
#include <mutex>
#include <set>

namespace shmdis::client {
namespace {

thread_local std::array<char, 1024> error_text;

void set_error(std::string_view text) { *copy_bytes(error_text.data(), text.substr(0, error_text.size() - 1)) = '\0'; }

}  // namespace

// What the handles of one process share.
struct Handle::Process {
  struct Inherited {
    std::unique_ptr<Guest> guest;
    std::unique_ptr<shm::Transaction> transaction;
  };

  // Held while a file lock is being taken or dropped, and across a fork, so that the child knows of every one.
  std::mutex mutex;
  std::set<Handle*> handles;
  // One mapping of a store serves every thread.
  std::map<std::string, std::weak_ptr<const shm::Segment>> segments;
  // Never destroyed: that would act on the parent's slot, and another thread may have been in the middle of a call.
  std::vector<Inherited> inherited;

  static Process& get() {
    static Process* const process = [] {  // handles may be closed after static destructors have run
      pthread_atfork([] { get().mutex.lock(); }, [] { get().mutex.unlock(); }, [] { get().become_child(); });
      return new Process;
    }();
    return *process;
  }

  // While a child shares the lock on a slot, the parent cannot be found to have died.
  void become_child() {
    for (Handle* handle : handles) {
      if (!handle->transaction_) continue;
      handle->transaction_->disown();
      handle->remember_choices();
      inherited.push_back({std::move(handle->guest_), std::move(handle->transaction_)});
    }
    mutex.unlock();
  }

  std::shared_ptr<const shm::Segment> segment_at(const std::string& directory) {
    std::erase_if(segments, [](const auto& known) { return known.second.expired(); });
    std::shared_ptr<const shm::Segment> segment = segments[directory].lock();
    if (segment && !segment->deleted()) return segment;
    segments[directory] = segment = std::make_shared<const shm::Segment>(directory, shm::Segment::Mode::open);
    return segment;
  }
};

Handle::Handle(const char* directory) {
  if (directory == nullptr || *directory == '\0') throw Failure("no directory was given for the store");
  directory_ = std::filesystem::absolute(directory);
  try {
    attach();
  } catch (...) {
    detach();
    throw;
  }
}

Handle::~Handle() { detach(); }

void Handle::attach() {
  detach();
  Process& process = Process::get();
  {
    const std::lock_guard lock(process.mutex);
    process.handles.insert(this);
    segment_ = process.segment_at(directory_);
    transaction_ = shm::Transaction::claim_any(*segment_, compat::kFirstGuestSlot);
  }
  auto guest = std::make_unique<Guest>(*transaction_, interrupt_);
  if (database_ != "0") {
    guest->run(std::array<std::string_view, 2>{"select", database_});
    if (!guest->reply.buffer().view().starts_with('+')) {
      throw Failure(
          fmt::format("cannot attach to the store at {} again: it has no database '{}'", directory_, database_));
    }
  }
  guest->reply.set_resp3(resp3_);
  const std::lock_guard lock(process.mutex);
  guest_ = std::move(guest);
}

void Handle::detach() {
  Process& process = Process::get();
  std::unique_lock lock(process.mutex);
  remember_choices();
  std::unique_ptr<Guest> guest = std::move(guest_);
  lock.unlock();
  guest.reset();
  lock.lock();
  transaction_.reset();
  process.handles.erase(this);
}

void Handle::remember_choices() {
  if (!guest_) return;
  const partition::Database& database = *guest_->database;
  database_ = database.name.empty() ? std::to_string(database.index) : std::string(database.name);
  resp3_ = guest_->reply.resp3();
}

int Handle::fail() noexcept {
  note_error();
  try {
    throw;
  } catch (const Failure&) {
    if (guest_) return SHMDIS_FAILED;
  } catch (...) {
    if (guest_) transaction_->abort();
  }
  detach();
  segment_.reset();
  return SHMDIS_FAILED;
}

void note_error() noexcept {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    set_error("this process is out of memory");
  } catch (const std::exception& error) {
    set_error(error.what());
  } catch (const shm::OutOfMemory&) {
    set_error("OOM the store's file system is full");
  } catch (...) {
    set_error("the store could not be reached");
  }
}

const char* last_error() { return error_text.data(); }

int fail_without_handle() noexcept {
  set_error("the handle is NULL");
  return SHMDIS_FAILED;
}

}  // namespace shmdis::client
