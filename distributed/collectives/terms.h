// What a collective is to do.
#pragma once

#include <string>
#include <vector>

#include "core/dtype.h"
#include "core/shape.h"

namespace hr::collectives {

enum class Kind {
  kSum,
  kMean,
  kMin,
  kMax,
  kBroadcast,  // all get rank 0's tensors
  kGather,     // all get each tensor's rows from all ranks, in order of rank
};

// What the ranks must agree on. But in a gather, all tensors have one type.
struct Terms {
  struct Item {
    std::string label;
    DType dtype;
    Shape shape;
  };

  Kind kind;
  std::string name;  // such as "the sum 'loss'"
  std::vector<Item> items;
  std::string text;  // all of the above, with a line for the name and for each item
  uint64_t fingerprint;

  static Terms Of(Kind kind, std::string name, std::vector<Item> items);
};

}  // namespace hr::collectives
