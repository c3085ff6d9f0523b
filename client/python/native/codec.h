// Python values to RESP requests, and RESP replies to Python values.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "client/python/native/objects.h"

namespace shmdis::python {

struct Codec {
  // From the tuple (encode, make_error, encoding, encoding_errors, decodes).
  explicit Codec(PyObject* settings);

  [[nodiscard]] Object text(std::string_view bytes, bool raw = false) const;
  // Takes one reply from the front of `replies`, which libshmdis wrote. An error reply gives an exception object.
  [[nodiscard]] Object parse(std::string_view& replies, bool raw = false) const;

  Object encode;  // makes a bytes-like object of any value that Word has no short cut for, or raises
  Object make_error;
  std::string encoding;
  std::string encoding_errors;
  bool is_utf8 = false;
  bool decodes = false;
};

// The bytes of one argument, which must outlive it.
class Word {
 public:
  Word(PyObject* value, const Codec& codec);
  Word(const Word&) = delete;
  Word& operator=(const Word&) = delete;

  [[nodiscard]] const char* data() const { return data_; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] std::string_view view() const { return {data_, size()}; }

 private:
  const char* data_ = nullptr;
  Py_ssize_t size_ = 0;
  Object encoded_;
  char digits_[20];
};

class Requests {
 public:
  explicit Requests(const Codec& codec) : codec_(codec) { text_.reserve(256); }

  // The first word may be several, as in "CONFIG GET".
  void add(std::span<PyObject* const> words);
  void add(PyObject* words);
  void add(std::string_view name);

  [[nodiscard]] std::string_view text() const { return text_; }
  // Of the last one added, in lower case.
  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] bool runs_script() const { return name_.starts_with("eval") || name_.starts_with("fcall"); }

 private:
  void add_header(char type, size_t size);
  void add_word(std::string_view word);

  const Codec& codec_;
  std::string text_;
  std::string name_;
  std::vector<PyObject*> items_;  // kept only for its capacity
};

// An error may quote a key, which need not be UTF-8.
Object error_text(std::string_view bytes);

}  // namespace shmdis::python
