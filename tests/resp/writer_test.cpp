#include "resp/writer.h"

#include <gtest/gtest.h>

#include <cmath>

#include "resp/reals.h"
#include "tests/support/random.h"

namespace shmdis::test {
namespace {

using resp::Writer;

TEST(Buffer, AgreesWithAString) {
  Random random(1);
  resp::Buffer buffer;
  std::string model;
  for (int round = 0; round < 5000; ++round) {
    const std::string bytes(random.below(300), static_cast<char>(round));
    buffer.append(bytes);
    model += bytes;
    const size_t consumed = random.below(std::min<size_t>(model.size(), 400) + 1);
    buffer.consume(consumed);
    model.erase(0, consumed);
    ASSERT_TRUE(buffer.view() == model);
  }
  EXPECT_LT(buffer.capacity(), 32'000U) << "consumed space is used again";
  buffer.release();
  EXPECT_EQ(buffer.capacity(), 0U);
}

TEST(Writer, WritesEachTypeInBothProtocols) {
  struct Case {
    void (*write)(Writer&);
    std::string resp2;
    std::string resp3 = resp2;
  };
  const Case cases[] = {
      {[](Writer& out) { out.ok(); }, "+OK\r\n"},
      {[](Writer& out) { out.error("ERR a\r\n+b"); }, "-ERR a  +b\r\n"},
      {[](Writer& out) { out.integer(INT64_MIN); }, ":-9223372036854775808\r\n"},
      {[](Writer& out) { out.bulk(""); }, "$0\r\n\r\n"},
      {[](Writer& out) { out.bulk(std::string(1000, 'x')); }, "$1000\r\n" + std::string(1000, 'x') + "\r\n"},
      {[](Writer& out) { out.bulk_integer(-12); }, "$3\r\n-12\r\n"},
      {[](Writer& out) { out.null(); }, "$-1\r\n", "_\r\n"},
      {[](Writer& out) { out.null_array(); }, "*-1\r\n", "_\r\n"},
      {[](Writer& out) { out.boolean(true); }, ":1\r\n", "#t\r\n"},
      {[](Writer& out) { out.real(1.5); }, "$3\r\n1.5\r\n", ",1.5\r\n"},
      {[](Writer& out) { out.big_number("12"); }, "$2\r\n12\r\n", "(12\r\n"},
      {[](Writer& out) { out.verbatim("hi"); }, "$2\r\nhi\r\n", "=6\r\ntxt:hi\r\n"},
      {[](Writer& out) { out.set(3); }, "*3\r\n", "~3\r\n"},
      {[](Writer& out) { out.push(3); }, "*3\r\n", ">3\r\n"},
      {[](Writer& out) { out.map(50); }, "*100\r\n", "%50\r\n"},
      {[](Writer& out) {
         const auto outer = out.defer();
         out.simple("k");
         out.finish_set(out.defer(), 0);
         out.finish_map(outer, 1);
       },
       "*2\r\n+k\r\n*0\r\n", "%1\r\n+k\r\n~0\r\n"},
  };
  for (const Case& each : cases) {
    for (const bool resp3 : {false, true}) {
      Writer out;
      out.set_resp3(resp3);
      out.raw("sent+waiting\r\n");
      out.buffer().consume(4);
      each.write(out);
      EXPECT_EQ(out.buffer().view(), "+waiting\r\n" + (resp3 ? each.resp3 : each.resp2));
    }
  }
}

std::string text_of(double value) {
  char text[resp::kMostDoubleChars];
  return {text, resp::write_double(text, value)};
}

// Each is what Redis 8.8 answers to ZSCORE for that number.
TEST(Reals, AreLaidOutAsRedisDoes) {
  for (const char* text : {"0",
                           "3",
                           "-1.5",
                           "0.1",
                           "0.30000000000000004",
                           "6832.7050247026345",
                           "100000000000000000",
                           "4611686018427387904",
                           "9223372036854776000",
                           "1e+19",
                           "1e+22",
                           "12345678901234568000000",
                           "1.2345678901234568e+24",
                           "0.000001",
                           "1e-7",
                           "1.5e-6",
                           "0.00123456789",
                           "1.23456789e-4",
                           "1234.56789012",
                           "1.23456789012e+4",
                           "123456.789",
                           "1700000000.123456",
                           "5e-324",
                           "1.7976931348623157e+308",
                           "2.2250738585072014e-308",
                           "inf",
                           "-inf"}) {
    EXPECT_EQ(text_of(resp::parse_double(text).value()), text);
  }
}

TEST(Reals, ReadBackExactly) {
  Random random(1);
  for (int round = 0; round < 50'000; ++round) {
    const double value = round % 2 == 0 ? std::bit_cast<double>(random.next())
                                        : std::ldexp(random.between(-99'999, 99'999), random.between(-40, 70));
    if (std::isnan(value)) continue;
    ASSERT_EQ(resp::parse_double(text_of(value)), value);
  }
}

TEST(Reals, AreReadAsStrtodReadsThem) {
  const std::pair<const char*, double> accepted[] = {
      {"+1", 1},    {".5", 0.5},        {"5.", 5},  {"0x10", 16},
      {"1E2", 100}, {"+inf", HUGE_VAL}, {"007", 7}, {"-Infinity", -HUGE_VAL}};
  for (const auto& [text, value] : accepted) {
    EXPECT_EQ(resp::parse_double(text), value) << text;
    EXPECT_EQ(resp::parse_long_double(text), value) << text;
  }
  for (const char* text : {"", " 1", "1 ", "nan", "-nan", "1e", "e1", "1e99999", "1e-99999", "1,5", "--1"}) {
    EXPECT_EQ(resp::parse_double(text), std::nullopt) << text;
    EXPECT_EQ(resp::parse_long_double(text), std::nullopt) << text;
  }
}

TEST(Reals, LongDoublesHaveNoExponent) {
  EXPECT_EQ(resp::format_long_double(10.5L + 0.1L), "10.6");
  EXPECT_EQ(resp::format_long_double(-3), "-3");
  EXPECT_EQ(resp::format_long_double(1e20L), "100000000000000000000");
  EXPECT_EQ(resp::format_long_double(-1e-20L), "0");
}

}  // namespace
}  // namespace shmdis::test
