// A variable's value, with what kernels have derived from it, such as weights packed for a product.
//
// The derived layouts hang on the value's own memory, and a write either drops them or goes to a copy that has none.
// So they are shared by all plans, and can never be stale.
#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"
#include "core/tensor.h"

namespace hr {

// The same elements, fit to be a variable's value. They are copied only if they are lent, or are part of another
// edition.
absl::StatusOr<Tensor> MakeEdition(const Tensor& value);

bool IsEdition(const Tensor& tensor);

// Whether nobody else has a share in its memory. If so, what the others did there is over.
bool IsUnshared(const Tensor& tensor);

// Whether an edition may be written in place, since nobody else has a share in it. If so, its layouts are dropped.
bool BeginWrite(const Tensor& edition);

// The layout of this name, if `tensor` is an edition. The first few requests get nothing, so that a value that changes
// at every step costs no memory; after that `make` is called, and may return nothing too. Thread-safe.
Tensor FindLayout(const Tensor& tensor, std::string_view name, absl::FunctionRef<Tensor()> make);

}  // namespace hr
