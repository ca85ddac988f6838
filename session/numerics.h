#pragma once

#include <string>

#include "core/tensor.h"

namespace hr {

// An error if a node has made a NaN of inputs without any, or an infinity of finite inputs. It gives the range of each
// input, under its name. No tensor may be of strings or handles.
absl::Status CheckNumerics(absl::Span<const std::string> names, absl::Span<const Tensor> inputs,
                           absl::Span<const Tensor> results);

}  // namespace hr
