// MIGRATE holds no lock while its keys are on their way. Instead it leaves a note on each, which parks whoever would
// change the key until the target has answered. So readers go on, and no write is lost between the copy and the
// deletion. The note of a thread that has died means nothing, and its keys simply stay.
#pragma once

#include "redis-compat/call.h"
#include "redis-compat/clients/notes.h"

namespace shmdis::compat {

struct MigrationOrder {
  std::string_view host;
  std::string_view port;
  Words keys;
  int64_t database;
  int64_t timeout_ms;
  bool copy = false;
  bool replace = false;
  std::vector<std::string_view> credentials;  // for AUTH
};

// Replies, or makes the client wait for its reply.
void start_migration(const Call& call, const MigrationOrder& order);

// Throws shm::Busy if the note is of a migration that is under way.
void wait_if_migrating(const shm::Journal& journal, const Note& note);

}  // namespace shmdis::compat
