#include <algorithm>
#include <map>

#include "absl/strings/str_join.h"
#include "graph/demand.h"
#include "graph/editor.h"
#include "graph/imported.h"
#include "graph/op_record.h"
#include "graph/region.h"
#include "graph/sources.h"
#include "graph/subgraph.h"
#include "graph/variables.h"
#include "graph/walk.h"

namespace hr {
namespace {

absl::Status CheckSupported(absl::Span<const Node* const> nodes) {
  std::map<std::string_view, std::vector<const Node*>> unknown;
  for (const Node* node : nodes) {
    // Its functions could not be read.
    const OpRecord* op = OpOf(*node);
    if (op == nullptr ? !absl::IsNotFound(node->status())
                      : (op->is_call && !IsCall(*node)) || (IsFlow(op->name) && FlowOf(*node) == nullptr)) {
      return node->status();
    }
    // A plugin may have brought the op since the node was added.
    if (op == nullptr && (node->op_name().starts_with('_') || FindOp(node->op_name()) == nullptr)) {
      unknown[node->op_name()].push_back(node);
    }
  }
  if (unknown.empty()) return absl::OkStatus();
  std::string message = absl::StrCat("This run needs ", unknown.size(),
                                     unknown.size() == 1 ? " op that is" : " ops that are", " not supported:");
  for (const auto& [op, users] : unknown) {
    absl::StrAppend(&message, "\n  ", op, ", at '", users[0]->name(), "'");
    if (users.size() > 1) absl::StrAppend(&message, " and ", users.size() - 1, " more");
  }
  return absl::NotFoundError(message +
                             "\nFeed their outputs, fetch something that does not need them, or load a plugin.");
}

absl::Status CheckFed(absl::Span<const Node* const> nodes) {
  std::vector<std::string> missing;
  for (const Node* node : nodes) {
    if (OpOf(*node) == nullptr || !OpOf(*node)->must_be_fed) continue;
    HR_RETURN_IF_ERROR(node->status());
    missing.push_back(absl::StrCat("'", node->name(), "' (", node->output().dtype(), node->output().shape(), ")"));
  }
  HR_REQUIRE(missing.empty(), "Missing feed: you must feed a value for ",
             missing.size() > 1 ? "placeholders " : "placeholder ", absl::StrJoin(missing, ", "));
  return absl::OkStatus();
}

absl::Status CheckOutside(const Node& node, std::string_view verb) {
  HR_REQUIRE(RegionOf(node) == nullptr, "Cannot ", verb, " '", node.name(),
             "', which is inside a loop or a branch. Return it from there, and use the result.");
  return absl::OkStatus();
}

absl::Status CheckRequest(absl::Span<const FeedSpec> feeds, absl::Span<const Value> fetches,
                          absl::Span<const Node* const> targets) {
  for (const FeedSpec& feed : feeds) HR_RETURN_IF_ERROR(CheckOutside(*feed.value.node, "feed"));
  for (const Node* target : targets) HR_RETURN_IF_ERROR(CheckOutside(*target, "run"));
  for (const Value fetch : fetches) HR_RETURN_IF_ERROR(CheckOutside(*fetch.node, "fetch"));
  return absl::OkStatus();
}

// Copies the needed nodes of one region. It recurses into loops and branches, and never along the graph.
class Copier {
 public:
  Copier(const Demand& demand, const Region* region) : demand_(demand), region_(region) {}

  absl::Status Feed(Value value, DType dtype, Shape shape) {
    const Node& placeholder = to_.Add(PlaceholderSpec(dtype, std::move(shape)), *value.node);
    HR_RETURN_IF_ERROR(placeholder.status());
    HR_REQUIRE(values_.try_emplace(value, placeholder.output()).second, "'", value.name(), "' is fed twice");
    to_.feeds.push_back(placeholder.output());
    return absl::OkStatus();
  }

  absl::StatusOr<Subgraph> Copy(absl::Span<const Value> fetches, absl::Span<const Node* const> targets) && {
    std::vector<const Node*> roots;
    for (const Node* target : targets) ListAwaited(*target, roots);
    for (const Value fetch : fetches) ListRead(fetch, roots);
    const std::vector<const Node*> order = PostOrder(roots, [&](const Node& node, std::vector<const Node*>& before) {
      for (const Node* control : node.control_inputs()) ListAwaited(*control, before);
      for (const Value input : demand_.Inputs(node)) ListRead(input, before);
      for (const Value input : FlowOf(node) != nullptr ? demand_.Captures(node) : Values()) ListRead(input, before);
    });
    for (const Node* node : order) {
      HR_RETURN_IF_ERROR(FlowOf(*node) != nullptr ? CopyFlow(*node)
                         : IsCall(*node)          ? CopyCall(*node)
                                                  : CopyNode(*node));
    }
    HR_ASSIGN_OR_RETURN(to_.fetches, Copied(fetches));
    Await(targets);
    return std::move(to_);
  }

