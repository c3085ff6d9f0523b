#include "redis-compat/letter_case.h"

namespace shmdis::compat {
namespace {

std::string with_case(std::string_view text, char first_letter) {
  std::string changed(text);
  for (char& byte : changed) {
    if (static_cast<unsigned>((byte | 0x20) - 'a') < 26) byte = static_cast<char>((byte & 0x1f) - 1 + first_letter);
  }
  return changed;
}

}  // namespace

std::string upper_case(std::string_view text) { return with_case(text, 'A'); }
std::string lower_case(std::string_view text) { return with_case(text, 'a'); }

}  // namespace shmdis::compat
