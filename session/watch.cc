#include "session/watch.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "graph/any_type.h"
#include "graph/held.h"
#include "graph/observer.h"
#include "graph/op_record.h"
#include "graph/provenance.h"
#include "session/node_roles.h"
#include "session/numerics.h"

namespace hr {
namespace {

bool HasElements(Value value) { return value.dtype() != kResource && value.dtype() != kVariant; }
bool IsHandleOfVariable(Value value) { return OpOf(*value.node)->declares_variable; }

// Pruning and partitioning add nodes of their own, and repeat feeds and constants inside loops.
bool IsTheUsers(const Node& node, bool top_level) {
  const std::string& op = node.op_name();
  if (OpOf(node)->declares_variable || (op.starts_with('_') && BodiesOf(node) == nullptr)) return false;
  if (op == "Const" || OpOf(node)->must_be_fed) return top_level && GraphEditor::Origin(node).op_name() == op;
  return (op != "Identity" && op != "NoOp" && op != "EnsureShape") || GraphEditor::Origin(node).op_name() == op;
}

// Whether it computes the new values of variables from their old ones.
bool IsUpdate(const Node& node) {
  return HasEffect(node) && !IsAssignment(node) && IsHandleOfVariable(node.inputs()[0]) &&
         OpOf(node)->FindAttr("use_locking") != nullptr;
}

class Watcher {
 public:
  Watcher(const Subgraph& from, Watching watching, bool top_level) : watching_(watching), top_level_(top_level) {
    used_.insert(from.fetches.begin(), from.fetches.end());
    for (const Node* node : from.LiveNodes()) used_.insert(node->inputs().begin(), node->inputs().end());
  }

  static absl::StatusOr<Subgraph> Run(const Subgraph& from, Watching watching, bool top_level) {
    Watcher watcher(from, watching, top_level);
    HR_ASSIGN_OR_RETURN(Subgraph graph, Transform(from, std::bind_front(&Watcher::Copy, &watcher)));
    graph.targets.insert(graph.targets.end(), watcher.watches_.begin(), watcher.watches_.end());
    return graph;
  }

 private:
  absl::StatusOr<Values> Copy(const Node& node, Values inputs, Subgraph& to) {
    for (int side = 0; side < 2 && BodiesOf(node) != nullptr; ++side) {
      absl::StatusOr<Subgraph>& body = BodiesOf(node)->graphs[side];
      if (body.ok()) body = Run(*body, watching_, /*top_level=*/false);
    }
    const bool watched = IsTheUsers(node, top_level_);
    const bool checked = watched && watching_.numerics && BodiesOf(node) == nullptr;
    const Values before = checked && IsUpdate(node) ? Read(inputs, node, to) : inputs;
    const Node& copy = to.Add(CopySpec(node, std::move(inputs)), node);
    HR_RETURN_IF_ERROR(copy.status());
    if (watched && watching_.values) Show(copy, to);
    if (checked) Check(node, copy, before, to);
    return OutputsOf(copy);
  }

  // With the values of variables in the place of their handles.
  static Values Read(Values values, const Node& origin, Subgraph& to) {
    for (Value& value : values) {
      if (!IsHandleOfVariable(value)) continue;
      value = to.Add({"ReadVariableOp", {value}, {{"dtype", value.node->attr<DType>("dtype")}}}, origin).output();
    }
    return values;
  }

  void Show(const Node& node, Subgraph& to) {
    // Once an op has a handle in the place of its ref, it no longer passes that on.
    const bool gave_ref = OpOf(node)->ForwardsRef() && IsHandleOfVariable(node.inputs()[0]);
    const Values outputs = gave_ref                 ? Read({node.inputs()[0]}, node, to)
                           : node.num_outputs() > 0 ? OutputsOf(node)
                                                    : Values();
    Values shown;
    Ints places;
    for (int i = 0; i < outputs.size(); ++i) {
      if (!HasElements(outputs[i])) continue;
      shown.push_back(outputs[i]);
      places.push_back(i);
    }
    const Attrs attrs = {{"places", places}, {"count", std::ssize(outputs)}};
    watches_.push_back(&to.Add({"_Show", std::move(shown), attrs}, node));
  }

  // What comes of a file, a list, a table or a string was not made here.
  void Check(const Node& original, const Node& node, const Values& inputs, Subgraph& to) {
    const auto is_number = [](Value value) { return HasElements(value) && value.dtype() != kString; };
    if (inputs.empty() || !std::ranges::all_of(inputs, is_number)) return;
    Values results;
    if (IsUpdate(node)) {
      std::ranges::copy_if(node.inputs(), std::back_inserter(results), IsHandleOfVariable);
      results = Read(std::move(results), node, to);
    }
    for (int i = 0; i < node.num_outputs() && !IsUpdate(node); ++i) {
      if (used_.contains(original.output(i)) || node.num_outputs() == 1) results.push_back(node.output(i));
    }
    std::erase_if(results, [](Value result) { return !(kFloats | kComplexes).contains(result.dtype()); });
    if (results.empty()) return;
    std::vector<std::string> names;
    for (const Value input : node.inputs()) names.push_back(input.name());
    results.insert(results.begin(), inputs.begin(), inputs.end());
    watches_.push_back(&to.Add({"_CheckFinite", std::move(results), {{"inputs", std::move(names)}}}, node));
  }

  Watching watching_;
  bool top_level_;
  absl::flat_hash_set<Value> used_;
  std::vector<const Node*> watches_;
};

// A kernel that only looks at its inputs.
template <class Look>
Kernel Looking(const PrepareContext& c, Look look) {
  return
      [inputs = Lender(c), look = std::move(look)](RunContext& run) { return WithoutInputs(look(run, inputs(run))); };
}

const RegisteredOp kShow =
    Op("_Show", "values: T... ->")
        .Required<Ints>("places")
        .Required<int64_t>("count")
        .With(TakesQuantized)
        .Stateful()
        .Cpu([](PrepareContext& c) {
          return Looking(c, [&node = c.node()](RunContext& run, absl::Span<const Tensor> values) {
            const Observer* observer = Preparation::StateOf(run).observer;
            HR_REQUIRE(observer != nullptr && observer->watch != nullptr && *observer->watch,
                       "nobody watches this run");
            std::vector<Tensor> outputs(node.attr<int64_t>("count"));
            for (int i = 0; const int64_t place : node.attr<Ints>("places")) outputs[place] = values[i++];
            return (*observer->watch)(GraphEditor::Origin(node), outputs);
          });
        });

// Its inputs are those of a node, which attr `inputs` names, followed by that node's results.
const RegisteredOp kCheckFinite =
    Op("_CheckFinite", "values: T... ->")
        .Required<std::vector<std::string>>("inputs")
        .With(TakesQuantized)
        .Stateful()
        .Cpu([](PrepareContext& c) {
          return Looking(
              c, [&names = c.attr<std::vector<std::string>>("inputs")](RunContext&, absl::Span<const Tensor> values) {
                HR_REQUIRE(names.size() <= values.size(), "it has more names than inputs");
                return CheckNumerics(names, values.first(names.size()), values.subspan(names.size()));
              });
        });

}  // namespace

absl::StatusOr<Subgraph> AddWatches(const Subgraph& sequenced, Watching watching) {
  return Watcher::Run(sequenced, watching, /*top_level=*/true);
}

}  // namespace hr
