// What the import of a graph shares with the imports of its functions.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/editor.h"
#include "graph/functions.h"
#include "graph/region.h"

namespace hr {

struct ImportJob {
  int producer = 0;
  absl::flat_hash_map<std::string, const headrace::FunctionDef*> functions;
  int depth = 0;        // of the function that is being read
  int64_t inlined = 0;  // nodes of functions, so far
  bool failed = false;  // some While or If could not be read

  // These join the graph together, at the end.
  std::vector<std::unique_ptr<Node>> nodes;
  std::vector<std::shared_ptr<Flow>> flows;

  Node& Make(NodeSpec spec, Region* region) { return Adopt(GraphEditor::Make(std::move(spec)), region); }
  Node& Adopt(std::unique_ptr<Node> node, Region* region) {
    GraphEditor::Home(*node) = region;
    return *nodes.emplace_back(std::move(node));
  }
};

// Imports a function's nodes into a region, and returns its results. There is a value for each of its arguments.
absl::StatusOr<Values> ImportBody(ImportJob& job, FunctionGraph body, const Values& args, const std::string& prefix,
                                  Region& region);

// Makes a While or an If, with its functions as regions. If they cannot be read, the node's status says why.
Node& ImportFlow(ImportJob& job, NodeSpec spec, Region* region);

}  // namespace hr
