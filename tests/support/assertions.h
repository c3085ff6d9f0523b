#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "tests/support/process.h"
#include "tests/support/text.h"

// Predicates for EXPECT_TRUE that show the text or the program's output when they fail.
namespace shmdis::test {

// Ignores letter case.
inline testing::AssertionResult mentions(std::string_view text, std::string_view word) {
  const bool found = lower_case(text).find(lower_case(word)) != std::string::npos;
  return testing::AssertionResult(found) << "looked for \"" << word << "\" in:\n" << text;
}

inline testing::AssertionResult succeeded(const Outcome& outcome) {
  return testing::AssertionResult(outcome.status == 0) << "exit status " << outcome.status << ":\n" << outcome.output;
}

// The program chose to fail, rather than crashed or ran on, and its output has all of `words`.
inline testing::AssertionResult refused(const Outcome& outcome, const std::vector<std::string>& words) {
  if (outcome.status == 0 || outcome.status >= kSignalled || has_sanitizer_report(outcome.output)) {
    return testing::AssertionFailure() << "exit status " << outcome.status << ":\n" << outcome.output;
  }
  for (const std::string& word : words) {
    if (auto found = mentions(outcome.output, word); !found) return found;
  }
  return testing::AssertionSuccess();
}

}  // namespace shmdis::test
