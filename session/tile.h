// Runs neighbouring steps tile by tile. Where each row, or each matrix of a batch, goes through several steps on its
// own, a thread takes a few rows through all of them, and what lies between the steps never leaves its cache. That is
// how layer norm, softmax and attention are fused, however they are spelled. The bits of the results stay the same.
#pragma once

#include <vector>

#include "session/plan.h"
#include "session/stage.h"

namespace hr {

// Replaces each such chain by one stage, whose step the plan owns. The slots within a chain get the home kTile.
std::vector<Stage> Tile(std::vector<Stage> stages, Plan& plan);

}  // namespace hr
