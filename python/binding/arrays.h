// NumPy arrays and tensors. Numbers cross without a copy. All of this needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include "core/tensor.h"

namespace hr::python {

void ImportNumpy();

// Whether it is an array with this very dtype object, which BorrowArray takes as it is.
bool IsPlainArray(nanobind::handle object, nanobind::handle dtype);

// The array must be C-contiguous, aligned and in this machine's byte order, and must outlive the tensor.
// An array of objects must hold bytes or str.
Tensor BorrowArray(nanobind::handle array);

// An array that owns the tensor's memory; for rank 0, a NumPy scalar or bytes.
nanobind::object ToNumpy(const Tensor& tensor);

}  // namespace hr::python
