#include "redis-compat/table/command.h"

#include <strings.h>

#include <algorithm>

#include "shm/decimal.h"

namespace shmdis::compat {
namespace {

bool visit_spec(const KeySpec& spec, Words words, KeyVisitor visit) {
  const auto size = static_cast<int64_t>(words.size());
  int64_t first = spec.start;  // NOLINT(bugprone-signed-char-misuse)
  if (spec.keyword != nullptr) {
    const std::string_view keyword = spec.keyword;
    const auto found = std::find_if(words.begin() + std::min(first, size), words.end(), [&](std::string_view word) {
      return word.size() == keyword.size() && strncasecmp(word.data(), keyword.data(), word.size()) == 0;
    });
    first = found - words.begin() + 1;
  }
  if (first >= size) return true;

  int64_t last = spec.last >= 0 ? first + spec.last : size + spec.last;
  if (spec.share > 1) last = first + (size - first) / spec.share + spec.last;
  if (spec.kind == KeySpec::Kind::counted) {
    const auto count = parse_integer(words[first++]);
    if (!count || *count < 0 || *count > size) return false;
    last = first + (*count - 1) * spec.step;
  }
  if (last >= size) return false;
  for (int64_t index = first; index <= last; index += spec.step) visit(static_cast<size_t>(index), spec.flags);
  return true;
}

}  // namespace

bool for_each_key(const CommandRow& row, Words words, KeyVisitor visit) {
  if (row.find_keys != nullptr) {
    row.find_keys(words, visit);
    return true;
  }
  return std::all_of(row.keys.begin(), row.keys.end(), [&](const KeySpec& spec) {
    const bool findable = spec.kind == KeySpec::Kind::range || spec.kind == KeySpec::Kind::counted;
    return !findable || (spec.flags & kNotKey) != 0 || visit_spec(spec, words, visit);
  });
}

}  // namespace shmdis::compat
