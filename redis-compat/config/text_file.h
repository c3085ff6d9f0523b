// Configuration and ACL files. Each function throws std::runtime_error, which names the file and the cause.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "shm/function_ref.h"

namespace shmdis::compat {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// The text of an error starts with `failure`.
std::string read_text(int descriptor, const std::string& failure);
std::string read_text_file(const std::string& path, const std::string& failure);

// Removes the first line from the text, and returns it without its end.
std::string_view take_line(std::string_view& text);
// Visits the lines that are neither blank nor comments, counting from 1. A byte order mark is skipped.
void for_each_line(std::string_view text, const std::string& source,
                   FunctionRef<void(size_t number, std::string_view line)> visit);

// Does not throw: on failure errno says why.
bool write_all(int descriptor, std::string_view text);

enum class Readers : uint8_t { owner, as_before };
// A crash leaves the old text or the new. A symbolic link is followed.
void replace_file(const std::string& path, std::string_view text, Readers readers = Readers::owner);

}  // namespace shmdis::compat
