// Gradients that trade time for memory:
//
//   auto grads = hr::Gradients({loss}, weights, {}, hr::Activations::kRecompute);
#pragma once

#include <cstdint>

#include "graph/gradient.h"

namespace hr {

// How the backward pass gets the tensors of the forward pass.
enum class Activations : uint8_t {
  kKeep,
  // Only a few are kept, and the others are computed again just before they are needed. For a network of n layers,
  // memory then grows as the root of n, at the price of up to one more forward pass. The gradients are the same.
  kRecompute,
};

absl::StatusOr<Grads> Gradients(const Values& ys, const Values& xs, const GradientOptions& options,
                                Activations activations);

}  // namespace hr
