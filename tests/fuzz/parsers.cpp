// The parsers of requests, configuration files, range tables and MessagePack.
#include <fmt/core.h>

#include "partition/routing.h"
#include "redis-compat/config/directives.h"
#include "server/config_file.h"
#include "shm/invariant.h"
#include "tests/fuzz/sandbox.h"
#include "tests/fuzz/targets.h"
#include "tests/support/files.h"

namespace shmdis::test {
namespace {

using namespace std::string_literals;

// The requests, and then the fault if there is one.
std::vector<Arguments> parse_in_pieces(std::string_view input, size_t piece_bytes, bool authenticated) {
  std::vector<Arguments> requests;
  resp::Parser parser;
  resp::Batch batch;
  for (size_t arrived = 0; !input.empty() && arrived < input.size();) {
    arrived = std::min(input.size(), arrived + piece_bytes);
    do {
      // A copy, so that reading what has not arrived is an error.
      const std::vector<char> copy(input.begin(), input.begin() + arrived);
      const std::string fault = parser.parse({copy.data(), arrived}, {1000, authenticated}, batch);
      for (const resp::Batch::Request& request : batch.requests()) {
        requests.emplace_back(batch.words() + request.first_word,
                              batch.words() + request.first_word + request.word_count);
      }
      if (!fault.empty()) {
        requests.push_back({fault});
        return requests;
      }
      input.remove_prefix(batch.input_end());
      arrived -= batch.input_end();
    } while (batch.input_end() != 0 && arrived != 0);
  }
  return requests;
}

void run_resp(std::string_view input) {
  if (input.empty()) return;
  const auto choice = static_cast<uint8_t>(input[0]);
  input.remove_prefix(1);
  const bool authenticated = choice < 128;
  SHMDIS_REQUIRE(parse_in_pieces(input, 1 + choice % 32, authenticated) ==
                 parse_in_pieces(input, input.size(), authenticated));
}

Seeds resp_seeds() {
  return {"a" + Command{"SET", "key", std::string(120, 'v')}.encode() + Command("GET key").encode(),
          "\x80*0\r\n*-1\r\n*11\r\n$0\r\n\r\n", "bECHO \"a\\x41\\n\" 'it\\'s'\r\n\nPING\n"};
}

void run_config(std::string_view input) {
  // Some directives name files. These are the only ways to spell a path outside the scratch directory.
  for (const char* escape : {"/", "..", "\\.", "\\x2"}) {
    if (input.find(escape) != std::string::npos) return;
  }
  static const ScratchDirectory directory("/dev/shm");
  write_file(directory / "main.conf", fmt::format("dir {}\n{}", directory.path(), input));
  compat::Settings settings;
  try {
    settings = server::load_settings(Arguments{directory / "main.conf"});
  } catch (const std::runtime_error&) {
    return;
  }
  // Workers get the settings in this form.
  const std::string serialized = settings.serialize();
  SHMDIS_REQUIRE(compat::Settings::parse(serialized).serialize() == serialized);
}

Seeds config_seeds() {
  Seeds seeds = {"# comment\r\ninclude *.none\nsave 10 1\nsave ''\n",
                 "dict cache 16mb allkeys-lru db 1\npartition-ranges cache ranges.json\n",
                 "user ann on >secret ~a:* %R~b* &news +@read -get (+set ~c*)\n",
                 "replicaof primary 6379\nnotify-keyspace-events KEA\n"};
  for (const compat::Directive& directive : compat::all_directives()) {
    if (directive.field != nullptr) seeds.push_back(fmt::format("{} {}\n", directive.name, directive.value({})));
  }
  return seeds;
}

void run_ranges(std::string_view input) {
  partition::Routing routing;
  try {
    routing = partition::Routing::from_json(input);
  } catch (const partition::Refused&) {
    return;
  }
  SHMDIS_REQUIRE(partition::Routing::from_json(routing.json()) == routing);
  for (size_t quote = input.find('"'); quote != std::string::npos; quote = input.find('"', quote + 1)) {
    const std::string prefix(input.substr(quote + 1, input.find('"', quote + 1) - quote - 1));
    for (const std::string& name : {prefix, prefix + "17", prefix + "99999999999999999999", prefix + "m"}) {
      SHMDIS_REQUIRE(routing.partition_of({name, partition::digest_of(name, 0)}) < routing.partition_count());
    }
  }
}

Seeds ranges_seeds() {
  return {R"({"partitions":8,"hashed":[5,6],"rules":[{"prefix":"t:","partition":4}]})",
          R"({"rules":[{"prefix":"u:","from":0,"to":9,"partition":0},{"prefix":"u:","from":10,"partition":1}]})",
          R"({"rules":[{"prefix":"c","to":"m","partition":2},{"prefix":"c","from":"\u00e9","partition":3}]})"};
}

void run_msgpack(std::string_view input) {
  static EngineSandbox sandbox;
  const Reply reply = sandbox({"EVAL", R"(
    pcall(cmsgpack.unpack_one, ARGV[1], 1)
    pcall(cmsgpack.unpack_limit, ARGV[1], 2, #ARGV[1] / 2)
    local sound, value = pcall(cmsgpack.unpack, ARGV[1])
    if sound then pcall(cmsgpack.unpack, cmsgpack.pack(value)) end
    return 1)",
                               0, std::string(input)});
  SHMDIS_REQUIRE(reply == 1);
}

Seeds msgpack_seeds() {
  Seeds seeds = {"\x93\x01\xa1z\x81\xa1k\xc3", "\xdc\0\2\xde\0\1\1\2\xda\0\1z"s};
  for (int kind = 0xc0; kind <= 0xe0; ++kind) seeds.push_back(static_cast<char>(kind) + "\0\0\0\1\1\2\3\4"s);
  return seeds;
}

}  // namespace

const FuzzTarget kRespTarget{"resp", run_resp, resp_seeds};
const FuzzTarget kConfigTarget{"config", run_config, config_seeds};
const FuzzTarget kRangesTarget{"ranges", run_ranges, ranges_seeds};
const FuzzTarget kMsgpackTarget{"msgpack", run_msgpack, msgpack_seeds};

}  // namespace shmdis::test
