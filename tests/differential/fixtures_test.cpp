#include <gtest/gtest.h>

#include <filesystem>

#include "tests/support/samples.h"
#include "tests/support/server.h"
#include "tests/support/text.h"

namespace shmdis::test {
namespace {

// These files are never made again: every release must open them as they are.
TEST(Fixtures, OpenAndHoldWhatTheirCommandsMake) {
  for (const std::string name : {"shmdis-0.1", "redis-6.2"}) {
    const std::string fixture = SHMDIS_SOURCE_DIRECTORY "/tests/fixtures/" + name;
    Server model;
    Client client = model.connect();
    for (const std::string& line : split(read_file(fixture + ".txt"), '\n')) ASSERT_FALSE(client(line).is_error());
    const Contents expected = describe_contents(client);
    ASSERT_GT(expected.size(), 5);

    Server server({}, {.start = false});
    std::filesystem::copy_file(fixture + ".rdb", server.path("dump.rdb"));
    server.start();
    client = server.connect();
    EXPECT_EQ(first_difference(describe_contents(client), expected), "") << name;
  }
}

}  // namespace
}  // namespace shmdis::test
