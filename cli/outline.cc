#include "cli/outline.h"

#include <algorithm>

#include "graph/imported.h"
#include "graph/op_record.h"
#include "graph/region.h"
#include "session/made_up_feeds.h"

namespace hr::cli {
namespace {

// What to prune by.
struct Ends {
  // In the place of a node, feeds its outputs and fetches its inputs.
  void LeaveOut(const Node& node) {
    for (const Value value : OutputsOf(node)) {
      if (std::ranges::count(feeds, value, &FeedSpec::value) == 0)
        feeds.push_back({value, value.dtype() != kUnknownType ? value.dtype() : kFloat, value.shape()});
    }
    std::ranges::copy_if(node.inputs(), std::back_inserter(fetches),
                         [](Value input) { return input.dtype() != kResource && input.dtype() != kVariant; });
    std::erase(targets, &node);
  }

  std::vector<const Node*> Needed() const {
    Values fed(feeds.size());
    std::ranges::transform(feeds, fed.begin(), &FeedSpec::value);
    return NeededNodes(fed, fetches, targets);
  }

  std::vector<FeedSpec> feeds;
  Values fetches;
  std::vector<const Node*> targets;
};

// Nothing inside a loop or a branch can be fed.
const Node* Outermost(const Node* node) {
  while (const Region* region = RegionOf(*node)) node = region->owner;
  return node;
}

void Refine(Value value, const Shape& shape, absl::flat_hash_map<Value, Shape>& shapes) {
  if (const std::optional<Shape> merged = Merge(value.shape(), shape); merged && *merged != value.shape())
    shapes.try_emplace(value, *merged);
}

void AddShapes(const Subgraph& graph, absl::flat_hash_map<Value, Shape>& shapes) {
  for (const auto& node : graph.nodes) {
    const Node& origin = GraphEditor::Origin(*node);
    if (origin.op_name() == node->op_name() && origin.num_outputs() == node->num_outputs()) {
      for (int i = 0; i < origin.num_outputs(); ++i) Refine(origin.output(i), node->output(i).shape(), shapes);
    }
    const Bodies* bodies = BodiesOf(*node);
    for (int side = 0; side < 2 && bodies != nullptr; ++side) {
      if (const absl::StatusOr<Subgraph>& body = bodies->graphs[side]; body.ok()) AddShapes(*body, shapes);
    }
  }
}

}  // namespace

Outline Outline::Of(const Request& request, bool assume) {
  Ends ends = {.fetches = request.fetches, .targets = request.targets};
  for (const auto& [where, tensor] : request.feeds)
    ends.feeds.push_back({where.handle, tensor.dtype(), tensor.shape()});
  for (const Node* node : ends.Needed()) {
    if (!node->status().ok()) ends.LeaveOut(*Outermost(node));
  }
  const size_t given = ends.feeds.size();
  for (const Node* node : ends.Needed()) {
    if (node->status().ok() && OpOf(*node)->must_be_fed) ends.LeaveOut(*node);
  }

  Outline outline = {.feeds = ends.feeds, .graph = Prune(ends.feeds, ends.fetches, ends.targets)};
  if (!assume || !outline.graph.ok()) return outline;
  CompleteShapes(ends.feeds, given, ends.fetches, ends.targets);
  for (size_t i = given; i < ends.feeds.size(); ++i) {
    if (outline.feeds[i].shape.known()) continue;
    std::swap(outline.feeds[i], ends.feeds[i]);
    if (absl::StatusOr<Subgraph> sized = Prune(outline.feeds, ends.fetches, ends.targets); sized.ok()) {
      outline.graph = std::move(sized);
      outline.assumed.push_back(outline.feeds[i]);
    } else {
      std::swap(outline.feeds[i], ends.feeds[i]);
    }
  }
  return outline;
}

absl::flat_hash_map<Value, Shape> Outline::Shapes() const {
  absl::flat_hash_map<Value, Shape> shapes;
  for (const FeedSpec& feed : feeds) Refine(feed.value, feed.shape, shapes);
  if (!graph.ok() || feeds.empty()) return shapes;
  AddShapes(*graph, shapes);
  for (const Node* node : feeds[0].value.graph().nodes()) {
    for (int i = 0; IsCall(*node) && i < node->num_outputs(); ++i) {
      if (const auto known = shapes.find(node->inputs()[i]); known != shapes.end())
        Refine(node->output(i), Shape(known->second), shapes);
    }
  }
  return shapes;
}

}  // namespace hr::cli
