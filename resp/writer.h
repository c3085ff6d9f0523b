#pragma once

#include "resp/buffer.h"
#include "shm/decimal.h"

namespace shmdis::resp {

// Appends replies to a buffer. In RESP2, each RESP3 type is written as Redis writes it there.
class Writer {
 public:
  [[nodiscard]] Buffer& buffer() { return buffer_; }
  [[nodiscard]] const Buffer& buffer() const { return buffer_; }
  [[nodiscard]] bool resp3() const { return resp3_; }
  void set_resp3(bool resp3) { resp3_ = resp3; }

  // Bytes that are RESP already.
  [[gnu::always_inline]] void raw(std::string_view bytes) { buffer_.append(bytes); }
  [[gnu::always_inline]] void ok() { raw("+OK\r\n"); }
  void simple(std::string_view text) { line('+', text); }
  // `text` starts with its code, such as "ERR".
  void error(std::string_view text) { line('-', text); }
  [[gnu::always_inline]] void integer(int64_t value) { header(':', value); }
  [[gnu::always_inline]] void bulk(std::string_view bytes) { copy_bytes(bulk_uninitialised(bytes.size()), bytes); }
  // Returns where the bytes go; fill them in before writing anything else.
  [[gnu::always_inline]] char* bulk_uninitialised(size_t size) {
    char* bytes = write_header(buffer_.reserve(kMostHeaderBytes + size + 2), '$', static_cast<int64_t>(size));
    buffer_.extend_to(copy_bytes(bytes + size, "\r\n"));
    return bytes;
  }
  void bulk_integer(int64_t value) { bulk(IntegerText(value).view()); }
  void null() { resp3_ ? raw("_\r\n") : raw("$-1\r\n"); }
  void null_array() { resp3_ ? raw("_\r\n") : raw("*-1\r\n"); }
  void boolean(bool value) { resp3_ ? raw(value ? "#t\r\n" : "#f\r\n") : integer(value ? 1 : 0); }
  void real(double value);
  // A number that is text already, as a double in RESP3.
  void real_text(std::string_view text) { resp3_ ? line(',', text) : bulk(text); }
  void big_number(std::string_view digits) { resp3_ ? line('(', digits) : bulk(digits); }
  void verbatim(std::string_view text, std::string_view format = "txt");

  void array(size_t count) { header('*', static_cast<int64_t>(count)); }
  void set(size_t count) { header(resp3_ ? '~' : '*', static_cast<int64_t>(count)); }
  void push(size_t count) { header(resp3_ ? '>' : '*', static_cast<int64_t>(count)); }
  void map(size_t pairs) { resp3_ ? header('%', static_cast<int64_t>(pairs)) : array(2 * pairs); }
  // One pair of a map.
  void field(std::string_view name, std::string_view value);
  void field(std::string_view name, int64_t value);

  // For an aggregate whose size is known only afterwards: `auto start = defer(); ...; finish_array(start, count);`.
  enum class Deferred : size_t {};
  [[nodiscard]] Deferred defer() const { return Deferred{buffer_.size()}; }
  void finish_array(Deferred start, size_t count) { insert_header(start, '*', count); }
  void finish_set(Deferred start, size_t count) { insert_header(start, resp3_ ? '~' : '*', count); }
  void finish_map(Deferred start, size_t pairs) {
    insert_header(start, resp3_ ? '%' : '*', resp3_ ? pairs : 2 * pairs);
  }

 private:
  static constexpr size_t kMostHeaderBytes = 1 + kMostIntegerChars + 2;

  [[gnu::always_inline]] static char* write_header(char* to, char kind, int64_t value) {
    *to = kind;
    return copy_bytes(write_integer(to + 1, value), "\r\n");
  }
  [[gnu::always_inline]] void header(char kind, int64_t value) {
    buffer_.extend_to(write_header(buffer_.reserve(kMostHeaderBytes), kind, value));
  }
  // Line breaks in the text become spaces, so that it cannot forge a reply.
  void line(char kind, std::string_view text);
  void insert_header(Deferred start, char kind, size_t count);

  Buffer buffer_;
  bool resp3_ = false;
};

}  // namespace shmdis::resp
