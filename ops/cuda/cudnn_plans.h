// Finds the ways in which cuDNN can do an operation.
#pragma once

#include <variant>
#include <vector>

#include "core/precision.h"
#include "ops/cuda/cudnn_operation.h"
#include "ops/cuda/lane.h"

namespace hr::cuda {

// The device to plan for: a handle on it, which must outlive the plans, or its properties, which need no GPU.
using Target = std::variant<cudnnHandle_t, Descriptor>;

// Whether an engine with these notes is exact enough, if float32 operands may be rounded to `precision`.
bool IsExactEnough(absl::Span<const cudnnBackendNumericalNote_t> notes, Precision precision);

// A few of those that cuDNN expects to be fastest. They give the same bits on every run, unless cuDNN has none that do.
// They may be started on any lane of the device.
absl::StatusOr<std::vector<Routine>> ProposePlans(const Operation& operation, Precision precision,
                                                  const Target& target);

}  // namespace hr::cuda
