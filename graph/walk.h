#pragma once

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "graph/graph.h"

namespace hr {

// The roots and all that must come before them, depth first, which puts a tensor's readers soon after its writer.
// `list` is called once for each node, and appends those that it directly follows. Nothing recurses.
inline std::vector<const Node*> PostOrder(absl::Span<const Node* const> roots,
                                          absl::FunctionRef<void(const Node&, std::vector<const Node*>&)> list) {
  std::vector<const Node*> order, before;
  absl::flat_hash_set<const Node*> seen;
  std::vector<std::pair<const Node*, bool>> stack;  // a node, and whether it has been listed
  for (auto root = roots.rbegin(); root != roots.rend(); ++root) stack.emplace_back(*root, false);
  while (!stack.empty()) {
    const auto [node, listed] = stack.back();
    stack.pop_back();
    if (listed) order.push_back(node);
    if (listed || !seen.insert(node).second) continue;
    stack.emplace_back(node, true);
    before.clear();
    list(*node, before);
    for (auto next = before.rbegin(); next != before.rend(); ++next) stack.emplace_back(*next, false);
  }
  return order;
}

}  // namespace hr
