// Each file in this folder holds the handlers of some commands and, at its end, their rows.
#pragma once

#include "redis-compat/command.h"

namespace shmdis::compat {

Family string_commands();
Family counter_commands();
Family substring_commands();
Family bitmap_commands();
Family hyperloglog_commands();
Family key_commands();
Family expiry_commands();
Family database_commands();

Family connection_commands();

// Lists.
Family list_commands();

// Hashes and sets.
Family hash_commands();
Family hash_expiry_commands();
Family set_commands();

// Sorted sets.
Family sorted_set_commands();
Family sorted_set_range_commands();
Family sorted_set_algebra_commands();
Family geo_commands();

Family transaction_commands();
Family pubsub_commands();

// Scripts.

// Access control and monitoring.

// clang-format off
inline constexpr Family (*kFamilies[])() = {
    string_commands,
    counter_commands,
    substring_commands,
    bitmap_commands,
    hyperloglog_commands,
    key_commands,
    expiry_commands,
    database_commands,

    connection_commands,

    // Lists.
    list_commands,

    // Hashes and sets.
    hash_commands,
    hash_expiry_commands,
    set_commands,

    // Sorted sets.
    sorted_set_commands,
    sorted_set_range_commands,
    sorted_set_algebra_commands,
    geo_commands,

    transaction_commands,
    pubsub_commands,

    // Scripts.

    // Access control and monitoring.
};
// clang-format on

}  // namespace shmdis::compat
