#include "session/program.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graph/op_record.h"
#include "graph/provenance.h"
#include "session/fuse.h"
#include "session/idioms.h"
#include "session/notes.h"
#include "session/routine.h"
#include "session/schedule.h"
#include "session/transfers.h"

namespace hr {
namespace {

using Compiled = absl::StatusOr<std::shared_ptr<const Program>>;

// Where the feeds lie, and where the fetches are wanted: see AddTransfers.
struct Ends {
  std::vector<Queue*> feeds;
  std::vector<Queue*> fetches;
};

bool IsFeedOrConstant(const Node& node) {
  // A handle has no elements: kernels find their variable when they are prepared.
  return OpOf(node)->must_be_fed || OpOf(node)->declares_variable ||
         (node.inputs().empty() && node.num_outputs() == 1 && InfoOf(node.output()).has_value());
}

// Notes the user's nodes that had something to compute before a pass, and have nothing after it.
void NoteRemoved(const Subgraph& before, const Subgraph& after, Pass pass, Notes& notes) {
  absl::flat_hash_set<const Node*> seen;
  for (const Subgraph* graph : {&after, &before}) {
    for (const Node* node : graph->LiveNodes()) {
      const Node* origin = &GraphEditor::Origin(*node);
      if (!IsFeedOrConstant(*node) && seen.insert(origin).second && graph == &before)
        notes.removed.emplace_back(origin, pass);
    }
  }
}

absl::StatusOr<Subgraph> Optimise(const Subgraph& pruned, const Compilation& c) {
  const auto noted = [&](const Subgraph& before, Pass pass, absl::StatusOr<Subgraph> after) {
    if (c.notes != nullptr && after.ok()) NoteRemoved(before, *after, pass, *c.notes);
    return after;
  };
  HR_ASSIGN_OR_RETURN(Subgraph graph, noted(pruned, Pass::kSimplify, Lower(pruned, c.passes.has(Pass::kSimplify))));
  if (c.passes.has(Pass::kFold)) {
    HR_ASSIGN_OR_RETURN(graph, noted(graph, Pass::kFold, Fold(graph, c.constants, c.stop)));
  }
  if (c.passes.has(Pass::kMerge)) return noted(graph, Pass::kMerge, MergeDuplicates(graph));
  return graph;
}

absl::StatusOr<Subgraph> RunPasses(const Subgraph& pruned, const Ends& ends, const Compilation& c,
                                   Placement& placement) {
  const bool soft = c.options.allow_soft_placement;
  HR_ASSIGN_OR_RETURN(const Wishes wishes, Wishes::Find(pruned, c.graph, c.devices, soft));
  if (c.stop.Poll()) return c.stop.status();
  HR_ASSIGN_OR_RETURN(Subgraph graph, Optimise(pruned, c));
  HR_ASSIGN_OR_RETURN(placement, Place(graph, ends.feeds, wishes, c.devices, soft));
  if (c.options.log_device_placement) LogPlacement(pruned, graph, placement, wishes, c.devices);
  if (c.passes.has(Pass::kIdioms)) {
    HR_ASSIGN_OR_RETURN(graph, ReplaceIdioms(std::move(graph), placement));
  }
  return AddTransfers(std::move(graph), ends.fetches, placement);
}

std::vector<std::vector<const Node*>> OneGroupEach(const Subgraph& graph) {
  std::vector<std::vector<const Node*>> groups;
  for (const Node* node : graph.LiveNodes()) groups.push_back({node});
  return groups;
}

Ends EndsOfBody(const absl::StatusOr<Subgraph>& body, Queue* queue) {
  Ends ends;
  if (!body.ok()) return ends;
  for (const Value feed : body->feeds) ends.feeds.push_back(HomeInFlow(feed.dtype(), queue));
  for (const Value fetch : body->fetches) ends.fetches.push_back(HomeInFlow(fetch.dtype(), queue));
  return ends;
}

// A node that is faulty is never placed, so its error gets the device that it asks for, or else the preferred one.
Compiled Situated(Compiled program, const Compilation& c) {
  const std::optional<std::string> asked = AwaitedDevice(program.status());
  if (!asked) return program;
  const std::vector<Queue*> matching = c.devices.Matching(DeviceName::Parse(*asked).value_or(DeviceName()));
  const bool suits = matching.empty() || std::ranges::count(matching, c.devices.preferred()) > 0;
  return WithDevice(program.status(), DeviceSet::ShortName(suits ? c.devices.preferred() : matching[0]));
}

Compiled CompileGraph(absl::StatusOr<Subgraph> sequenced, const Ends& ends, const Compilation& c) {
  HR_RETURN_IF_ERROR(sequenced.status());
  auto program = std::make_shared<Program>();
  program->passes = c.passes;
  program->has_gpus = !c.devices.gpus().empty();
  Placement placement;
  HR_ASSIGN_OR_RETURN(program->graph, RunPasses(*sequenced, ends, c, placement));
  *sequenced = {};
  const Subgraph& graph = program->graph;
  const auto arenas = std::make_shared<ArenaPool>();
  for (const auto& node : graph.nodes) {
    Bodies* bodies = BodiesOf(*node);
    for (int side = 0; side < 2 && bodies != nullptr; ++side) {
      const Ends inner = EndsOfBody(bodies->graphs[side], placement[IdOf(*node)]);
      bodies->compiled[side] =
          std::make_shared<Routine>(Situated(CompileGraph(std::move(bodies->graphs[side]), inner, c), c), arenas);
      HR_RETURN_IF_ERROR(c.stop.status());
    }
  }

  absl::flat_hash_map<Value, int> slots;
  const auto slot_of = [&](Value value) {
    const auto [entry, is_new] = slots.try_emplace(value, std::ssize(program->slots));
    if (is_new) {
      program->slots.push_back(value);
      program->queues.push_back(HomeOf(value, placement));
    }
    return entry->second;
  };
  for (const Value value : graph.feeds) slot_of(value);
  for (const std::vector<const Node*>& group :
       c.passes.has(Pass::kFuse) ? Fuse(graph, c.passes.has(Pass::kRepeat), c.notes) : OneGroupEach(graph)) {
    if (IsFeedOrConstant(*group[0])) continue;
    program->steps.emplace_back(MakeStep(group, slot_of)).queue = placement[IdOf(*group[0])];
  }
  for (const Value value : graph.fetches) program->fetches.push_back(slot_of(value));
  if (c.passes.has(Pass::kSchedule)) Schedule(*program);
  return program;
}

Compiled CompileTop(Subgraph sequenced, const Ends& ends, Compilation c, Watching watching) {
  if (!watching) return CompileGraph(std::move(sequenced), ends, c);
  c.passes = Passes();
  return CompileGraph(AddWatches(sequenced, watching), ends, c);
}

absl::StatusOr<Subgraph> PruneFor(const Request& request, FeedReader feed, const Graph& graph, bool with_sizes) {
  std::vector<FeedSpec> feeds;
  feeds.reserve(request.feeds.size());
  for (int i = 0; i < request.feeds.size(); ++i) {
    const Shape& shape = feed(i).shape();
    feeds.push_back({request.feeds[i], feed(i).dtype(), with_sizes ? shape : Shape::OfRank(shape.rank())});
  }
  const auto lock = GraphEditor::LockToRead(graph);
  return Prune(feeds, request.fetches, request.targets);
}

// A program knows only the ranks of its feeds. If those reveal a fault, a second try with the sizes tells more of it.
template <class Make>
auto TellingSizes(Make make) {
  auto made = make(/*with_sizes=*/false);
  if (!AwaitedDevice(made.status())) return made;
  auto again = make(/*with_sizes=*/true);
  return AwaitedDevice(again.status()) ? std::move(again) : std::move(made);
}

}  // namespace

bool Program::Suits(FeedReader feed) const {
  for (int i = 0; i < num_feeds(); ++i) {
    if (feed(i).dtype() != slots[i].dtype() || feed(i).shape().rank() != slots[i].shape().rank()) return false;
  }
  return true;
}

absl::StatusOr<Subgraph> PruneFor(const Request& request, FeedReader feed, const Graph& graph) {
  absl::StatusOr<Subgraph> needed = TellingSizes([&](bool sizes) { return PruneFor(request, feed, graph, sizes); });
  const std::string asked = AwaitedDevice(needed.status()).value_or("");
  return needed.ok() ? std::move(needed)
                     : WithDevice(needed.status(), asked.empty() ? "the session's own task" : asked);
}

absl::StatusOr<std::shared_ptr<const Program>> CompileSequenced(Subgraph graph, const Compilation& c,
                                                                Watching watching) {
  const Ends on_host = {{}, std::vector<Queue*>(graph.fetches.size())};
  return Situated(CompileTop(std::move(graph), on_host, c, watching), c);
}

absl::StatusOr<std::shared_ptr<const Program>> Compile(const Request& request, FeedReader feed, const Compilation& c) {
  const auto compile = [&](bool with_sizes) -> Compiled {
    HR_ASSIGN_OR_RETURN(Subgraph needed, PruneFor(request, feed, c.graph, with_sizes));
    const size_t wanted_on_host = request.results == Results::kOnHost ? request.fetches.size() : 0;
    HR_ASSIGN_OR_RETURN(Subgraph sequenced, Sequence(std::move(needed)));
    return CompileTop(std::move(sequenced), {request.feed_queues, std::vector<Queue*>(wanted_on_host)}, c,
                      request.watching);
  };
  return Situated(TellingSizes(compile), c);
}

}  // namespace hr
