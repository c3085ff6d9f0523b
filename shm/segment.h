#pragma once

#include <stdexcept>
#include <string>

#include "shm/descriptor.h"
#include "shm/layout.h"

namespace shmdis::shm {

inline constexpr uint64_t kHugePageBytes = 2 * 1024 * 1024;
// Raise it with any change to what a store holds, in any layer.
extern const uint32_t kFormatVersion;
// In a store's directory, where its server listens for `shmdis upgrade`.
inline constexpr const char* kUpgradeSocketName = "upgrade";

// A store that cannot be opened or used. The text names the cause and the remedy.
class StoreError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class OtherFormat : public StoreError {
 public:
  OtherFormat(const std::string& text, uint64_t seal) : StoreError(text), seal(seal) {}

  uint64_t seal;  // see Control
};

// A store's directory and its two files, mapped side by side. The mapping is far larger than the files, which grow
// into it and have holes where memory was given back. Everything is reached through descriptors, so a store keeps
// working, in forked children too, after its files are deleted.
class Segment {
 public:
  enum class Mode : uint8_t {
    open,    // an existing store
    create,  // one that belongs to this user, made if missing
  };

  // Throws StoreError, leaving the files untouched, if they are not a sound store of this format version.
  Segment(std::string directory, Mode mode);
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment();

  // Whether the directory holds a store's files, in any state.
  static bool exists(const std::string& directory);
  // Whether any slot from `first_slot` on is taken.
  static bool in_use(const std::string& directory, uint32_t first_slot = 0);
  // The memory that a store's files hold.
  static uint64_t held_bytes(const std::string& directory);
  // Removes a store in any state, and nothing else. Throws StoreError if one of its first `slots` is in use.
  static void destroy(const std::string& directory, uint32_t slots = kSlots);

  [[nodiscard]] const char* base() const { return base_; }
  [[nodiscard]] const Control& control() const { return *reinterpret_cast<const Control*>(base_); }
  [[nodiscard]] const PageInfo* page_infos() const;  // indexed by Page
  [[nodiscard]] const std::string& directory() const { return directory_; }
  [[nodiscard]] uint64_t held_bytes() const;
  [[nodiscard]] bool deleted() const;
  void seal(uint64_t fingerprint) const { poke(control().seal, fingerprint); }
  // Lets the members of a group, given by name or number, open the store. With none, only its owner may.
  void share_with(const std::string& group) const;

  // Puts memory behind a range, so that touching it cannot raise SIGBUS. False if there is none to be had.
  [[nodiscard]] bool back(Offset start, uint64_t size_bytes) const;
  // Gives a range's memory back to the system.
  void punch(Offset start, uint64_t size_bytes) const;
  // Asks for one huge page in place of the small ones from `start`, unless some of them are holes.
  void make_huge(Offset start) const;

  // A new open file description of the control file, to hold slot locks.
  [[nodiscard]] Descriptor reopen_control() const;
  // Opens a FIFO in the store's directory for reading and writing, making it if need be.
  [[nodiscard]] Descriptor open_doorbell(uint32_t index) const;
  // For one who does not keep it open. Never waits, whether or not anyone listens.
  void ring_doorbell(uint32_t index) const;

 private:
  void open_files(Mode mode);
  void format() const;
  [[nodiscard]] Descriptor find_doorbell(uint32_t index) const;
  [[nodiscard]] Header read_header() const;
  void map(const Header& header);

  std::string directory_;
  Descriptor directory_file_;
  Descriptor control_file_;
  Descriptor data_file_;
  char* base_ = nullptr;
  uint64_t mapping_bytes_ = 0;
};

// Takes the lock on `count` slots from `first` without waiting. The kernel drops it when its holder dies.
bool try_lock_slots(const Descriptor& control_file, uint32_t first, uint32_t count = 1);
void unlock_slot(const Descriptor& control_file, uint32_t index);

}  // namespace shmdis::shm
