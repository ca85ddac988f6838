#include "graph/demand.h"

#include <algorithm>

#include "graph/editor.h"
#include "graph/imported.h"
#include "graph/marks.h"
#include "graph/region.h"
#include "graph/subgraph.h"

namespace hr {

Demand::Demand(absl::Span<const Value> feeds, absl::Span<const Value> fetches, absl::Span<const Node* const> targets)
    : fed_(feeds.begin(), feeds.end()), awaited_(targets.begin(), targets.end()) {
  for (const Value fetch : fetches) reads_.emplace_back(fetch, RegionOf(*fetch.node));
  while (!reads_.empty() || !awaited_.empty()) {
    if (reads_.empty()) {
      const Node* node = awaited_.back();
      awaited_.pop_back();
      Await(*node);
    } else {
      const auto [value, reader] = reads_.back();
      reads_.pop_back();
      Read(value, reader);
    }
  }
  std::ranges::sort(nodes_, {}, [](const Node* node) { return IdOf(*node); });
}

Value Demand::FeedOf(Value value) const {
  while (!fed_.contains(value)) {
    const Values* originals = OriginalsOf(*value.node);
    if (originals == nullptr) return {};
    value = (*originals)[value.index];
  }
  return value;
}

bool Demand::IsReplaced(const Node& node) const {
  return node.num_outputs() > 0 && std::ranges::all_of(OutputsOf(node), [&](Value value) { return IsFed(value); });
}

std::vector<int> Demand::Outputs(const Node& flow) const {
  const auto& needed = flows_.at(&flow).outputs;
  std::vector<int> outputs(needed.begin(), needed.end());
  std::ranges::sort(outputs);
  return outputs;
}

Values Demand::Inputs(const Node& node) const {
  const Flow* flow = FlowOf(node);
  if (flow == nullptr && !IsCall(node)) return node.inputs();
  if (flow != nullptr && !flow->repeats) return {node.inputs()[0]};
  Values inputs;
  for (const int i : Outputs(node)) inputs.push_back(node.inputs()[i]);
  return inputs;
}

void Demand::Read(Value value, const Region* reader) {
  const Node& node = *value.node;
  for (; reader != RegionOf(node); reader = reader->parent) {
    FlowNeeds& needs = flows_[reader->owner];
    if (needs.captured.insert(value).second) needs.captures.push_back(value);
  }
  if (const Value feed = FeedOf(value); feed.node != nullptr) {
    if (feed != value) fed_replicas_.push_back(value);
    return;
  }
  Need(node);
  if (FlowOf(node) != nullptr || IsCall(node)) NeedOutput(node, value.index);
  if (const std::optional<int> index = ArgIndex(node)) NeedOutput(*RegionOf(node)->owner, *index);
}

void Demand::Await(const Node& node) {
  if (IsReplaced(node) || OnlyReads(node)) return;
  Need(node);
  const Flow* flow = FlowOf(node);
  for (int i = 0; flow != nullptr && !flow->lists_effects && i < flow->declared; ++i) {
    const Region& body = flow->regions[1];
    if (!flow->repeats || body.results[i] != body.args[i]) NeedOutput(node, i);
  }
}

void Demand::Need(const Node& node) {
  if (!seen_.insert(&node).second) return;
  nodes_.push_back(&node);
  for (const Node* control : node.control_inputs()) {
    if (!OnlyOrders(node) || OnlyOrders(*control)) awaited_.push_back(control);
  }
  Flow* flow = FlowOf(node);
  if (flow == nullptr && !IsCall(node)) {
    for (const Value input : node.inputs()) reads_.emplace_back(input, RegionOf(node));
    return;
  }
  flows_.try_emplace(&node);
  if (flow == nullptr) return;
  for (const Region& region : flow->regions)
    awaited_.insert(awaited_.end(), region.effects.begin(), region.effects.end());
  if (flow->repeats) {
    reads_.emplace_back(flow->condition().results[0], &flow->condition());
  } else {
    reads_.emplace_back(node.inputs()[0], RegionOf(node));
  }
}

void Demand::NeedOutput(const Node& node, int index) {
  if (!flows_[&node].outputs.insert(index).second) return;
  if (IsCall(node)) {
    reads_.emplace_back(node.inputs()[index], RegionOf(node));
    return;
  }
  const Flow& flow = *FlowOf(node);
  reads_.emplace_back(flow.regions[1].results[index], &flow.regions[1]);
  if (flow.repeats) {
    reads_.emplace_back(node.inputs()[index], RegionOf(node));
  } else {
    reads_.emplace_back(flow.regions[0].results[index], &flow.regions[0]);
  }
}

}  // namespace hr
