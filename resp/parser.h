#pragma once

#include <cstdint>
#include <list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace shmdis::resp {

// Whole requests, whose words are views of the input that they were parsed from.
class Batch {
 public:
  static constexpr size_t kMostRequests = 64;
  struct Request {
    uint32_t first_word;
    uint32_t word_count;
    size_t input_end;  // how much of the input this request and those before it took
  };

  [[nodiscard]] std::span<const Request> requests() const { return {requests_, request_count_}; }
  [[nodiscard]] const std::string_view* words() const { return words_.data(); }
  [[nodiscard]] size_t word_count() const { return word_count_; }
  // All the input that was used up, which may include empty requests after the last.
  [[nodiscard]] size_t input_end() const { return input_end_; }

 private:
  friend class Parser;

  Request requests_[kMostRequests];
  size_t request_count_ = 0;
  std::vector<std::string_view> words_;  // only the first word_count_ are in use
  size_t word_count_ = 0;
  size_t input_end_ = 0;
  std::list<std::vector<std::string>> inline_words_;
};

// Reads one connection's requests, in RESP or inline form. It copies nothing and allocates nothing on the word of a
// length. Input is offered again, with more after it, until it has been used up; a request that arrives in many pieces
// is still read in linear time.
class Parser {
 public:
  struct Limits {
    uint64_t bulk_bytes;
    bool authenticated;
  };

  // Replaces the batch with the requests at the start of the input. If there are none because the input is malformed,
  // returns Redis's description of the fault; otherwise an empty string.
  std::string parse(std::string_view input, const Limits& limits, Batch& batch);
  // How many words of an unfinished request have come.
  [[nodiscard]] size_t waiting_words() const { return missing_words_ == 0 ? 0 : announced_words_ - missing_words_; }
  // How much of an unfinished word the client says is still to come.
  [[nodiscard]] size_t awaited_bytes() const { return awaited_bytes_; }

 private:
  class Reader;

  // Of an unfinished request at the start of the input: how much is known to be sound, and how many words remain.
  size_t checked_bytes_ = 0;
  size_t missing_words_ = 0;
  size_t announced_words_ = 0;
  size_t awaited_bytes_ = 0;
};

}  // namespace shmdis::resp
