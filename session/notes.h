// What compiling has done and left undone, for Session::Explain.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/graph.h"
#include "session/passes.h"

namespace hr {

struct Notes {
  // The user's nodes of which a pass has left nothing to compute.
  std::vector<std::pair<const Node*, Pass>> removed;
  // Why a node of a program is not fused with those that read it.
  absl::flat_hash_map<const Node*, std::string> unfused;
};

}  // namespace hr
