#include "resp/writer.h"

#include <algorithm>

#include "resp/reals.h"

namespace shmdis::resp {

void Writer::line(char kind, std::string_view text) {
  char* to = buffer_.reserve(text.size() + 3);
  *to++ = kind;
  to = std::replace_copy_if(
      text.begin(), text.end(), to, [](char byte) { return byte == '\r' || byte == '\n'; }, ' ');
  buffer_.extend_to(copy_bytes(to, "\r\n"));
}

void Writer::real(double value) {
  char text[kMostDoubleChars];
  real_text({text, write_double(text, value)});
}

void Writer::field(std::string_view name, std::string_view value) {
  bulk(name);
  bulk(value);
}

void Writer::field(std::string_view name, int64_t value) {
  bulk(name);
  integer(value);
}

void Writer::verbatim(std::string_view text, std::string_view format) {
  if (!resp3_) return bulk(text);
  header('=', static_cast<int64_t>(format.size() + 1 + text.size()));
  raw(format);
  raw(":");
  raw(text);
  raw("\r\n");
}

void Writer::insert_header(Deferred start, char kind, size_t count) {
  char text[kMostHeaderBytes];
  const std::string_view header(text, write_header(text, kind, static_cast<int64_t>(count)));
  char* const end = buffer_.reserve(header.size());
  char* const at = buffer_.data() + static_cast<size_t>(start);
  std::memmove(at + header.size(), at, static_cast<size_t>(end - at));
  copy_bytes(at, header);
  buffer_.extend_to(end + header.size());
}

}  // namespace shmdis::resp
