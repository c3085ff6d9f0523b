// The public headers, for code that is itself in namespace shmdis. There the C type of that name is `shmdis_handle`.
#pragma once

#define shmdis shmdis_handle  // NOLINT(readability-identifier-naming)
#include "client/shmdis.h"
#undef shmdis
