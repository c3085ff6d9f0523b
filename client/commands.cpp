// The C interface of shmdis.h. A typed call only builds a command's words and reads its reply.
#include "client/handle.h"
#include "client/typed_calls.h"

namespace shmdis::client {
namespace {

using compat::Call;
using compat::Command;

int hand_back(std::string_view bytes, const char** data, size_t* size) {
  *data = bytes.data();
  *size = bytes.size();
  return 0;
}

// INCRBY, whose words go on with those of the SET that makes a missing key.
void increment_from_initial(Call& call) {
  static const Command* const set = command_named("set");
  static const Command* const incrby = command_named("incrby");
  if (!call.keyspace.find(call.database, call.key(1))) {
    std::array<std::string_view, 5> words{set->name, call[1]};
    std::ranges::copy(call.words.subspan(3), words.begin() + 2);
    run_quietly(call, *set, compat::Words(words).first(call.size() - 1));
  }
  incrby->handler(call);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

shmdis_handle* shmdis_open(const char* dir) {
  try {
    return reinterpret_cast<shmdis_handle*>(new Handle(dir));
  } catch (...) {
    note_error();
    return nullptr;
  }
}

void shmdis_close(shmdis_handle* handle) { delete reinterpret_cast<Handle*>(handle); }

const char* shmdis_error() { return last_error(); }

void shmdis_set_interrupt(shmdis_handle* handle, int (*should_stop)(void*), void* context) {
  if (handle != nullptr) reinterpret_cast<Handle*>(handle)->set_interrupt({should_stop, context});
}

int shmdis_execute(shmdis_handle* handle, const char* request, size_t size, const char** reply, size_t* reply_size) {
  return call(handle, [&](Guest& guest) {
    guest.execute({request, size});
    return hand_back(guest.reply.buffer().view(), reply, reply_size);
  });
}

int shmdis_command(shmdis_handle* handle, size_t count, const char* const* words, const size_t* sizes,
                   const char** reply, size_t* reply_size) {
  return call(handle, [&](Guest& guest) {
    if (count == 0) throw Failure("ERR a command needs at least one word");
    std::array<std::string_view, 8> few;
    std::vector<std::string_view> many(count > few.size() ? count : 0);
    std::string_view* views = many.empty() ? few.data() : many.data();
    for (size_t index = 0; index < count; ++index) {
      views[index] = sizes != nullptr ? std::string_view(words[index], sizes[index]) : words[index];
      guest.require_within_limit(views[index]);
    }
    const PlainLocale locale;
    guest.run({views, count});
    return hand_back(guest.reply.buffer().view(), reply, reply_size);
  });
}

int shmdis_select(shmdis_handle* handle, const char* database) {
  return call(handle, [&](Guest& guest) {
    static const Command* const select = command_named("select");
    ask(guest, select, database);
    return 0;
  });
}

int shmdis_get(shmdis_handle* handle, const char* key, size_t key_size, const char** value, size_t* value_size) {
  return call(handle, [&](Guest& guest) {
    static const Command* const get = command_named("get");
    Replies replies = ask(guest, get, std::string_view(key, key_size));
    if (replies.is_null()) return hand_back({}, value, value_size);
    hand_back(replies.bulk(), value, value_size);
    return 1;
  });
}

int shmdis_set(shmdis_handle* handle, const char* key, size_t key_size, const char* value, size_t value_size,
               int64_t ttl_ms) {
  return call(handle, [&](Guest& guest) {
    static const Command* const set = command_named("set");
    static const Command* const psetex = command_named("psetex");
    const std::string_view name = guest.require_within_limit({key, key_size});
    const std::string_view bytes = guest.require_within_limit({value, value_size});
    ttl_ms == 0 ? ask(guest, set, name, bytes) : ask(guest, psetex, name, IntegerText(ttl_ms).view(), bytes);
    return 0;
  });
}

int shmdis_add(shmdis_handle* handle, const char* key, size_t key_size, const char* value, size_t value_size,
               int64_t ttl_ms) {
  return call(handle, [&](Guest& guest) {
    static const Command* const set = command_named("set");
    const std::string_view name = guest.require_within_limit({key, key_size});
    const std::string_view bytes = guest.require_within_limit({value, value_size});
    const Replies replies = ttl_ms == 0 ? ask(guest, set, name, bytes, "nx")
                                        : ask(guest, set, name, bytes, "nx", "px", IntegerText(ttl_ms).view());
    return replies.is_null() ? 0 : 1;
  });
}

int shmdis_delete(shmdis_handle* handle, const char* key, size_t key_size) {
  return call(handle, [&](Guest& guest) {
    static const Command* const del = command_named("del");
    return static_cast<int>(ask(guest, del, std::string_view(key, key_size)).number());
  });
}

int shmdis_incr(shmdis_handle* handle, const char* key, size_t key_size, int64_t increment, int64_t initial,
                int64_t ttl_ms, int64_t* sum) {
  return call(handle, [&](Guest& guest) {
    static const Command incrby = like("incrby", increment_from_initial);
    const std::string_view name = guest.require_within_limit({key, key_size});
    const IntegerText by(increment);
    const IntegerText first(initial);
    if (ttl_ms == 0) {
      *sum = ask(guest, &incrby, name, by.view(), first.view()).number();
    } else {
      *sum = ask(guest, &incrby, name, by.view(), first.view(), "px", IntegerText(ttl_ms).view()).number();
    }
    return 0;
  });
}

int shmdis_rate_hit(shmdis_handle* handle, const char* key, size_t key_size, const char* policy, int64_t cost,
                    shmdis_quota* quota) {
  return call(handle, [&](Guest& guest) {
    static const Command* const hit = command_named("rate.hit");
    const std::string_view name = guest.require_within_limit({key, key_size});
    Replies replies =
        cost == 1 ? ask(guest, hit, name, policy) : ask(guest, hit, name, policy, "cost", IntegerText(cost).view());
    replies.number();  // the size of the array
    const auto allowed = static_cast<int>(replies.number());
    if (quota != nullptr) *quota = {replies.number(), replies.number(), replies.number()};
    return allowed;
  });
}

int shmdis_lock(shmdis_handle* handle, const char* key, size_t key_size, int64_t ttl_ms, int64_t wait_ms,
                int64_t* token) {
  return call(handle, [&](Guest& guest) {
    static const Command* const acquire = command_named("lock.acquire");
    Replies replies = ask(guest, acquire, guest.require_within_limit({key, key_size}), IntegerText(ttl_ms).view(),
                          "wait", IntegerText(wait_ms).view());
    if (replies.is_null()) return 0;
    *token = replies.number();
    return 1;
  });
}

int shmdis_renew(shmdis_handle* handle, const char* key, size_t key_size, int64_t token, int64_t ttl_ms) {
  return call(handle, [&](Guest& guest) {
    static const Command* const renew = command_named("lock.renew");
    const std::string_view name(key, key_size);
    return static_cast<int>(ask(guest, renew, name, IntegerText(token).view(), IntegerText(ttl_ms).view()).number());
  });
}

int shmdis_unlock(shmdis_handle* handle, const char* key, size_t key_size, int64_t token) {
  return call(handle, [&](Guest& guest) {
    static const Command* const release = command_named("lock.release");
    return static_cast<int>(ask(guest, release, std::string_view(key, key_size), IntegerText(token).view()).number());
  });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace shmdis::client
