#include "session/idioms.h"

#include <algorithm>

#include "graph/op_record.h"

namespace hr {
namespace {

class Recogniser {
 public:
  Recogniser(const Subgraph& graph, const Placement& placement) : placement_(placement), readers_(graph.nodes.size()) {
    for (const OpRecord* op : AllOps()) {
      if (op->idiom) finders_.push_back(&op->idiom);
    }
    for (const Node* node : graph.LiveNodes()) {
      for (const Value input : node->inputs()) readers_[IdOf(*input.node)].push_back(node);
    }
    for (const Value fetch : graph.fetches) readers_[IdOf(*fetch.node)].push_back(nullptr);
  }

  std::optional<NodeSpec> Find(const Node& last) const {
    const Queue* queue = placement_[IdOf(last)];
    for (size_t i = 0; queue != nullptr && i < finders_.size(); ++i) {
      const std::optional<Idiom> idiom = (*finders_[i])(last, queue->options().precision);
      if (!idiom) continue;
      const auto is_inside = [&](const Node* node) {
        return node == &last || std::ranges::count(idiom->parts, node) > 0;
      };
      const auto may_go = [&](const Node* part) {
        return placement_[IdOf(*part)] == queue && std::ranges::all_of(readers_[IdOf(*part)], is_inside);
      };
      if (std::ranges::all_of(idiom->parts, may_go)) return idiom->spec;
    }
    return std::nullopt;
  }

 private:
  const Placement& placement_;
  std::vector<const IdiomFinder*> finders_;
  std::vector<std::vector<const Node*>> readers_;  // by node; null stands for the caller
};

}  // namespace

absl::StatusOr<Subgraph> ReplaceIdioms(Subgraph graph, Placement& placement) {
  if (std::ranges::none_of(placement, std::identity())) return graph;
  const Recogniser recogniser(graph, placement);
  std::vector<const Node*> copies(graph.nodes.size());
  Placement after;
  HR_ASSIGN_OR_RETURN(Subgraph result, Transform(graph, [&](const Node& node, Values inputs, Subgraph& to) {
                        std::optional<NodeSpec> spec = recogniser.Find(node);
                        for (size_t i = 0; spec && i < spec->inputs.size(); ++i)
                          spec->inputs[i].node = copies[IdOf(*spec->inputs[i].node)];
                        after.push_back(placement[IdOf(node)]);
                        copies[IdOf(node)] = &to.Add(spec ? *std::move(spec) : CopySpec(node, std::move(inputs)), node);
                        return OutputsOf(*copies[IdOf(node)]);
                      }));
  placement = std::move(after);
  return result;
}

}  // namespace hr
