#include "session/inlets.h"

#include <algorithm>

#include "graph/demand.h"
#include "graph/op_record.h"
#include "graph/region.h"

namespace hr {
namespace {

// Whether nothing that the rest of the run does could bear on the node: it waits for none, and its handle comes
// straight from an iterator or from a feed.
bool CanGoFirst(const Node& inlet, const Demand& demand) {
  for (const Node* node = &inlet; node->control_inputs().empty() && RegionOf(*node) == nullptr;) {
    if (node->inputs().empty()) return OpOf(*node)->finds_iterator;
    const Value input = node->inputs()[0];
    if (demand.IsFed(input)) return true;
    if (node->inputs().size() > 1 || !OpOf(*input.node)->finds_iterator) return false;
    node = input.node;
  }
  return false;
}

}  // namespace

std::optional<Halves> SplitAtInlets(const Request& whole) {
  // A request that must fail is left whole, and so takes no element.
  const auto is_inside = [](const Node* node) { return RegionOf(*node) != nullptr; };
  const auto lacks = [](const Node* node) { return !node->status().ok() || OpOf(*node)->must_be_fed; };
  if (std::ranges::any_of(whole.fetches, is_inside, &Value::node) || std::ranges::any_of(whole.targets, is_inside))
    return std::nullopt;
  const Demand demand(whole.feeds, whole.fetches, whole.targets);
  if (std::ranges::any_of(demand.nodes(), lacks)) return std::nullopt;

  Halves halves = {{.feeds = whole.feeds}, whole};
  absl::flat_hash_set<const Node*> inlets;
  for (const Node* node : demand.nodes()) {
    const Values outputs = OutputsOf(*node);
    const auto can_be_fed = [&](Value value) { return kAllTypes.contains(value.dtype()) && !demand.IsFed(value); };
    if (!OpOf(*node)->takes_element || node->num_outputs() == 0 || !std::ranges::all_of(outputs, can_be_fed) ||
        !CanGoFirst(*node, demand) || std::ranges::all_of(outputs, [](Value value) { return value.shape().known(); })) {
      continue;
    }
    inlets.insert(node);
    halves.inlets.fetches.insert(halves.inlets.fetches.end(), outputs.begin(), outputs.end());
    halves.rest.feeds.insert(halves.rest.feeds.end(), outputs.begin(), outputs.end());
  }
  const auto reads_inlet = [&](const Node* node) {
    return std::ranges::any_of(node->inputs(), [&](Value input) { return inlets.contains(input.node); });
  };
  if (std::ranges::none_of(demand.nodes(), reads_inlet)) return std::nullopt;
  return halves;
}

}  // namespace hr
