// A graph as one web page that needs no network: see docs/viewer.md. The scripts beside this file draw it.
#pragma once

#include <limits>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/graph.h"
#include "session/profile.h"

namespace hr {

struct PageOptions {
  std::string title;
  std::string note;  // for the reader, such as why there are no times
  // The nodes that were added later are left out.
  size_t most_nodes = std::numeric_limits<size_t>::max();

  // The run that the page shows at first.
  Values feeds;
  Values fetches;
  std::vector<const Node*> targets;

  absl::flat_hash_map<Value, Shape> shapes;  // where the feeds tell more than the graph does
  Profile profile;                           // without steps, the devices are those that the nodes ask for
};

// Other threads may be adding to the graph.
std::string GraphPage(const Graph& graph, const PageOptions& options);

}  // namespace hr
