// Configuration and ACL files. Each function throws std::runtime_error, which names the file and the cause.
#pragma once

#include <string>
#include <string_view>

#include "shm/function_ref.h"

namespace shmdis::compat {

// The text of an error starts with `failure`.
std::string read_text(int descriptor, const std::string& failure);
std::string read_text_file(const std::string& path, const std::string& failure);

// Visits the lines that are neither blank nor comments, counting from 1. A byte order mark is skipped.
void for_each_line(std::string_view text, const std::string& source,
                   FunctionRef<void(size_t number, std::string_view line)> visit);

// A crash leaves the old text or the new. Only its owner may read the new file. A symbolic link is followed.
void replace_file(const std::string& path, std::string_view text);

}  // namespace shmdis::compat
