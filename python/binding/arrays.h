// NumPy arrays and tensors. Numbers cross without a copy. All of this needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include "core/tensor.h"

namespace hr::python {

// The types that DLPack can describe. A tensor of one may cross as it is, wherever it lies, as an _engine.Array.
inline constexpr DTypeSet kSharedTypes = kNumbers | DTypeSet{kBool};

void ImportNumpy();

// Whether it is an array with this very dtype object, which BorrowArray takes as it is.
bool IsPlainArray(nanobind::handle object, nanobind::handle dtype);

// The array must be C-contiguous, aligned and in this machine's byte order, and must outlive the tensor.
// An array of objects must hold bytes or str.
Tensor BorrowArray(nanobind::handle array);

// The same, or the tensor of an _engine.Array.
Tensor BorrowFeed(nanobind::handle array);

// An array that owns the tensor's memory; for rank 0, a NumPy scalar or bytes.
nanobind::object ToNumpy(const Tensor& tensor);

// The same for a tensor that may lie on a GPU.
nanobind::object FetchToNumpy(const Tensor& tensor);

}  // namespace hr::python
