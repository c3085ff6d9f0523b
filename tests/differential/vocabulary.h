#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tests/differential/family.h"
#include "tests/support/random.h"

namespace shmdis::test {

// Deadlines that commands name outright start here, in the year 3554: later than any made from the clock, and
// still within what a hash field can hold.
inline constexpr std::int64_t kFixedDeadlinesSeconds = 50'000'000'000;

// Gives the words that placeholders stand for. The pools are small, so that commands meet each other's data.
class Vocabulary {
 public:
  // `redis` is a spare connection, for words that depend on the data.
  Vocabulary(const Family& family, Random& random, Client& redis);

  // `command` holds the words drawn so far. Throws if the placeholder is unknown.
  std::string draw(const std::string& placeholder, const Command& command);

 private:
  std::string key();
  std::string value();
  std::string member();
  std::string score();
  std::string bytes(int size_bytes);
  std::string number(int low, int high) { return std::to_string(random_.between(low, high)); }

  const Family& family_;
  Random& random_;
  Client& redis_;
  std::map<std::string, std::vector<std::string>> lists_;
  int span_;  // How many different members there are, and so about how far indexes, counts and scores reach.
};

}  // namespace shmdis::test
