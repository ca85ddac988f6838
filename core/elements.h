// Loops over elements whose type is known only at run time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor.h"

namespace hr {

void CopyElements(DType dtype, const void* from, void* to, int64_t count);
// Sets `count` elements to the one at `value`, or to zero or "" if that is null.
void FillElements(DType dtype, const void* value, void* to, int64_t count);

// Converts as the Cast op does: complex numbers lose their imaginary part, and floats round towards zero and then
// wrap into a narrow integer. Neither type may be kString.
using Converter = void (*)(const void* from, void* to, size_t count);
Converter FindConverter(DType from, DType to);
absl::StatusOr<Tensor> Convert(const Tensor& tensor, DType dtype);

// The elements of an integer tensor, and the reverse.
Ints ToInts(const Tensor& tensor);
Tensor FromInts(DType dtype, Shape shape, absl::Span<const int64_t> values);

// Turns each byte that is not 0 into 1. A file may hold any byte, and a C++ bool may not.
void NormalizeBools(const Tensor& tensor);

size_t HashElements(const Tensor& tensor);

}  // namespace hr
