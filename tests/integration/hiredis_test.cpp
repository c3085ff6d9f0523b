// The server as a client library that we did not write sees it.
#include <gtest/gtest.h>
#include <hiredis/hiredis.h>

#include <memory>

#include "tests/support/server.h"

namespace shmdis::test {
namespace {

using Context = std::unique_ptr<redisContext, decltype(&redisFree)>;
using HiredisReply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;

HiredisReply next_reply(const Context& context) {
  void* reply = nullptr;
  if (redisGetReply(context.get(), &reply) != REDIS_OK) throw std::runtime_error(context->errstr);
  return {static_cast<redisReply*>(reply), freeReplyObject};
}

HiredisReply call(const Context& context, const char* format, auto... arguments) {
  redisAppendCommand(context.get(), format, arguments...);
  return next_reply(context);
}

std::string text(const redisReply& reply, int type) {
  EXPECT_EQ(reply.type, type);
  return {reply.str, reply.len};
}

class Hiredis : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    context_.reset(GetParam() == "tcp" ? redisConnect("127.0.0.1", server_.port())
                                       : redisConnectUnix((scratch_ / "socket").c_str()));
    ASSERT_EQ(context_->err, 0) << context_->errstr;
    redisSetTimeout(context_.get(), {.tv_sec = 30});
  }

  ScratchDirectory scratch_;
  Server server_{{"--unixsocket", scratch_ / "socket"}};
  Context context_{nullptr, redisFree};
};

TEST_P(Hiredis, ReadsEveryKindOfReply) {
  EXPECT_EQ(text(*call(context_, "SET name %s", "two words"), REDIS_REPLY_STATUS), "OK");
  EXPECT_EQ(text(*call(context_, "INCR name"), REDIS_REPLY_ERROR), "ERR value is not an integer or out of range");
  EXPECT_EQ(call(context_, "DECRBY n %lld", 1LL << 62)->integer, -(1LL << 62));
  const HiredisReply values = call(context_, "MGET name missing");
  ASSERT_EQ(values->elements, 2);
  EXPECT_EQ(text(*values->element[0], REDIS_REPLY_STRING), "two words");
  EXPECT_EQ(values->element[1]->type, REDIS_REPLY_NIL);
}

TEST_P(Hiredis, KeysAndValuesAreBinarySafe) {
  const std::string key("\0a\r\n\xff", 5);
  for (const std::size_t size_bytes : {0, 1, 256, 70'000, 5'000'000}) {
    std::string value(size_bytes, 0);
    for (std::size_t i = 0; i < size_bytes; ++i) value[i] = static_cast<char>(i + i / 256);
    call(context_, "SET %b %b", key.data(), key.size(), value.data(), value.size());
    EXPECT_TRUE(text(*call(context_, "GET %b", key.data(), key.size()), REDIS_REPLY_STRING) == value) << size_bytes;
  }
  EXPECT_EQ(call(context_, "GET %b", key.data(), key.size() - 1)->type, REDIS_REPLY_NIL);
}

TEST_P(Hiredis, PipelinedRepliesKeepTheirOrder) {
  constexpr int kRounds = 10'000;
  for (int i = 1; i <= kRounds; ++i) {
    redisAppendCommand(context_.get(), "INCR counter");
    redisAppendCommand(context_.get(), "SET key:%d %d", i, i);
    redisAppendCommand(context_.get(), "GET key:%d", i);
  }
  for (int i = 1; i <= kRounds; ++i) {
    ASSERT_EQ(next_reply(context_)->integer, i);
    ASSERT_EQ(text(*next_reply(context_), REDIS_REPLY_STATUS), "OK");
    ASSERT_EQ(text(*next_reply(context_), REDIS_REPLY_STRING), std::to_string(i));
  }
}

INSTANTIATE_TEST_SUITE_P(Transports, Hiredis, testing::Values("tcp", "unix"),
                         [](const auto& transport) { return transport.param; });

}  // namespace
}  // namespace shmdis::test
