// Reading a stream ahead of its consumer, on other threads. The items come in order, errors included.
#pragma once

#include <optional>

#include "data/function.h"

namespace hr::data {

struct Lead {
  int64_t threads = 1;
  int64_t items = 1;   // that may be ready or under way
  bool grows = false;  // if so, there may be more of them while they take little memory
};

// The threads start at the first read, and also apply `function` if there is one. They stop when the reader is gone.
Reader ReadAhead(const Patron& patron, Stream input, Lead lead, std::optional<Function> function = std::nullopt);

}  // namespace hr::data
