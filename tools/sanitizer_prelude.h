// Goes before every file of a sanitized build. Abseil's containers would change their layout under a sanitizer, and
// then no longer fit the prebuilt library.
#pragma once

#include "absl/base/config.h"

#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_LEAK_SANITIZER
#undef ABSL_HAVE_THREAD_SANITIZER
