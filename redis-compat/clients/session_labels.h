// Changes to what CLIENT LIST says of a session. They run inside a transaction, and are undone with the command.
#pragma once

#include "redis-compat/call.h"
#include "redis-compat/clients/clients.h"

namespace shmdis::compat {

// Whether the text can stand as one field of CLIENT LIST: printable ASCII with no space.
bool is_plain_label(std::string_view text);
void set_label(const Call& call, std::string ClientLabels::*label, std::string_view text);
// Fails unless the name is plain.
void set_client_name(const Call& call, std::string_view name);

}  // namespace shmdis::compat
