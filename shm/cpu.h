#pragma once

// Compiles a function twice on x86-64, for the baseline and for processors with this feature, and has the loader
// choose. Elsewhere the baseline has all that these functions use.
#ifdef __x86_64__
#define SHMDIS_ALSO_FOR(feature) __attribute__((target_clones(feature, "default")))
#else
#define SHMDIS_ALSO_FOR(feature)
#endif
