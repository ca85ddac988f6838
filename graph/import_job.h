// What the import of a graph shares with the imports of its functions.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "graph/editor.h"
#include "graph/functions.h"
#include "graph/large_constants.h"
#include "graph/region.h"

namespace hr {

struct ImportJob {
  int producer = 0;
  Library functions;  // light, since each use of a function is a copy of it
  LargeConstants constants;
  std::vector<std::string> callers;  // the functions that are being read
  int64_t inlined = 0;               // a measure of the nodes that functions have given so far
  int64_t further_outputs = 0;       // of all nodes so far, beyond the first few of each
  bool has_old_flow = false;         // a Switch or its kin was seen

  // These join the graph together, at the end.
  std::vector<std::unique_ptr<Node>> nodes;
  std::vector<std::shared_ptr<Flow>> flows;

  absl::flat_hash_set<const Node*> after_effects;  // the nodes that have an effect, or follow one

  Node& Make(NodeSpec spec, Region* region);
  Node& Adopt(std::unique_ptr<Node> node, Region* region) {
    GraphEditor::Home(*node) = region;
    return *nodes.emplace_back(std::move(node));
  }
};

// Where a graph's or a function's nodes go.
struct Site {
  std::string prefix;
  Region* region = nullptr;
  std::string device;           // for the nodes that name none
  const Node* start = nullptr;  // what they all wait for, if anything
};

struct ImportedBody {
  Values results;
  std::vector<const Node*> effects;
};
// There is a value for each of the function's arguments.
absl::StatusOr<ImportedBody> ImportBody(ImportJob& job, FunctionGraph body, const Values& args, const Site& site);

// Makes a node, with the nodes of the functions that it names. If those cannot be read, its status says why.
Node& ImportNode(ImportJob& job, NodeSpec spec, Region* region);

}  // namespace hr
