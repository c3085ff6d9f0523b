#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shmdis::resp {

// Splits an inline command or a configuration line at white space. Inside "double quotes" a backslash introduces
// \n, \r, \t, \b, \a, \xHH or a literal character; inside 'single quotes' only \' is special. A quote may open in the
// middle of a word but must close at its end. A zero byte ends the line. Returns nullopt for unbalanced quotes.
std::optional<std::vector<std::string>> split_words(std::string_view line);

// Any bytes as one double-quoted word of printable ASCII, which split_words reads back.
std::string quote_word(std::string_view word);

}  // namespace shmdis::resp
