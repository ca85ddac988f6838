// Steps that can run tile by tile, and the kernel that does so. See session/tile.h.
#pragma once

#include <optional>
#include <vector>

#include "session/plan.h"

namespace hr {

struct Chain {
  // So that a tile's addresses fit on the stack.
  static constexpr size_t kMostOperands = 128;

  struct Link {
    const Step* step;
    // By leading axis of the output: the axis of each input that runs along with it, or -1. Empty for a view.
    std::vector<Ints> follows;
  };

  std::vector<Link> links;
  Ints outer;  // the sizes of the leading axes that all outputs share, and along which they may be cut
};

// `whole` has the slots that the chain reads from others, and those that others read from it. Nothing if the steps had
// better run one by one.
std::optional<PreparedKernel> PrepareChain(const Chain& chain, const Step& whole, const Plan& plan);

// The size of the tiles' largest tensor. Several such fit in the L2 cache, and calling a kernel costs little beside it.
inline constexpr int64_t kTileBytes = 32 << 10;

}  // namespace hr
