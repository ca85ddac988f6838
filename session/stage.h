#pragma once

#include <optional>

#include "session/step.h"

namespace hr {

// A step while its plan is being made.
struct Stage {
  const Step* step;
  std::optional<PreparedKernel> kernel;  // nothing if the step is dynamic
  bool keeps_shape = true;               // false if an epilogue broadcasts its kernel's result
};

}  // namespace hr
