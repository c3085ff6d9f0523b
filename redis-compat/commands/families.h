// Each file in this folder holds the handlers of some commands and, at its end, their rows.
#pragma once

#include "redis-compat/command.h"

namespace shmdis::compat {

Family string_commands();

Family connection_commands();

// Lists.

// Hashes and sets.

// Sorted sets.

// Transactions and messages.

// Scripts.

// Access control and monitoring.

inline constexpr Family (*kFamilies[])() = {
    string_commands,

    connection_commands,

    // Lists.

    // Hashes and sets.

    // Sorted sets.

    // Transactions and messages.

    // Scripts.

    // Access control and monitoring.
};

}  // namespace shmdis::compat
