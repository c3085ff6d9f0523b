// An input is inline commands, one a line, for a new store that is audited afterwards. At an empty line the next client
// takes over, after some housekeeping. Commands are made up from the syntax in their rows, so new ones need nothing
// here.
#include <fmt/format.h>

#include "redis-compat/config/directive_syntax.h"
#include "redis-compat/config/directives.h"
#include "redis-compat/table/command_syntax.h"
#include "tests/fuzz/sandbox.h"
#include "tests/fuzz/targets.h"
#include "tests/support/process.h"
#include "tests/support/text.h"

namespace shmdis::test {
namespace {

using compat::Argument;
using compat::Group;

constexpr size_t kMostLines = 60;

const Arguments kSmallNumbers = split("0 1 1 1 2 2 3 -1 -2 10 100", ' ');
const Arguments kEdges = split(
    "9223372036854775807 -9223372036854775808 -9223372036854775807 4611686018427387904 18446744073709551615 "
    "2147483647 -2147483648 4294967296 281474976710655 9007199254740993 65536 20000 -20000 1e308 -1e308 1e-320 inf "
    "-inf nan -0 0.5 '' (1 (a [a - + * #1 180 -85.05",
    ' ');
const Arguments kAnyKey = split("string list set integers hash fields zset geo hll stream rate lock new {a}b", ' ');
const std::map<Group, Arguments> kKeysOfGroup = {
    {Group::string, {"string", "hll"}}, {Group::bitmap, {"string", "hll"}},
    {Group::hash, {"hash", "fields"}},  {Group::list, {"list"}},
    {Group::set, {"set", "integers"}},  {Group::sorted_set, {"zset", "geo"}},
    {Group::stream, {"stream"}},        {Group::hyperloglog, {"hll"}},
    {Group::geo, {"geo", "zset"}},
};
// The names of some arguments, then words for them. Any other argument is a number.
const std::pair<std::string_view, Arguments> kWordsOfArguments[] = {
    {" field member member1 member2 element pivot value group consumer channel shardchannel message name policy "
     "username password function library-name prefix pid iid arg ",
     {"a", "a", "b", "c", "1", std::string(70, 'x')}},
    {" id stream-id last-id lastid max-deleted-id threshold ",
     split("0 1-1 2-1 3-* * $ > + - (1-1 18446744073709551615-18446744073709551615", ' ')},
    {" min max ", split("0 2 -inf +inf (1 - + [a (c", ' ')},
    {" pattern ", split("* # a* [a-c]? [^ \\ hash->a *->a", ' ')},
    {" encoding ", split("u1 i8 u63 i64", ' ')},
    {" size ", split("64kb 1mb", ' ')},
    {" rule ", split("on off nopass >a ~* %R~s* &a +@all -@write +get -client|id '(+set ~a)' reset", ' ')},
    {" json ", {R"('{"rules":[{"prefix":"s","partition":2}]}')", R"('{"rules":[]}')"}},
    {" script ",
     {"'return redis.call(unpack(ARGV))'", "'return {KEYS, cjson.decode(ARGV[1]), {map = ARGV}}'",
      "'return struct.unpack(ARGV[1], struct.pack(unpack(ARGV)))'"}},
    {" function-code ", {R"lua("#!lua name=a\nredis.register_function('a', function(keys) return keys end)")lua"}},
};

class LineMaker {
 public:
  LineMaker(const compat::Command& command, Random& random) : command_(command), random_(random) {}

  std::string make() {
    line_ = command_.name;
    std::ranges::replace(line_, '|', ' ');
    for (const Argument& argument : compat::parse_syntax(command_.syntax)) add(argument);
    return line_;
  }

 private:
  void add(const Argument& argument) {
    if (argument.optional && random_.percent(60)) return;
    const int times = argument.multiple ? repeats_ : 1;
    for (int time = 0; time < times; ++time) {
      if (!argument.token.empty() && (time == 0 || argument.repeats_token)) line_ += ' ' + argument.token;
      if (argument.kind == Argument::Kind::value) line_ += ' ' + word_for(argument.name);
      if (argument.kind == Argument::Kind::choice) add(random_.pick(argument.parts));
      if (argument.kind != Argument::Kind::block) continue;
      for (const Argument& part : argument.parts) add(part);
    }
  }

  std::string word_for(const std::string& name) {
    if (random_.percent(8)) return random_.pick(kEdges);
    if (name == "numkeys" || name == "numfields" || name == "numids") return std::to_string(repeats_);
    if (name == "parameter") return std::string(random_.pick(compat::all_directives()).name);
    if (name == "policy" && command_.name.starts_with("dict")) return "allkeys-lru";
    if (name.find("key") != std::string::npos || name == "source" || name == "destination") {
      const auto own = kKeysOfGroup.find(command_.group);
      return random_.pick(own != kKeysOfGroup.end() && random_.percent(75) ? own->second : kAnyKey);
    }
    for (const auto& [names, words] : kWordsOfArguments) {
      if (names.find(' ' + name + ' ') != std::string::npos) return random_.pick(words);
    }
    return random_.pick(random_.percent(25) ? kEdges : kSmallNumbers);
  }

  const compat::Command& command_;
  Random& random_;
  const int repeats_ = random_.between(1, 3);
  std::string line_;
};

std::string make_line(Random& random) {
  const auto& commands = compat::CommandTable::instance().all();
  const compat::Command& command = commands[random.below(commands.size())];
  if (command.name == "pfselftest") return make_line(random);  // It takes seconds, and no arguments.
  const std::string line = LineMaker(command, random).make();
  if (random.percent(5)) return "EVAL 'return redis.pcall(unpack(ARGV))' 0 " + line;
  if (random.percent(5)) return "MULTI\n" + line + '\n' + make_line(random) + "\nEXEC";
  return random.percent(3) ? line + '\n' : line;
}

void mutate_commands(std::string& input, Random& random) {
  Arguments lines = compat::split_at(input + '\n', "\n");
  lines.pop_back();
  const auto place = lines.begin() + random.below(lines.size());
  if (lines.size() > kMostLines) {
    lines.erase(place, std::min(place + 8, lines.end()));
  } else if (Arguments words = split(*place, ' '); words.size() > 1 && random.percent(25)) {
    const auto word = words.begin() + random.between(1, static_cast<int>(words.size()) - 1);
    *word = random.percent(20) ? "" : random.pick(random.percent(70) ? kEdges : kAnyKey);
    *place = compat::join_words(words);
  } else {
    for (int added = 0; added < 4; ++added)
      lines.insert(lines.end() - random.below(3) * (lines.size() / 4), make_line(random));
  }
  input = fmt::to_string(fmt::join(lines, "\n"));
}

void run_commands(std::string_view input) {
  EngineSandbox sandbox;
  for (const std::string& turn : compat::split_at(input, "\n\n")) {
    sandbox.send(turn + '\n');
    sandbox.engine().do_housekeeping();
    sandbox.switch_client();
  }
  sandbox.audit();
}

Seeds command_seeds() {
  const std::string beginnings[] = {
      std::string(kSmallKeys), large_keys(), "HELLO 3\nCLIENT TRACKING ON\n" + std::string(kSmallKeys),
      "CONFIG SET notify-keyspace-events KEA\nPSUBSCRIBE *\n\nBLMOVE new list LEFT LEFT 0\n" + large_keys()};
  Random random(1);
  Seeds seeds(40);
  for (std::string& seed : seeds) {
    seed = beginnings[random.below(std::size(beginnings))];
    for (int line = 0; line < 25; ++line) seed += make_line(random) + '\n';
  }
  return seeds;
}

}  // namespace

const FuzzTarget kCommandsTarget{"commands", run_commands, command_seeds, mutate_commands};

}  // namespace shmdis::test
