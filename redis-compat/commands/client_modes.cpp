// The CLIENT subcommands that change how connections are served.
#include <algorithm>

#include "redis-compat/engine/engine.h"

namespace shmdis::compat {
namespace {

using Choice = TrackingOptions::Choice;

bool to_switch(std::string_view word) {
  if (!is_word(word, "on") && !is_word(word, "off")) fail(kSyntaxError);
  return is_word(word, "on");
}

void set_modes(const Call& call, uint32_t modes, bool on) {
  call.engine.effects().set(call.session.modes, on ? call.session.modes | modes : call.session.modes & ~modes);
}

void reply(Call& call) {
  if (is_word(call[2], "skip")) {
    set_modes(call, kSkipNextReply, true);
  } else if (to_switch(call[2])) {
    set_modes(call, kMuted, false);
    return call.reply.ok();
  } else {
    set_modes(call, kReplyOff, true);
  }
  if (call.caller != Call::Caller::client) call.reply.ok();  // EXEC has promised one reply for each command
}

void no_evict(Call& call) {
  call.engine.effects().set(call.session.activity.no_evict, to_switch(call[2]));
  call.reply.ok();
}

void no_touch(Call& call) {
  set_modes(call, kNoTouch, to_switch(call[2]));
  call.reply.ok();
}

void pause(Call& call) {
  if (call.size() > 4) call.fail_subcommand_syntax();
  const bool all = call.size() == 3 || is_word(call[3], "all");
  if (!all && !is_word(call[3], "write")) fail("ERR CLIENT PAUSE mode must be WRITE or ALL");
  const int64_t end_ms = call[2] == "0" ? 0 : call.deadline_in_ms(call[2]);
  const Pause current = load_pause(call.engine);
  store_pause(call, {std::max(end_ms, current.end_ms), all || current.holds_reads});
  call.reply.ok();
}

void unpause(Call& call) {
  store_pause(call, {});
  call.reply.ok();
}

struct TrackingRequest {
  Address redirect{};
  std::vector<std::string_view> prefixes;
  bool broadcast = false;
  bool opt_in = false;
  bool opt_out = false;
  bool no_loop = false;
};

Address find_reader(const Call& call, std::string_view word) {
  const auto id = static_cast<uint64_t>(to_integer(word));
  Address found{};
  for_each_client(call.keyspace, call.engine.state(), [&](const Peer& peer, const ClientRecord& record) {
    if (record.id == id) found = {peer.identity, id};
  });
  if (found.client_id == 0) fail("ERR The client ID you want redirect to does not exist");
  return found;
}

TrackingRequest parse_tracking(const Call& call) {
  TrackingRequest request;
  for (Options options = call.options(3); options;) {
    if (options.take("redirect", 1)) {
      if (request.redirect.client_id != 0) fail("ERR A client can only redirect to a single other client");
      request.redirect = find_reader(call, options.next());
    } else if (options.take("prefix", 1)) {
      request.prefixes.push_back(options.next());
    } else if (options.take("bcast")) {
      request.broadcast = true;
    } else if (options.take("optin")) {
      request.opt_in = true;
    } else if (options.take("optout")) {
      request.opt_out = true;
    } else if (options.take("noloop")) {
      request.no_loop = true;
    } else {
      fail(kSyntaxError);
    }
  }
  return request;
}

void check_modes(const Session& session, const TrackingRequest& request) {
  const auto fail_switch = [](std::string_view what) {
    fail(
        "ERR You can't switch {} before disabling tracking for this client, and then re-enabling it with a different "
        "mode.",
        what);
  };
  if (!request.broadcast && !request.prefixes.empty()) fail("ERR PREFIX option requires BCAST mode to be enabled");
  if ((session.modes & kTracking) != 0 && request.broadcast == session.tracking.prefixes.empty()) {
    fail_switch("BCAST mode on/off");
  }
  if (request.broadcast && (request.opt_in || request.opt_out))
    fail("ERR OPTIN and OPTOUT are not compatible with BCAST");
  if (request.opt_in && request.opt_out) fail("ERR You can't specify both OPTIN mode and OPTOUT mode");
  const Choice choice = session.tracking.choice;
  if ((request.opt_in && choice == Choice::opt_out) || (request.opt_out && choice == Choice::opt_in)) {
    fail_switch("OPTIN/OPTOUT mode");
  }
}

using Prefixes = decltype(TrackingOptions::prefixes);

// Null if there is none. As no two of `prefixes` overlap, only the neighbours in order can.
const std::string* find_overlap(const Prefixes& prefixes, std::string_view prefix) {
  const auto after = prefixes.lower_bound(prefix);
  if (after != prefixes.begin() && prefix.starts_with(*std::prev(after))) return &*std::prev(after);
  return after != prefixes.end() && after->starts_with(prefix) ? &*after : nullptr;
}

Prefixes join_prefixes(const Prefixes& existing, Words given) {
  constexpr std::string_view kRule = "Prefixes for a single client must not overlap.";
  Prefixes added;
  for (const std::string_view prefix : given) {
    if (const std::string* other = find_overlap(existing, prefix)) {
      fail("ERR Prefix '{}' overlaps with an existing prefix '{}'. {}", excerpt(prefix), excerpt(*other), kRule);
    }
    if (const std::string* other = find_overlap(added, prefix)) {
      fail("ERR Prefix '{}' overlaps with another provided prefix '{}'. {}", excerpt(*other), excerpt(prefix), kRule);
    }
    added.emplace(prefix);
  }
  if (given.empty()) added.emplace();
  added.insert(existing.begin(), existing.end());
  return added;
}

void tracking(Call& call) {
  Session& session = call.session;
  const TrackingRequest request = parse_tracking(call);
  if (!to_switch(call[2])) {
    call.engine.tracking().stop(session);
    return call.reply.ok();
  }
  check_modes(session, request);
  TrackingOptions options{.redirect = request.redirect, .no_loop = request.no_loop};
  if (request.opt_in) options.choice = Choice::opt_in;
  if (request.opt_out) options.choice = Choice::opt_out;
  if (request.broadcast) options.prefixes = join_prefixes(session.tracking.prefixes, request.prefixes);
  call.engine.tracking().start(session, std::move(options));
  call.reply.ok();
}

void caching(Call& call) {
  TrackingOptions& options = call.session.tracking;
  if ((call.session.modes & kTracking) == 0) {
    fail("ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled");
  }
  const bool yes = is_word(call[2], "yes");
  if (!yes && !is_word(call[2], "no")) fail(kSyntaxError);
  if (options.choice != (yes ? Choice::opt_in : Choice::opt_out)) {
    fail("ERR CLIENT CACHING {} is only valid when tracking is enabled in {} mode.", yes ? "YES" : "NO",
         yes ? "OPTIN" : "OPTOUT");
  }
  call.engine.effects().set(options.caching_given, true);
  call.reply.ok();
}

void get_redirect(Call& call) {
  const Session& session = call.session;
  call.reply.integer((session.modes & kTracking) != 0 ? static_cast<int64_t>(session.tracking.redirect.client_id) : -1);
}

void tracking_info(Call& call) {
  const TrackingOptions& options = call.session.tracking;
  const std::pair<bool, std::string_view> flags[] = {
      {true, (call.session.modes & kTracking) != 0 ? "on" : "off"},
      {!options.prefixes.empty(), "bcast"},
      {options.choice == Choice::opt_in, "optin"},
      {options.choice == Choice::opt_out, "optout"},
      {options.caching_given, options.choice == Choice::opt_in ? "caching-yes" : "caching-no"},
      {options.no_loop, "noloop"},
      {options.redirect_broken, "broken_redirect"},
  };
  call.reply.map(3);
  call.reply.bulk("flags");
  call.reply.set(static_cast<size_t>(std::ranges::count_if(flags, [](const auto& flag) { return flag.first; })));
  for (const auto& [shown, name] : flags) {
    if (shown) call.reply.bulk(name);
  }
  call.reply.bulk("redirect");
  get_redirect(call);
  call.reply.bulk("prefixes");
  call.reply.array(options.prefixes.size());
  for (const std::string& prefix : options.prefixes) call.reply.bulk(prefix);
}

// clang-format off
constexpr CommandRow kClientModesRows[] = {
    {"client|reply", reply, 3, kAnyTime, {},
     "<ON | OFF | SKIP>", "Turns the connection's replies on or off, or drops the next."},
    {"client|no-evict", no_evict, 3, kAnyTime | kAdmin, {},
     "<ON | OFF>", "Marks the connection as one not to be closed to save memory."},
    {"client|no-touch", no_touch, 3, kAnyTime, {},
     "<ON | OFF>", "Keeps the connection's commands from counting as uses of keys."},
    {"client|pause", pause, -3, kAnyTime | kAdmin, {},
     "timeout [WRITE | ALL]", "Holds back writes, or all commands, for some milliseconds."},
    {"client|unpause", unpause, 2, kAnyTime | kAdmin, {},
     "", "Ends a pause."},
    {"client|tracking", tracking, -3, kAnyTime | kAfterMail, {},
     "<ON | OFF> [REDIRECT client-id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
     "Asks to be told when keys that the client may have cached change."},
    {"client|caching", caching, 3, kAnyTime, {},
     "<YES | NO>", "Chooses whether the next command's keys are tracked."},
    {"client|getredir", get_redirect, 2, kAnyTime, {},
     "", "Returns the id of the connection that gets this one's invalidations."},
    {"client|trackinginfo", tracking_info, 2, kAnyTime, {},
     "", "Describes the connection's tracking."},
};
// clang-format on

}  // namespace

Family client_mode_commands() { return {Group::connection, kClientModesRows}; }

}  // namespace shmdis::compat
