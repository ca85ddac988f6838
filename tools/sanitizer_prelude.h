// Goes before every file of a sanitized build.
#pragma once

// An index that strays within a container's own storage, as one past a Shape's rank does, is hidden from the
// sanitizers. So the containers check it.
#define _GLIBCXX_ASSERTIONS
#include "absl/base/options.h"
#undef ABSL_OPTION_HARDENED
#define ABSL_OPTION_HARDENED 1

// Abseil's containers would change their layout under a sanitizer, and then no longer fit the prebuilt library.
#include "absl/base/config.h"
#undef ABSL_HAVE_ADDRESS_SANITIZER
#undef ABSL_HAVE_LEAK_SANITIZER
#undef ABSL_HAVE_THREAD_SANITIZER
