#include "redis-compat/event_classes.h"

namespace shmdis::compat {
namespace {

// In the order of their bits, which is the order in which Redis prints them.
constexpr std::string_view kLetters = "g$lshzxetdanocKEmSTIV";

}  // namespace

std::optional<uint32_t> parse_event_classes(std::string_view letters) {
  uint32_t classes = 0;
  for (const char letter : letters) {
    const size_t bit = kLetters.find(letter);
    if (letter != 'A' && bit == std::string_view::npos) return std::nullopt;
    classes |= letter == 'A' ? kEventAll : 1U << bit;
  }
  return classes;
}

std::string spell_event_classes(uint32_t classes) {
  std::string letters;
  for (size_t bit = 0; bit < kLetters.size(); ++bit) {
    if ((classes >> bit & 1U) != 0) letters += kLetters[bit];
  }
  return letters;
}

std::string abbreviate_event_classes(uint32_t classes) {
  if ((classes & kEventAll) != kEventAll) return spell_event_classes(classes);
  return 'A' + spell_event_classes(classes & ~(kEventAll | kEventNewKey | kEventOverwritten | kEventTypeChanged));
}

}  // namespace shmdis::compat
