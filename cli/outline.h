// What a request would compute, with its shapes, even if it cannot run.
#pragma once

#include <vector>

#include "cli/request.h"
#include "graph/subgraph.h"

namespace hr::cli {

struct Outline {
  // The nodes that have errors are left out, and what they give is fed. So are the placeholders that the request lacks:
  // with `assume`, in the shapes that --random-feeds would give them where the graph accepts those.
  static Outline Of(const Request& request, bool assume);

  // Where it says more than the model's graph does.
  absl::flat_hash_map<Value, Shape> Shapes() const;

  std::vector<FeedSpec> feeds;
  std::vector<FeedSpec> assumed;  // those whose shapes were chosen
  absl::StatusOr<Subgraph> graph;
};

}  // namespace hr::cli
