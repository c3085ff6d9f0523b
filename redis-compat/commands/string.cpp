#include "redis-compat/call.h"
#include "redis-compat/commands/families.h"

namespace shmdis::compat {
namespace {

void get(Call& call) {
  const Item item = call.read(1, Type::string);
  item ? call.reply.bulk(item.value()) : call.reply.null();
}

void set(Call& call) {
  if (call.size() > 3) fail(kSyntaxError);
  Item item = call.write(1);
  call.notify_replacement(item, Type::string);
  item.assign(Type::string, call[2], kNoDeadline);
  call.notify(item, kEventString, "set");
  call.reply.ok();
}

// clang-format off
constexpr CommandRow kRows[] = {
    {"get", get, 2, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key", "Gets a string."},
    {"set", set, -3, kWrite | kDenyOom | kBrief, {key_at(1, kRW | kAccess | kUpdate | kVariableFlags)},
     "key value", "Sets a string."},
};
// clang-format on

}  // namespace

Family string_commands() { return {Group::string, kRows}; }

}  // namespace shmdis::compat
