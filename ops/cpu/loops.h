// The loops of the pointwise interpreter: one function, applied to a tile.
#pragma once

#include <cstddef>

#include "graph/pointwise_program.h"

namespace hr::cpu {

// Bit i of `scalars` says that argument i is one element that stands for all; that is never so of every argument,
// unless `count` is 1. `out` may be an argument that is not a scalar. Returns false if an element has no result.
using Loop = bool (*)(const void* x, const void* y, const void* z, void* out, size_t count, unsigned scalars);

// `dtype` is that of the last argument. Null if the function is not defined for it.
Loop FindSimdLoop(Fn fn, DType dtype);
Loop FindPlainLoop(Fn fn, DType dtype);

// For `second(first(x, y), z)`, or `second(z, first(x, y))` if `swapped`, in one pass and with both roundings. x is not
// a scalar. Null for most functions and types.
Loop FindPairLoop(Fn first, Fn second, bool swapped, DType dtype);

// Sets `count` elements of 4 bytes.
using WordFiller = void (*)(const void* word, void* out, size_t count);
WordFiller FindWordFiller();

}  // namespace hr::cpu
