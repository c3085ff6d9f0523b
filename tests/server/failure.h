#pragma once

#include <stdexcept>
#include <string>

namespace shmdis::test {

// The text of the error that `action` throws.
template <typename Action>
std::string failure_of(const Action& action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "no failure";
}

}  // namespace shmdis::test