 private:
  void ListRead(Value value, std::vector<const Node*>& nodes) const {
    if (!values_.contains(value)) nodes.push_back(value.node);
  }

  // A control input from outside is one of the enclosing While or If too.
  void ListAwaited(const Node& node, std::vector<const Node*>& nodes) const {
    if (RegionOf(node) == region_ && !ArgIndex(node) && !demand_.IsReplaced(node)) nodes.push_back(&node);
  }

  absl::StatusOr<Values> Copied(absl::Span<const Value> values) const {
    Values result;
    for (const Value value : values) {
      const auto copy = values_.find(value);
      if (copy == values_.end()) {
        HR_REQUIRE(copies_.contains(value.node), Label(*value.node), " is in a loop");
        return Invalid(Label(*value.node), " has no output ", value.index);
      }
      result.push_back(copy->second);
    }
    return result;
  }

  // Makes targets of the nodes' copies, and returns those.
  std::vector<const Node*> Await(absl::Span<const Node* const> nodes) {
    std::vector<const Node*> awaited;
    for (const Node* node : nodes) {
      if (const auto copy = copies_.find(node); copy != copies_.end()) awaited.push_back(copy->second);
    }
    to_.targets.insert(to_.targets.end(), awaited.begin(), awaited.end());
    return awaited;
  }

  absl::StatusOr<const Node*> Add(NodeSpec spec, const Node& node) {
    std::ranges::copy(Await(node.control_inputs()), std::back_inserter(spec.control_inputs));
    const Node& copy = to_.Add(std::move(spec), node);
    HR_RETURN_IF_ERROR(copy.status());
    return copies_[&node] = &copy;
  }

  // Lowerings may need a rank that only the user could tell.
  void Map(Value value, Value copy) {
    if (value.shape().has_rank() && !copy.shape().has_rank() && FindVariable(copy) == nullptr) {
      const NodeSpec check = {"EnsureShape", {copy}, {{"shape", Shape::OfRank(value.shape().rank())}}};
      copy = to_.Add(check, *value.node).output();
    }
    values_.try_emplace(value, copy);
  }

  absl::Status CopyNode(const Node& node) {
    HR_ASSIGN_OR_RETURN(Values inputs, Copied(node.inputs()));
    NodeSpec spec = CopySpec(node, std::move(inputs));
    if (const OpRecord* op = OpOf(node)) {
      if (!op->successor.empty()) spec.op = op->successor;
      if (op->passes_refs && !spec.inputs.empty() && spec.inputs[0].dtype() == kResource) spec.attrs.erase("T");
    }
    HR_ASSIGN_OR_RETURN(const Node* copy, Add(std::move(spec), node));
    for (int i = 0; i < std::min(copy->num_outputs(), node.num_outputs()); ++i) Map(node.output(i), copy->output(i));
    return absl::OkStatus();
  }

  // Each result follows the function's effects, and whoever waits for the call waits only for those.
  absl::Status CopyCall(const Node& node) {
    HR_ASSIGN_OR_RETURN(const Values results, Copied(demand_.Inputs(node)));
    HR_ASSIGN_OR_RETURN(const Node* done, Add({.op = "NoOp"}, node));
    for (size_t place = 0; const int i : demand_.Outputs(node)) {
      Map(node.output(i),
          to_.Add({.op = "Identity", .inputs = {results[place++]}, .control_inputs = {done}}, node).output());
    }
    return absl::OkStatus();
  }

  // A variable or a constant is declared again inside. Anything else that is captured is passed in.
  static bool IsPassed(Value outer) { return FindVariable(outer) == nullptr && !InfoOf(outer).has_value(); }

