// The names of dimensions, by number, so that a Dim stays one integer and a Shape without names pays nothing.
//
// Nothing is ever removed. Files and requests bring names too, so there is room for 65,535 names and as many lists of
// them, and a dimension that finds none is simply unknown. Thread-safe.
#pragma once

#include <cstdint>

#include "core/shape.h"

namespace hr {

struct DimNames {
  static constexpr int kMost = 65'535;

  // 0 stands for no name.
  static int NumberOf(Dim dim) { return dim.named() ? static_cast<int>(-1 - dim.size_) : 0; }
  static Dim FromNumber(int64_t number);

  // The numbers of a shape's axes, without any zeros at the end. List 0 is the empty one.
  static Ints List(uint32_t list);
  static uint32_t NumberOfList(Ints numbers);
};

}  // namespace hr
