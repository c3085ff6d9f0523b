#include "tests/support/samples.h"

#include <fmt/core.h>

#include <set>
#include <stdexcept>

#include "tests/support/random.h"

namespace shmdis::test {
namespace {

constexpr int64_t kYear2500Ms = 16'725'225'600'000;

void run_all(Client& client, const std::vector<Command>& commands) {
  const std::vector<Reply> replies = client.pipeline(commands);
  for (size_t index = 0; index < replies.size(); ++index) {
    if (replies[index].is_error()) throw std::runtime_error(commands[index].describe() + ": " + replies[index].text);
  }
}

// One of each size of integer and of string that some encoding treats differently.
std::vector<std::string> awkward_texts() {
  std::vector<std::string> texts = {"", "-0", "007", "1.5", "9223372036854775808", std::string("\0\xff\r\n", 4)};
  for (const int64_t bound : {0L, 12L, 127L, 4095L, 32767L, 8388607L, 2147483647L, INT64_MAX - 1}) {
    for (const int64_t number : {bound, bound + 1, -bound - 1, -bound - 2}) texts.push_back(std::to_string(number));
  }
  return texts;
}

std::string noise(size_t size) {
  Random random(size);
  std::string text(size, '\0');
  for (char& byte : text) byte = static_cast<char>(random.next());
  return text;
}

void add_collections(std::vector<Command>& commands, const std::string& name, const std::vector<std::string>& texts) {
  const std::string scores[] = {"0", "-inf", "inf", "1.5", "-7", "1e300", "0.1", "4294967296"};
  for (size_t index = 0; index < texts.size(); ++index) {
    const std::string& text = texts[index];
    commands.push_back({"RPUSH", name + ":list", text});
    commands.push_back({"SADD", name + ":set", text});
    commands.push_back({"HSET", name + ":hash", text, texts[texts.size() - 1 - index]});
    commands.push_back({"ZADD", name + ":zset", scores[index % std::size(scores)], text});
    const std::string id = fmt::format("{}-{}", 1 + index / 3 * 1'000'000'007, 1 + index % 3 * 300);
    Command& add = commands.emplace_back(Command{"XADD", name + ":stream", id, "field", text});
    if (index % 5 == 1) add.words.insert(add.words.end(), {text, "other"});
  }
  const std::string stream = name + ":stream";
  commands.insert(commands.end(), {"XGROUP CREATE " + stream + " busy 0", "XGROUP CREATE " + stream + " idle $",
                                   "XREADGROUP GROUP busy ann COUNT 4 STREAMS " + stream + " >",
                                   "XREADGROUP GROUP busy bob COUNT 3 STREAMS " + stream + " >",
                                   "XCLAIM " + stream + " busy bob 0 1-301", "XACK " + stream + " busy 1-601",
                                   "XGROUP CREATECONSUMER " + stream + " idle eve", "XDEL " + stream + " 1-1 1-601"});
}

std::string describe_stream(Client& client, const std::string& key) {
  std::string text = client({"XRANGE", key, "-", "+"}).plain();
  const Reply info = client({"XINFO", "STREAM", key});
  for (const char* name : {"length", "last-generated-id", "max-deleted-entry-id", "entries-added"}) {
    text += ' ' + info.field(name).plain();
  }
  for (const Reply& group : client({"XINFO", "GROUPS", key}).elements) {
    const std::string& name = group.field("name").text;
    for (const char* field : {"name", "last-delivered-id", "entries-read"}) text += ' ' + group.field(field).plain();
    for (const Reply& consumer : client({"XINFO", "CONSUMERS", key, name}).elements) {
      text += ' ' + consumer.field("name").text;
    }
    for (const Reply& pending : client({"XPENDING", key, name, "-", "+", 1000}).elements) {
      text += fmt::format(" {}:{}:{}", pending[0].text, pending[1].text, pending[3].text);
    }
  }
  return text;
}

std::string describe_value(Client& client, const std::string& key, const std::string& type) {
  if (type == "string") return client({"GET", key}).text;
  if (type == "list") return client({"LRANGE", key, 0, -1}).plain();
  if (type == "stream") return describe_stream(client, key);
  std::set<std::string> elements;
  if (type == "set") {
    for (const Reply& member : client({"SMEMBERS", key}).elements) elements.insert(member.text);
  } else if (type == "zset") {
    const Reply all = client({"ZRANGE", key, 0, -1, "WITHSCORES"});
    for (size_t index = 0; index < all.elements.size(); index += 2) {
      elements.insert(fmt::format("{} {}={}", index, all[index].text, std::stod(all[index + 1].text)));
    }
  } else {
    const Reply all = client({"HGETALL", key});
    Command ask{"HPEXPIRETIME", key, "FIELDS", all.elements.size() / 2};
    for (size_t index = 0; index < all.elements.size(); index += 2) ask.words.push_back(all[index].text);
    const Reply deadlines = client(ask);
    for (size_t index = 0; index < all.elements.size(); index += 2) {
      elements.insert(all[index].text + '=' + all[index + 1].text + '@' + deadlines[index / 2].text);
    }
  }
  std::string text;
  for (const std::string& element : elements) text += element + '\n';
  return text;
}

}  // namespace

void write_samples(Client& client, int large_size) {
  std::vector<Command> commands;
  std::vector<std::string> texts = awkward_texts();
  add_collections(commands, "small", texts);
  for (const size_t size : {20, 21, 63, 64, 126, 4095, 4096, 16378, 16384, 5 * large_size}) {
    texts.insert(texts.end(), {std::string(size, 'z'), noise(size)});
  }
  for (const std::string& text : texts) commands.push_back({"SET", "string:" + text.substr(0, 300), text});
  for (int index = 0; index < large_size; ++index) texts.push_back(fmt::format("element:{}", index));
  add_collections(commands, "large", texts);
  commands.insert(commands.end(), {"SADD integers:16 1 -2",
                                   "SADD integers:32 1 70000",
                                   "SADD integers:64 1 -5000000000",
                                   "PFADD distinct a b c",
                                   "GEOADD places 13.36 38.11 Palermo",
                                   "SETBIT bits 900 1",
                                   "XGROUP CREATE empty:stream group $ MKSTREAM",
                                   "SELECT 3",
                                   "SET elsewhere 3",
                                   "SELECT 0",
                                   {"SET", "expiring", "value", "PXAT", kYear2500Ms},
                                   {"PEXPIREAT", "small:hash", kYear2500Ms},
                                   {"PEXPIREAT", "large:list", kYear2500Ms}});
  run_all(client, commands);
}

void write_expiring_fields(Client& client, int large_size) {
  std::vector<Command> commands;
  for (const auto& [key, size] : {std::pair{"small:fields", 4}, {"large:fields", large_size}}) {
    for (int index = 0; index < size; ++index) {
      commands.push_back({"HSET", key, index, "value"});
      if (index % 3 != 0) commands.push_back({"HPEXPIREAT", key, kYear2500Ms - index, "FIELDS", 1, index});
    }
  }
  run_all(client, commands);
}

void write_redis_stream(Client& client) {
  run_all(client, {"XADD jobs 1-1 n 1", "XADD jobs 2-1 n 2", "XADD jobs 3-1 n 3", "XGROUP CREATE jobs group 0",
                   "XREADGROUP GROUP group ann STREAMS jobs >", "XNACK jobs group FAIL IDS 2 3-1 1-1",
                   "XSETID jobs 9000000000000-0", "XCFGSET jobs IDMP-DURATION 86400 IDMP-MAXSIZE 7",
                   "XADD jobs IDMP producer message * n 4"});
}

Contents describe_contents(Client& client) {
  Contents contents;
  for (int database = 15; database >= 0; --database) {
    client({"SELECT", database});
    for (const Reply& key : client("KEYS *").elements) {
      const std::string type = client({"TYPE", key.text}).text;
      contents[fmt::format("{}/{}", database, key.text)] =
          fmt::format("{} {} {}", type, client({"PEXPIRETIME", key.text}).text, describe_value(client, key.text, type));
    }
  }
  return contents;
}

std::string first_difference(const Contents& actual, const Contents& expected) {
  for (const auto& [key, wanted] : expected) {
    if (!actual.contains(key)) return quote(key) + " is missing";
    const std::string& found = actual.at(key);
    if (found == wanted) continue;
    const size_t place = std::mismatch(found.begin(), found.end(), wanted.begin(), wanted.end()).first - found.begin();
    const size_t start = place - std::min<size_t>(place, 20);
    return fmt::format("{} has {} in place of {}", quote(key), quote(found.substr(start)), quote(wanted.substr(start)));
  }
  return actual.size() == expected.size() ? "" : "there are keys too many";
}

}  // namespace shmdis::test
