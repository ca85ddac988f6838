// Where to cut a forward pass into segments, so that its backward pass needs the least memory.
#pragma once

#include <vector>

#include "absl/types/span.h"

namespace hr {

// A tensor of the forward pass, whose steps are numbered from 0.
struct Lifetime {
  int first = 0;  // it crosses each cut after this step,
  int last = 0;   // up to the one before this step
  double bytes = 0;
  bool needed = false;      // by the backward pass
  bool replayable = false;  // if not, it is kept wherever the cuts are
};

// The first step of each segment, in rising order.
//
// While a segment is differentiated, memory holds what it needs, and what earlier segments left behind: the tensors
// that cross a cut, and the needed ones that cannot be replayed. The cuts make the largest such sum least. So they fall
// where little crosses, and the segments grow shorter towards the end: n equal layers take the room of about √(2n).
std::vector<int> ChooseCuts(int steps, absl::Span<const Lifetime> tensors);

}  // namespace hr
