#include "cli/inspection.h"

#include <algorithm>
#include <filesystem>

#include "absl/container/flat_hash_set.h"
#include "core/dispatch.h"
#include "core/io/checkpoint.h"
#include "graph/cost.h"
#include "graph/region.h"
#include "graph/variables.h"
#include "session/node_roles.h"
#include "session/profile.h"

namespace hr::cli {
namespace {

using Nodes = std::vector<const Node*>;

void Add(const Flops& part, Flops& sum) {
  for (const auto& [op, count] : part.by_op) sum.by_op[op] = sum.by_op[op].Or(0) + count;
  sum.loops += part.loops;
  sum.uncounted += part.uncounted;
}

Flops FlopsOf(const Node& node) {
  const int64_t count = CountFlops(node);
  if (count <= 0) return {.uncounted = count < 0 ? 1 : 0};
  return {.by_op = {{GraphEditor::Origin(node).op_name(), count}}};
}

Flops FlopsOf(const absl::StatusOr<Subgraph>& graph) {
  if (!graph.ok()) return {.uncounted = 1};
  Flops flops;
  for (const Node* node : graph->LiveNodes()) {
    const Bodies* bodies = BodiesOf(*node);
    if (bodies == nullptr) {
      Add(FlopsOf(*node), flops);
      continue;
    }
    const Flops first = FlopsOf(bodies->graphs[0]), second = FlopsOf(bodies->graphs[1]);
    if (node->op_name() == "_Loop") {
      Add(first, flops);
      Add(second, flops);
      ++flops.loops;
    } else {
      const auto weight = [](const Flops& side) { return std::pair(side.Total().size(), side.uncounted); };
      Add(std::ranges::max(first, second, {}, weight), flops);
    }
  }
  return flops;
}

std::optional<Flops> Measure(const Request& request) {
  Profile profile;
  if (!request.Restore().ok() || !request.Run({.profile = &profile}).ok()) return std::nullopt;
  Flops flops = {.measured = true};
  for (const Profile::Step& step : profile.steps) {
    const Node* node = GraphEditor::Lookup(request.model->graph, step.nodes[0]);
    if (node != nullptr && step.flops > 0) Add({.by_op = {{node->op_name(), step.flops}}}, flops);
  }
  return flops;
}

void CountParameters(const Nodes& nodes, Inspection& found) {
  absl::flat_hash_set<std::string> seen;
  for (const Node* node : nodes) {
    if (IsVariable(*node)) {
      if (seen.insert(VariableKey(*node)).second)
        found.variables.Add(node->attr<DType>("dtype"), node->attr<Shape>("shape"));
    } else if (node->status().ok() && node->op_name() == "Const") {
      const Value value = node->output();
      if ((kInexact | kQuantized).contains(value.dtype()) && value.shape().rank() > 0)
        found.constants.Add(value.dtype(), value.shape());
    }
  }
}

// The nodes that restore and initialise the model.
Nodes NeededToLoad(const OpenModel& model, const Nodes& needed) {
  Nodes targets = InitOps(model.stored, model.nodes, needed).value_or(Nodes());
  if (const auto saver = model.nodes.find(model.stored.restore_op);
      saver != model.nodes.end() && !model.stored.checkpoint.empty()) {
    targets.push_back(saver->second);
  }
  return NeededNodes({}, {}, targets);
}

// What pruning accepts may still have no lowering.
absl::Status CheckLowering(absl::StatusOr<Subgraph> graph) {
  if (graph.ok()) graph = Sequence(*std::move(graph));
  return graph.ok() ? Lower(*graph, /*simplify=*/false).status() : graph.status();
}

}  // namespace

void Amount::Add(DType dtype, const Shape& shape) {
  const Dim count = Dim(shape.num_elements()).Or(0);
  ++tensors;
  elements = elements + count;
  if (dtype != kString) bytes = bytes + count * SizeOf(dtype);
}

CheckpointContents CheckpointContents::Read(const std::string& prefix, const FileAccess& access) {
  const absl::StatusOr<CheckpointReader> reader = CheckpointReader::Open(prefix, access);
  CheckpointContents contents = {.prefix = prefix, .status = reader.status()};
  if (!reader.ok()) return contents;
  for (const std::string_view name : reader->names()) {
    const absl::StatusOr<const CheckpointEntry*> entry = reader->Find(name);
    if (contents.status.ok()) contents.status = reader->Verify(name);
    if (!entry.ok()) continue;
    contents.tensors[std::string(name)] = {.dtype = (*entry)->dtype, .shape = (*entry)->shape};
    contents.total.Add((*entry)->dtype, (*entry)->shape);
  }
  return contents;
}

Dim Flops::Total() const {
  Dim total = 0;
  for (const auto& [op, count] : by_op) total = total + count;
  return total;
}

Inspection Inspection::Of(const Request& request, bool may_run) {
  const OpenModel& model = *request.model;
  const Nodes needed = NeededNodes(FedValues(request.feeds), request.fetches, request.targets);
  const bool asks = !request.fetches.empty() || !request.targets.empty();
  Inspection found;
  for (const auto& [nodes, count] :
       {std::pair(model.graph.nodes(), &OpCount::nodes), std::pair(needed, &OpCount::needed)}) {
    for (const Node* node : nodes) {
      ++(found.total.*count);
      if (!ArgIndex(*node)) ++(found.ops[node->op_name()].*count);
    }
  }
  CountParameters(asks ? needed : model.graph.nodes(), found);

  const Nodes loading = NeededToLoad(model, needed);
  absl::flat_hash_set<const Node*> used(needed.begin(), needed.end());
  used.insert(loading.begin(), loading.end());
  for (Unsupported& item : FindUnsupported(model.graph)) {
    const auto first = std::ranges::find_if(item.nodes, [&](const Node* node) { return used.contains(node); });
    const bool is_needed = first != item.nodes.end();
    if (is_needed) {
      found.status.Update((*first)->status());
      found.status.Update(Blame(**first, Invalid("its function has the op ", item.op, ", which is not supported")));
    }
    found.unsupported.push_back({std::move(item), is_needed});
  }

  if (asks) {
    Outline outline = Outline::Of(request, /*assume=*/true);
    if (outline.graph.ok()) {
      found.flops = FlopsOf(outline.graph);
      found.flops->uncounted += std::ranges::count_if(needed, [](const Node* node) { return !node->status().ok(); });
    }
    found.assumed = std::move(outline.assumed);
    found.status.Update(CheckLowering(std::move(outline.graph)));
  }

  // A SavedModel without variables has no such files.
  const std::string& prefix = model.stored.checkpoint;
  std::error_code ignored;
  if (!prefix.empty() && (found.variables.tensors > 0 || std::filesystem::exists(IndexPath(prefix), ignored))) {
    found.checkpoint = CheckpointContents::Read(prefix, model.stored.access);
    found.status.Update(found.checkpoint->status);
  }
  if (may_run && found.status.ok() && found.flops && !found.flops->complete()) {
    if (std::optional<Flops> measured = Measure(request)) found.flops = std::move(measured);
  }
  return found;
}

}  // namespace hr::cli
