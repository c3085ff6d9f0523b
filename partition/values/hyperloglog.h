// A sketch that estimates how many distinct elements it has been given. It is a string in Redis's format, byte for
// byte, so GET and SET move it between the two. A client can SET any bytes, so nothing here trusts them.
//
// The 16-byte header is "HYLL", 0 for dense or 1 for sparse, three spare bytes, and the last estimate as a
// little-endian word whose top bit says that it is stale. Then come 16384 registers. In the dense form each has six
// bits, packed from the low end of each byte. The sparse form is a list of runs of equal registers:
//
//   00nnnnnn            n + 1 zeros
//   01nnnnnn nnnnnnnn   n + 1 zeros
//   1vvvvvnn            n + 1 registers that hold v + 1
#pragma once

#include <array>
#include <string>

#include "partition/item.h"

namespace shmdis::partition {

// A sketch's registers, one to a byte.
struct alignas(64) Registers : std::array<uint8_t, 16384> {
  void add(std::string_view element);
  [[nodiscard]] uint64_t estimate() const;
};

class HyperLogLog {
 public:
  enum class Outcome : uint8_t { unchanged, changed, corrupt };

  // Checks the header and size only. Broken runs are found by the operation that meets them.
  static bool is_sketch(std::string_view value);

  // The key is missing or holds a sketch. A sparse sketch turns dense rather than grow past `most_sparse_bytes`.
  HyperLogLog(Item& item, size_t most_sparse_bytes) : item_(item), most_sparse_bytes_(most_sparse_bytes) {}

  [[nodiscard]] bool is_dense() const;
  // Raises each of the registers to this sketch's. False if it is corrupt.
  [[nodiscard]] bool merge_into(Registers& registers) const;
  // The runs of a sparse sketch in Redis's notation, such as "Z:8436 v:1,1 z:9". Nothing if it is corrupt.
  [[nodiscard]] std::optional<std::string> describe_runs() const;
  // Remembers the estimate in the value until the next change. Nothing if it is corrupt.
  std::optional<uint64_t> count();

  // Both create the key if it is missing, which is a change.
  Outcome add(std::span<const std::string_view> elements);
  // The registers must include this sketch's own. With `dense`, it takes that form whatever its size.
  void assign(const Registers& registers, bool dense);
  // Changes only the form. The registers must be this sketch's own.
  void make_dense(const Registers& registers);

 private:
  // A place in the sparse form: where a run is, and its first register.
  struct Place {
    size_t offset;
    size_t first;
  };

  [[nodiscard]] std::string_view bytes() const { return draft_.empty() ? item_.value() : draft_; }
  void start_draft();
  void store_draft();
  void save();
  Outcome raise(size_t index, uint8_t rank);
  Outcome raise_sparse(size_t index, uint8_t rank);
  void join_runs(size_t offset);
  void draft_dense(const Registers& registers);

  Item& item_;
  size_t most_sparse_bytes_;
  std::string draft_;  // changes that move bytes are made in this copy, and stored once
  Place resume_{};     // just before the last change, so that ascending changes read the runs only once
};

}  // namespace shmdis::partition
