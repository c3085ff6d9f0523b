#include "client/python/native/codec.h"

#include <charconv>

namespace shmdis::python {
namespace {

constexpr std::string_view kLineEnd = "\r\n";

// Scripts can nest their replies deeply.
class Nesting {
 public:
  Nesting() {
    if (Py_EnterRecursiveCall(" while reading a reply") != 0) throw Raised();
  }
  ~Nesting() { Py_LeaveRecursiveCall(); }
};

Object parse_list(const Codec& codec, std::string_view& replies, int64_t size, bool raw) {
  const Nesting nesting;
  Object list(PyList_New(size));
  for (int64_t index = 0; index < size; ++index) PyList_SetItem(list.get(), index, codec.parse(replies, raw).release());
  return list;
}

Object parse_map(const Codec& codec, std::string_view& replies, int64_t size, bool raw) {
  const Nesting nesting;
  Object map(PyDict_New());
  for (int64_t index = 0; index < size; ++index) {
    const Object key = codec.parse(replies, raw);
    if (PyDict_SetItem(map.get(), key.get(), codec.parse(replies, raw).get()) != 0) throw Raised();
  }
  return map;
}

// Takes the next run of characters other than spaces, which is empty at the end.
std::string_view take_token(std::string_view& text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  const std::string_view token = text.substr(0, text.find(' '));
  text.remove_prefix(token.size());
  return token;
}

}  // namespace

Object error_text(std::string_view bytes) {
  return Object(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

Codec::Codec(PyObject* settings) {
  PyObject* encoder = nullptr;
  PyObject* error_maker = nullptr;
  const char* name = nullptr;
  const char* errors = nullptr;
  int decoding = 0;
  if (PyArg_ParseTuple(settings, "OOssp", &encoder, &error_maker, &name, &errors, &decoding) == 0) throw Raised();
  encode = Object::share(encoder);
  make_error = Object::share(error_maker);
  encoding = name;
  encoding_errors = errors;
  is_utf8 = encoding == "utf-8";
  decodes = decoding != 0;
}

Object Codec::text(std::string_view bytes, bool raw) const {
  if (raw || !decodes) return Object(PyBytes_FromStringAndSize(bytes.data(), std::ssize(bytes)));
  return Object(PyUnicode_Decode(bytes.data(), std::ssize(bytes), encoding.c_str(), encoding_errors.c_str()));
}

Object Codec::parse(std::string_view& replies, bool raw) const {
  const char type = replies.front();
  const std::string_view line = replies.substr(1, replies.find(kLineEnd) - 1);
  replies.remove_prefix(1 + line.size() + kLineEnd.size());
  int64_t number = 0;
  std::from_chars(line.begin(), line.end(), number);
  const auto take_bulk = [&] {
    const std::string_view bytes = replies.substr(0, number);
    replies.remove_prefix(number + kLineEnd.size());
    return bytes;
  };
  switch (type) {
    case '$':
      return number < 0 ? Object::none() : text(take_bulk(), raw);
    case '+':
      return text(line, raw);
    case ':':
      return Object(PyLong_FromLongLong(number));
    case '*':
    case '~':
    case '>':
      return number < 0 ? Object::none() : parse_list(*this, replies, number, raw);
    case '%':
      return parse_map(*this, replies, number, raw);
    case '_':
      return Object::none();
    case '#':
      return Object::boolean(line == "t");
    case ',':
      return Object(PyFloat_FromString(text(line, true).get()));
    case '(':
      return Object(PyNumber_Long(text(line, true).get()));
    case '=':
      return text(take_bulk().substr(std::string_view("txt:").size()), raw);
    case '-':
      return make_error(error_text(line).get());
    default:
      raise(PyExc_ValueError, "libshmdis gave a kind of reply that this package does not know");
  }
}

Word::Word(PyObject* value, const Codec& codec) {
  if (PyUnicode_CheckExact(value) && codec.is_utf8) {
    data_ = PyUnicode_AsUTF8AndSize(value, &size_);
    if (data_ != nullptr) return;
    PyErr_Clear();  // the encoder may allow surrogates
  } else if (PyLong_CheckExact(value)) {
    int overflow = 0;
    const int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
    data_ = digits_;
    size_ = std::to_chars(digits_, std::end(digits_), number).ptr - digits_;
    if (overflow == 0) return;
  }
  if (!PyBytes_CheckExact(value)) {
    encoded_ = Object(PyBytes_FromObject(codec.encode(value).get()));
    value = encoded_.get();
  }
  PyBytes_AsStringAndSize(value, const_cast<char**>(&data_), &size_);
}

void Requests::add_header(char type, size_t size) {
  char header[24] = {type};
  char* end = std::to_chars(header + 1, std::end(header) - kLineEnd.size(), size).ptr;
  text_.append(header, end + kLineEnd.copy(end, kLineEnd.size()));
}

void Requests::add_word(std::string_view word) {
  add_header('$', word.size());
  text_.append(word).append(kLineEnd);
}

void Requests::add(std::string_view name) {
  add_header('*', 1);
  add_word(name);
  name_ = name;
}

void Requests::add(std::span<PyObject* const> words) {
  if (words.empty()) raise(PyExc_ValueError, "a command needs a name");
  // A name is ASCII, whatever the encoding of values.
  const bool recodes = !codec_.is_utf8 && PyUnicode_Check(words[0]);
  const Object name = recodes ? Object(PyUnicode_AsUTF8String(words[0])) : Object::share(words[0]);
  const Word first(name.get(), codec_);
  size_t name_count = 0;
  for (std::string_view rest = first.view(); !take_token(rest).empty();) ++name_count;
  if (name_count == 0) raise(PyExc_ValueError, "a command needs a name");

  add_header('*', name_count + words.size() - 1);
  std::string_view rest = first.view();
  name_ = take_token(rest);
  add_word(name_);
  while (--name_count > 0) add_word(take_token(rest));
  for (PyObject* word : words.subspan(1)) add_word(Word(word, codec_).view());
  for (char& letter : name_) letter = static_cast<char>(letter | ('a' ^ 'A'));
}

void Requests::add(PyObject* words) {
  if (PyUnicode_Check(words) || PyBytes_Check(words)) raise(PyExc_TypeError, "a command is a sequence of words");
  const Object tuple(PySequence_Tuple(words));
  items_.resize(PyTuple_Size(tuple.get()));
  for (Py_ssize_t index = 0; PyObject * &item : items_) item = PyTuple_GetItem(tuple.get(), index++);
  add(items_);
}

}  // namespace shmdis::python
