#include <gtest/gtest.h>

#include "tests/differential/family.h"
#include "tests/differential/generator.h"
#include "tests/support/assertions.h"
#include "tests/support/replication.h"
#include "tests/support/text.h"

namespace shmdis::test {

namespace {

bool can_be_followed(const Command& command, bool valkey) {
  // Valkey lets a group have read more entries than were ever added. Redis and shmdis do not.
  if (valkey && mentions(lower_case(command.encode()), "entriesread")) return false;
  // Reading a pending entry again raises its count of deliveries on the primary alone.
  const std::vector<std::string>& words = command.words;
  return lower_case(words[0]) != "xreadgroup" ||
         (words.size() > 3 && words.end()[-3] == "STREAMS" && words.back() == ">");
}

// A primary tells no replica of a consumer that XCLAIM or XAUTOCLAIM made and gave nothing.
void delete_idle_consumers(Client& primary) {
  const Reply page = primary("SCAN 0 COUNT 100000 TYPE stream");
  for (const Reply& key : page[1].elements) {
    for (const Reply& group : primary({"XINFO", "GROUPS", key.text}).elements) {
      const std::string& name = group.field("name").text;
      for (const Reply& consumer : primary({"XINFO", "CONSUMERS", key.text, name}).elements) {
        if (consumer.field("pending") == 0)
          primary({"XGROUP", "DELCONSUMER", key.text, name, consumer.field("name").text});
      }
    }
  }
}

}  // namespace

void follow_through(const Family& family, bool valkey, std::int64_t seed, std::int64_t length) {
  constexpr int kCommandsBetweenLooks = 300;
  const Server primary(primary_options({"--locale-collate", "C"}), {.redis = true, .valkey = valkey});
  const Server replica(replica_options(primary));
  ASSERT_TRUE(catches_up(replica, primary));
  Client client = primary.connect();
  Client observer = primary.connect();
  Random random(static_cast<std::uint64_t>(seed));
  Generator generator(family, random, observer);
  std::vector<const Form*> lottery;
  for (const Form& form : family.forms) lottery.insert(lottery.end(), form.weight, &form);

  for (const char* pattern : family.prefill) client(generator.generate(pattern, false));
  for (std::int64_t sent = 1; sent <= length; ++sent) {
    const Form* form = random.pick(lottery);
    const Command command = generator.generate(form->pattern, form->mutate);
    const bool meets_bug = family.meets_redis_bug != nullptr && family.meets_redis_bug(command);
    if (!meets_bug && can_be_followed(command, valkey)) form->comparison.ask(client, command);
    if (sent % kCommandsBetweenLooks != 0 && sent != length) continue;
    delete_idle_consumers(observer);
    ASSERT_TRUE(becomes_equal(replica, primary)) << "following " << (valkey ? "Valkey" : "Redis")
                                                 << " with SHMDIS_TEST_SEED=" << seed << ", by command " << sent;
  }
  EXPECT_EQ(observer.info_number("sync_full"), 1);
}

}  // namespace shmdis::test
