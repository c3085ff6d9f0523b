#include "resp/parser.h"

#include <algorithm>
#include <cstring>

#include "resp/words.h"
#include "shm/bytes.h"
#include "shm/decimal.h"

namespace shmdis::resp {
namespace {

constexpr size_t kMostLineBytes = 64 * 1024;
constexpr int64_t kMostUnauthenticatedWords = 10;
constexpr int64_t kMostUnauthenticatedBulkBytes = 16 * 1024;
constexpr size_t kKeptWords = 64 * 1024;
constexpr size_t kLeastWordBytes = 6;  // "$0\r\n\r\n"

struct Length {
  const char* next;  // null if the line is unfinished or malformed
  int64_t value;
};

}  // namespace

// Each method returns the position after what it read, or null if that is unfinished or, with `fault` set, malformed.
class Parser::Reader {
 public:
  Reader(const char* end, const Limits& limits, std::string& fault, size_t& awaited_bytes)
      : end_(end), limits_(limits), fault_(fault), awaited_bytes_(awaited_bytes) {}

  [[gnu::always_inline]] const char* word_count(const char* at, int64_t& count) {
    if (const Length length = short_length(at, '*'); length.next != nullptr && limits_.authenticated) [[likely]] {
      count = length.value;
      return length.next;
    }
    const Length length = checked_word_count(at);
    count = length.value;
    return length.next;
  }

  [[gnu::always_inline]] const char* word(const char* at, std::string_view& word) {
    Length length = short_length(at, '$');
    if (length.next == nullptr) [[unlikely]] {
      length = checked_word_size(at);
      if (length.next == nullptr) return nullptr;
    }
    if (end_ - length.next - 2 < length.value) [[unlikely]] {
      awaited_bytes_ = static_cast<size_t>(length.value) + 2 - static_cast<size_t>(end_ - length.next);
      return nullptr;
    }
    word = {length.next, static_cast<size_t>(length.value)};
    return word.end() + 2;
  }

  const char* inline_words(const char* at, std::vector<std::string>& words) {
    const char* newline = find_within_line(at, '\n', "too big inline request");
    if (newline == nullptr) return nullptr;
    std::string_view line(at, newline);
    if (line.ends_with('\r')) line.remove_suffix(1);
    auto split = split_words(line);
    if (!split) return refuse("unbalanced quotes in request").next;
    words = std::move(*split);
    return newline + 1;
  }

 private:
  // One or two digits, which no limit can forbid but that on words before AUTH.
  [[gnu::always_inline]] Length short_length(const char* at, char kind) const {
    if (end_ - at < 5) return {};
    const auto head = load<uint32_t>(at);
    const unsigned first = static_cast<uint8_t>(head >> 8) - unsigned{'0'};
    if ((head & 0xffff00ff) == (0x0a0d0000U | static_cast<uint8_t>(kind)) && first <= 9) return {at + 4, first};
    const unsigned second = static_cast<uint8_t>(head >> 16) - unsigned{'0'};
    if ((head & 0xff0000ff) == (0x0d000000U | static_cast<uint8_t>(kind)) && first - 1 <= 8 && second <= 9) {
      return {at + 5, first * 10 + second};
    }
    return {};
  }

  Length refuse(std::string_view fault) {
    fault_ = fault;
    return {};
  }

  const char* find_within_line(const char* at, char byte, std::string_view too_long) {
    const auto available = static_cast<size_t>(end_ - at);
    const void* found = std::memchr(at, byte, available);
    if (found == nullptr && available > kMostLineBytes) refuse(too_long);
    return static_cast<const char*>(found);
  }

  [[gnu::noinline]] Length checked_word_count(const char* at) {
    const char* line_end = find_within_line(at, '\r', "too big mbulk count string");
    if (line_end == nullptr || end_ - line_end < 2) return {};
    const auto count = parse_integer({at + 1, line_end});
    if (!count || *count > INT32_MAX) return refuse("invalid multibulk length");
    if (*count > kMostUnauthenticatedWords && !limits_.authenticated) return refuse("unauthenticated multibulk length");
    return {line_end + 2, *count};
  }

  [[gnu::noinline]] Length checked_word_size(const char* at) {
    const char* line_end = find_within_line(at, '\r', "too big bulk count string");
    if (line_end == nullptr || end_ - line_end < 2) return {};
    if (*at != '$') return refuse(std::string("expected '$', got '") + *at + "'");
    const auto size = parse_integer({at + 1, line_end});
    if (!size || static_cast<uint64_t>(*size) > limits_.bulk_bytes) return refuse("invalid bulk length");
    if (*size > kMostUnauthenticatedBulkBytes && !limits_.authenticated) return refuse("unauthenticated bulk length");
    return {line_end + 2, *size};
  }

  const char* const end_;
  const Limits limits_;
  std::string& fault_;
  size_t& awaited_bytes_;
};

std::string Parser::parse(std::string_view input, const Limits& limits, Batch& batch) {
  std::string fault;
  awaited_bytes_ = 0;
  Reader reader(input.end(), limits, fault, awaited_bytes_);
  batch.request_count_ = batch.word_count_ = batch.input_end_ = 0;
  batch.inline_words_.clear();
  if (batch.words_.size() > kKeptWords) batch.words_ = std::vector<std::string_view>();

  // A request that was unfinished is only checked until the rest has come, and then read again from its start.
  for (std::string_view skipped; missing_words_ > 0; --missing_words_) {
    const char* next = reader.word(input.data() + checked_bytes_, skipped);
    if (next == nullptr) return fault;
    checked_bytes_ = static_cast<size_t>(next - input.data());
  }

  size_t requests = 0;
  size_t used_words = 0;
  const auto room_for = [&](size_t count) {
    if (used_words + count > batch.words_.size()) batch.words_.resize(2 * used_words + count);
    return batch.words_.data() + used_words;
  };
  const char* start = input.data();
  // AUTH changes the limits for what follows it.
  for (const size_t most = limits.authenticated ? Batch::kMostRequests : 1; start != input.end() && requests < most;) {
    int64_t count = 0;
    const char* at = nullptr;
    if (*start == '*') [[likely]] {
      at = reader.word_count(start, count);
      if (at == nullptr) break;
      // The input ends before it can hold more words than this.
      const auto possible = static_cast<int64_t>(static_cast<size_t>(input.end() - at) / kLeastWordBytes + 1);
      std::string_view* words = room_for(static_cast<size_t>(std::clamp<int64_t>(count, 0, possible)));
      int64_t index = 0;
      for (const char* next = nullptr; index < count && (next = reader.word(at, words[index])) != nullptr; ++index) {
        at = next;
      }
      if (index < count) {
        if (requests == 0) {
          checked_bytes_ = static_cast<size_t>(at - start);
          missing_words_ = static_cast<size_t>(count - index);
          announced_words_ = static_cast<size_t>(count);
        }
        break;
      }
    } else {
      std::vector<std::string>& words = batch.inline_words_.emplace_back();
      at = reader.inline_words(start, words);
      if (at == nullptr) break;
      count = static_cast<int64_t>(words.size());
      std::copy(words.begin(), words.end(), room_for(words.size()));
    }
    start = at;
    if (count <= 0) continue;
    batch.requests_[requests++] = {static_cast<uint32_t>(used_words), static_cast<uint32_t>(count),
                                   static_cast<size_t>(start - input.data())};
    used_words += static_cast<size_t>(count);
  }
  batch.request_count_ = requests;
  batch.word_count_ = used_words;
  batch.input_end_ = static_cast<size_t>(start - input.data());
  if (requests > 0) fault.clear();
  return fault;
}

}  // namespace shmdis::resp
