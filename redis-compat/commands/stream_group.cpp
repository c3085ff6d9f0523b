// XGROUP.
#include "redis-compat/arguments/stream_syntax.h"

namespace shmdis::compat {
namespace {

struct GroupOptions {
  bool creates_stream = false;
  int64_t entries_read = stream::Progress::kUnknown;

  [[nodiscard]] stream::Progress progress_at(const StreamValue& value, const StreamId& id) const {
    const uint64_t added = value.root().counters.added;
    const bool too_many = entries_read >= 0 && static_cast<uint64_t>(entries_read) > added;
    return {id, too_many ? static_cast<int64_t>(added) : entries_read};
  }
};

GroupOptions parse_options(const Call& call, bool creating) {
  GroupOptions parsed;
  for (Options options = call.options(5); options;) {
    if (creating && options.take("mkstream")) {
      parsed.creates_stream = true;
    } else if (options.take("entriesread", 1)) {
      parsed.entries_read = to_integer(options.next());
      if (parsed.entries_read < -1) fail("ERR value for ENTRIESREAD must be positive or -1");
    } else {
      call.fail_subcommand_syntax();
    }
  }
  return parsed;
}

Item stream_of_group(const Call& call) {
  Item item = call.write(2, Type::stream);
  if (!item) {
    fail(
        "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use the MKSTREAM "
        "option to create an empty stream automatically.");
  }
  return item;
}

const stream::Group& existing_group(const Call& call, const StreamValue& value) {
  const stream::Group* group = value.group(call[3]);
  if (group == nullptr) fail_no_group(call[2], call[3]);
  return *group;
}

void xgroup_create(Call& call) {
  const GroupOptions options = parse_options(call, true);
  Item item = options.creates_stream ? call.write(2, Type::stream) : stream_of_group(call);
  if (call.size() > 8) call.fail_subcommand_syntax();
  if (!item) create_stream(call, item);
  StreamEditor editor(item);
  const StreamId id = call[4] == "$" ? editor.last_id() : to_stream_id(call[4]);
  if (editor.group(call[3]) != nullptr) fail("BUSYGROUP Consumer Group name already exists");
  editor.add_group(call[3], options.progress_at(editor, id));
  call.notify(item, kEventStream, "xgroup-create");
  call.reply.ok();
}

void set_id(Call& call) {
  const GroupOptions options = parse_options(call, false);
  Item item = stream_of_group(call);
  const StreamEditor editor(item);
  const stream::Group& group = existing_group(call, editor);
  if (call.size() > 7) call.fail_subcommand_syntax();
  const StreamId id = call[4] == "$" ? editor.last_id() : to_stream_bound(call[4]);
  editor.edit(group).set_progress(options.progress_at(editor, id));
  editor.count_change();
  call.notify(item, kEventStream, "xgroup-setid");
  call.reply.ok();
}

void destroy(Call& call) {
  Item item = stream_of_group(call);
  StreamEditor editor(item);
  const stream::Group* group = editor.group(call[3]);
  call.reply.integer(group != nullptr ? 1 : 0);
  if (group == nullptr) return;
  editor.remove_group(*group);
  call.notify(item, kEventStream, "xgroup-destroy");
}

void create_consumer(Call& call) {
  Item item = stream_of_group(call);
  const StreamEditor editor(item);
  const stream::Group& group = existing_group(call, editor);
  const bool is_new = group.consumers.find(editor.base(), call[4]) == nullptr;
  if (is_new) greet_consumer(call, item, editor, group, call[4]);
  call.reply.integer(is_new ? 1 : 0);
}

void delete_consumer(Call& call) {
  Item item = stream_of_group(call);
  const StreamEditor editor(item);
  const stream::Group& group = existing_group(call, editor);
  const stream::Consumer* consumer = group.consumers.find(editor.base(), call[4]);
  if (consumer == nullptr) return call.reply.integer(0);
  call.reply.integer(static_cast<int64_t>(consumer->pending.size()));
  editor.edit(group).remove_consumer(*consumer);
  editor.count_change();
  call.notify(item, kEventStream, "xgroup-delconsumer");
}

// clang-format off
constexpr CommandRow kStreamGroupRows[] = {
    {"xgroup|create", xgroup_create, -5, kWrite | kDenyOom, {key_at(2, kRW | kInsert)},
     "key group <id | $> [MKSTREAM] [ENTRIESREAD entries-read]", "Adds a consumer group that reads on from an id."},
    {"xgroup|setid", set_id, -5, kWrite, {key_at(2, kRW | kUpdate)},
     "key group <id | $> [ENTRIESREAD entries-read]", "Sets the id that a group reads on from."},
    {"xgroup|destroy", destroy, 4, kWrite, {key_at(2, kRW | kDelete)},
     "key group", "Removes a group, with its consumers and pending entries."},
    {"xgroup|createconsumer", create_consumer, 5, kWrite | kDenyOom, {key_at(2, kRW | kInsert)},
     "key group consumer", "Adds a consumer to a group."},
    {"xgroup|delconsumer", delete_consumer, 5, kWrite, {key_at(2, kRW | kDelete)},
     "key group consumer", "Removes a consumer and its pending entries from a group."},
};
// clang-format on

}  // namespace

Family stream_group_commands() { return {Group::stream, kStreamGroupRows}; }

}  // namespace shmdis::compat
