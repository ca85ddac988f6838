#include "session/program.h"

#include "absl/container/flat_hash_map.h"
#include "graph/op_record.h"
#include "session/fuse.h"
#include "session/place.h"
#include "session/routine.h"
#include "session/schedule.h"

namespace hr {
namespace {

absl::StatusOr<Subgraph> RunPasses(Subgraph graph, const SessionOptions& options, Passes passes,
                                   ConstantCache& constants, Stop& stop) {
  HR_RETURN_IF_ERROR(Place(graph, options));
  if (stop.Poll()) return stop.status();
  HR_ASSIGN_OR_RETURN(graph, Lower(graph, passes.has(Pass::kSimplify)));
  if (passes.has(Pass::kFold)) {
    HR_ASSIGN_OR_RETURN(graph, Fold(graph, constants, stop));
  }
  if (passes.has(Pass::kMerge)) return MergeDuplicates(graph);
  return graph;
}

std::vector<std::vector<const Node*>> OneGroupEach(const Subgraph& graph) {
  std::vector<std::vector<const Node*>> groups;
  for (const Node* node : graph.LiveNodes()) groups.push_back({node});
  return groups;
}

bool IsFeedOrConstant(const Node& node) {
  // A handle has no elements: kernels find their variable when they are prepared.
  return OpOf(node)->must_be_fed || OpOf(node)->declares_variable ||
         (node.inputs().empty() && node.num_outputs() == 1 && InfoOf(node.output()).has_value());
}

absl::StatusOr<std::shared_ptr<const Program>> CompileGraph(absl::StatusOr<Subgraph> sequenced,
                                                            const SessionOptions& options, Passes passes,
                                                            ConstantCache& constants, Stop& stop) {
  HR_RETURN_IF_ERROR(sequenced.status());
  auto program = std::make_shared<Program>();
  program->passes = passes;
  HR_ASSIGN_OR_RETURN(program->graph, RunPasses(*std::move(sequenced), options, passes, constants, stop));
  const Subgraph& graph = program->graph;
  const auto arenas = std::make_shared<ArenaPool>();
  for (const auto& node : graph.nodes) {
    Bodies* bodies = BodiesOf(*node);
    for (int side = 0; side < 2 && bodies != nullptr; ++side) {
      bodies->compiled[side] = std::make_shared<Routine>(
          CompileGraph(std::move(bodies->graphs[side]), options, passes, constants, stop), arenas);
      HR_RETURN_IF_ERROR(stop.status());
    }
  }

  absl::flat_hash_map<Value, int> slots;
  const auto slot_of = [&](Value value) {
    const auto [entry, is_new] = slots.try_emplace(value, std::ssize(program->slots));
    if (is_new) program->slots.push_back(value);
    return entry->second;
  };
  for (const Value value : graph.feeds) slot_of(value);
  for (const std::vector<const Node*>& group :
       passes.has(Pass::kFuse) ? Fuse(graph, passes.has(Pass::kRepeat)) : OneGroupEach(graph)) {
    if (!IsFeedOrConstant(*group[0])) program->steps.push_back(MakeStep(group, slot_of));
  }
  for (const Value value : graph.fetches) program->fetches.push_back(slot_of(value));
  if (passes.has(Pass::kSchedule)) Schedule(*program);
  return program;
}

}  // namespace

bool Program::Suits(FeedReader feed) const {
  for (int i = 0; i < num_feeds(); ++i) {
    if (feed(i).dtype() != slots[i].dtype() || feed(i).shape().rank() != slots[i].shape().rank()) return false;
  }
  return true;
}

absl::StatusOr<std::shared_ptr<const Program>> Compile(const Graph& graph, const Request& request, FeedReader feed,
                                                       const SessionOptions& options, Passes passes,
                                                       ConstantCache& constants, Stop& stop) {
  std::vector<FeedSpec> feeds;
  feeds.reserve(request.feeds.size());
  for (int i = 0; i < request.feeds.size(); ++i) {
    feeds.push_back({request.feeds[i], feed(i).dtype(), Shape::OfRank(feed(i).shape().rank())});
  }
  auto lock = GraphEditor::LockToRead(graph);
  HR_ASSIGN_OR_RETURN(Subgraph needed, Prune(feeds, request.fetches, request.targets));
  lock.unlock();
  return CompileGraph(Sequence(std::move(needed)), options, passes, constants, stop);
}

}  // namespace hr
