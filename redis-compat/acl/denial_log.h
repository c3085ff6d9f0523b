// ACL LOG: a list in the system database, newest first. Each function runs inside a transaction.
#pragma once

#include "partition/keyspace.h"
#include "redis-compat/acl/selector.h"

namespace shmdis::compat {

struct Denial {
  enum class Context : uint8_t { toplevel, multi, lua };
  struct Facts {
    Verdict::Reason reason;
    Context context;
    int64_t created_ms;
    int64_t updated_ms;
    int64_t count = 1;
    int64_t id = 0;
  };

  Facts facts;
  std::string object;
  std::string user;
  std::string client;
};

// A repeat of a recent entry is counted in that entry.
void log_denial(partition::Keyspace& keyspace, Denial denial, uint64_t most_entries);
std::vector<Denial> latest_denials(partition::Keyspace& keyspace, size_t most);
void clear_denials(partition::Keyspace& keyspace);

}  // namespace shmdis::compat