  absl::StatusOr<Subgraph> CopyRegion(const Node& node, const Region& region, const Values& outer) const {
    Copier inner(demand_, &region);
    Flow& flow = *FlowOf(node);
    const bool decides = flow.repeats && &region == &flow.condition();
    Values results = decides ? region.results : Values();
    for (const int i : demand_.Outputs(node)) {
      if (!decides) results.push_back(region.results[i]);
      if (!flow.repeats) continue;
      const Value arg = region.args[i];
      const Shape& shape = Invariant(arg);
      HR_RETURN_IF_ERROR(inner.Feed(arg, arg.dtype(), shape.has_rank() ? shape : Shape::OfRank(arg.shape().rank())));
    }
    for (size_t i = 0; const Value capture : demand_.Captures(node)) {
      const Value copy = outer[i++];
      if (IsPassed(copy)) {
        HR_RETURN_IF_ERROR(inner.Feed(capture, copy.dtype(), copy.shape()));
        continue;
      }
      const Node* variable = FindVariable(copy);
      const NodeSpec spec = variable != nullptr ? CopySpec(*variable, {}) : ConstSpec(InfoOf(copy).value);
      inner.values_[capture] = inner.to_.Add(spec, variable != nullptr ? *variable : *copy.node).output();
    }
    return std::move(inner).Copy(results, region.effects);
  }

  absl::Status CopyFlow(const Node& node) {
    const Flow& flow = *FlowOf(node);
    NodeSpec spec = {.op = flow.repeats ? "_Loop" : "_Branch"};
    HR_ASSIGN_OR_RETURN(spec.inputs, Copied(demand_.Inputs(node)));
    HR_ASSIGN_OR_RETURN(const Values outer, Copied(demand_.Captures(node)));
    for (const Value copy : outer) {
      if (IsPassed(copy)) {
        spec.inputs.push_back(copy);
      } else {
        spec.control_inputs.push_back(copy.node);
      }
    }
    const auto bodies = std::make_shared<Bodies>();
    auto& [first, second] = bodies->graphs;
    first = CopyRegion(node, flow.regions[0], outer);
    second = CopyRegion(node, flow.regions[1], outer);

    const std::vector<int> outputs = demand_.Outputs(node);
    std::vector<DType> dtypes;
    std::vector<Shape> shapes;
    for (size_t place = 0; place < outputs.size(); ++place) {
      dtypes.push_back(node.output(outputs[place]).dtype());

      if (flow.repeats) {
        shapes.push_back(Invariant(flow.regions[1].args[outputs[place]]));
      } else {
        const bool both = first.ok() && second.ok();
        shapes.push_back(both ? Either(first->fetches[place].shape(), second->fetches[place].shape())
                              : Shape::Unknown());
      }
    }
    spec.attrs = {{"Tout", dtypes}, {"output_shapes", shapes}, {"bodies", internal::Attachment{bodies}}};
    HR_ASSIGN_OR_RETURN(const Node* copy, Add(std::move(spec), node));
    for (int place = 0; place < outputs.size(); ++place) Map(node.output(outputs[place]), copy->output(place));
    return absl::OkStatus();
  }

  const Demand& demand_;
  const Region* region_;
  Subgraph to_;
  absl::flat_hash_map<Value, Value> values_;
  absl::flat_hash_map<const Node*, const Node*> copies_;
};

}  // namespace

std::vector<const Node*> NeededNodes(absl::Span<const Value> feeds, absl::Span<const Value> fetches,
                                     absl::Span<const Node* const> targets) {
  return Demand(feeds, fetches, targets).nodes();
}

absl::StatusOr<Subgraph> Prune(absl::Span<const FeedSpec> feeds, absl::Span<const Value> fetches,
                               absl::Span<const Node* const> targets) {
  HR_RETURN_IF_ERROR(CheckRequest(feeds, fetches, targets));
  Values fed;
  for (const FeedSpec& feed : feeds) fed.push_back(feed.value);
  const Demand demand(fed, fetches, targets);
  Copier copier(demand, nullptr);
  for (const auto& [value, dtype, shape] : feeds) {
    HR_RETURN_IF_ERROR(copier.Feed(value, dtype, Merge(value.shape(), shape).value_or(shape)));
  }
  HR_RETURN_IF_ERROR(CheckSupported(demand.nodes()));
  HR_RETURN_IF_ERROR(CheckFed(demand.nodes()));
  HR_ASSIGN_OR_RETURN(Subgraph graph, std::move(copier).Copy(fetches, targets));
  for (const Value fetch : graph.fetches) {
    HR_REQUIRE(fetch.dtype() != kResource && fetch.dtype() != kVariant, "Cannot fetch '", fetch.name(), "', which is ",
               fetch.dtype() == kResource ? "a handle: read the variable or the table" : "a list of tensors: stack it");
  }
  return graph;
}

}  // namespace hr
