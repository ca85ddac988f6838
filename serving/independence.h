// Shows, from the ops' traits, that requests which are run as one batch get the answers that they would get alone.
//
// Shapes are inferred for one row and for `rows` rows, and each tensor is then found to be one of:
//   shared   the same whatever the requests
//   by rows  along one axis it is `rows` equal stretches, each of which is the whole tensor of that row alone
//   mixed    anything else, such as a sum over the batch, or its size
// No result may be mixed. As the proof is made anew for each size, it holds whatever a graph computes from that size.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/subgraph.h"

namespace hr::serving {

// Whether running it could write to a variable, a table or the like.
bool ChangesState(const Subgraph& sequenced);

// Thread-safe.
class Independence {
 public:
  // The first `batched` feeds have the rows along their first axis, whatever its size. The others are shared.
  Independence(std::vector<FeedSpec> feeds, size_t batched, const Values& fetches);

  // OK if so many rows are independent of each other. Otherwise it names the node that mixes them.
  absl::Status Check(int64_t rows) const;

 private:
  std::vector<FeedSpec> feeds_;
  size_t batched_;
  absl::StatusOr<Subgraph> graph_;

  mutable std::mutex mutex_;
  mutable absl::flat_hash_map<int64_t, absl::Status> verdicts_;
};

}  // namespace hr::serving
