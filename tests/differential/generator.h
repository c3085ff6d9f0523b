#pragma once

#include <cstdint>
#include <string_view>

#include "tests/differential/family.h"
#include "tests/differential/vocabulary.h"
#include "tests/support/random.h"

namespace shmdis::test {

// Makes commands from the patterns that family.h describes. None of them, however mutated, asks for a huge allocation
// or reply, or for a time to live that could end, or tie with another, during the test.
class Generator {
 public:
  Generator(const Family& family, Random& random, Client& redis)
      : family_(family), random_(random), vocabulary_(family, random, redis) {}

  Command generate(std::string_view pattern, bool may_mutate);

 private:
  void expand(std::string_view pattern, Command& command);
  void expand_group(std::string_view opening, std::string_view body, Command& command);
  void mutate(std::string_view pattern, Command& command);
  void defuse(Command& command);

  const Family& family_;
  Random& random_;
  Vocabulary vocabulary_;
  int last_count_ = 1;
  std::int64_t ttl_sequence_ = 0;
};

}  // namespace shmdis::test
