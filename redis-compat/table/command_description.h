// A command's row as COMMAND INFO and COMMAND DOCS give it.
#pragma once

#include "redis-compat/table/command_table.h"
#include "resp/writer.h"

namespace shmdis::compat {

void describe_command(resp::Writer& reply, const Command& command);
// The command's name, then its map.
void document_command(resp::Writer& reply, const Command& command);
void write_key_flags(resp::Writer& reply, uint16_t flags);

}  // namespace shmdis::compat
