#include "graph/backprop.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "graph/build_state.h"
#include "graph/editor.h"
#include "graph/imported.h"
#include "graph/infer.h"
#include "graph/marks.h"
#include "graph/op_record.h"
#include "graph/provenance.h"
#include "graph/recomputer.h"
#include "graph/region.h"
#include "graph/walk.h"

namespace hr {
namespace {

constexpr DTypeSet kDifferentiable = kFloats | kComplexes | DTypeSet{kResource, kVariant};

// The tensors from which this one is directly computed.
Values Sources(Value value) {
  const Node& node = *value.node;
  if (ArgIndex(node)) {
    // A loop variable starts as the input and goes on as the result, just as the output does. While the loop is still
    // being built, a gradient taken inside it ends here.
    const Node* loop = RegionOf(node)->owner;
    const int index = ArgIndex(node).value_or(0);
    return loop == nullptr ? Values() : Values{loop->inputs()[index], FlowOf(*loop)->body().results[index]};
  }
  const Flow* flow = FlowOf(node);
  if (IsCall(node) || OriginalsOf(node) != nullptr) return {Upstream(node)[value.index]};
  if (flow == nullptr) return node.inputs();
  const int i = value.index;
  return {flow->repeats ? node.inputs()[i] : flow->regions[0].results[i], flow->regions[1].results[i]};
}

// A lowering, made in the user's graph.
class Expansion final : public Rewrite {
 public:
  explicit Expansion(const Node& node) : node_(node) {}

  const Node& node() const override { return node_; }
  Values AddAll(std::string op, Values inputs, Attrs attrs) override {
    // A graph with internal ops could not be exported.
    if (op.starts_with('_')) Fault(absl::NotFoundError("this op has no gradient"));
    return BuildAll(std::move(op), inputs, std::move(attrs));
  }

 private:
  const Node& node_;
};

Grads ThroughLowering(const GradContext& g) {
  // Each input gets a tensor of its own, so that the gradient stops there even if one input depends on another.
  Values inputs;
  for (const Value input : g.node().inputs()) inputs.push_back(Build("Identity", {input}));
  const Node* copy = BuildNode(g.node().op_name(), inputs, AttrsOf(g.node()));
  if (!copy->status().ok()) return {};
  Expansion expansion(*copy);
  const Values outputs = (*FindLowering(*copy))(expansion);
  Values ys;
  GradientOptions options = {.stop = inputs, .name = "lowered"};
  for (int i = 0; i < g.node().num_outputs(); ++i) {
    if (!g.grad(i)) continue;
    ys.push_back(outputs[i]);
    options.seeds.push_back(g.grad(i));
  }
  absl::StatusOr<Grads> grads = Gradients(ys, inputs, options);
  return grads.ok() ? *std::move(grads) : Grads{Fault(grads.status())};
}

// Gradient functions rely on the shape rule, but SetShape may have given an input its rank since that ran.
absl::Status CheckRanks(const Node& node) {
  const auto is_refined = [](Value input) { return input.node->FindAttr("_output_shapes") != nullptr; };
  const auto is_untyped = [](Value input) { return input.dtype() == kUnknownType; };
  if (std::ranges::none_of(node.inputs(), is_refined) || std::ranges::any_of(node.inputs(), is_untyped))
    return absl::OkStatus();
  auto inputs = InputInfos(node);
  auto outputs = GraphEditor::Outputs(node);
  const auto check = [&] { return Infer(node, inputs, absl::MakeSpan(outputs), /*evaluate=*/false); };
  if (check().ok()) return absl::OkStatus();
  // A run takes the sizes on trust, so they alone are no reason to refuse.
  std::vector<TensorInfo> ranked(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]->value) inputs[i] = &(ranked[i] = {inputs[i]->dtype, Shape::OfRank(inputs[i]->shape.rank())});
  }
  return check();
}

absl::Status CheckGrad(const Grad& grad, Value x) {
  HR_RETURN_IF_ERROR(grad.values.status());
  if (x.dtype() == kResource) return absl::OkStatus();
  HR_REQUIRE(grad.values.dtype() == x.dtype() && (grad.sparse() || grad.values.shape().CouldBe(x.shape())), "'",
             x.name(), "' is ", x.dtype(), x.shape(), ", but its gradient is ", grad.values.dtype(),
             grad.values.shape());
  return grad.sparse() ? absl::OkStatus() : x.graph().SetShape(grad.values, x.shape());
}

}  // namespace

Backprop::Backprop(const Values& ys, const Values& xs, const GradientOptions& options, GradientDevices devices)
    : options_(options), devices_(devices) {
  absl::flat_hash_map<Value, Values> readers;  // of all that the ys depend on
  Values stack;
  const auto reach = [&](Value value) {
    if (kDifferentiable.contains(value.dtype()) && readers.try_emplace(value).second) stack.push_back(value);
  };
  std::ranges::for_each(ys, reach);
  while (!stack.empty()) {
    const Value value = stack.back();
    stack.pop_back();
    if (Blocks(value)) continue;
    for (const Value source : Sources(value)) {
      reach(source);
      if (const auto found = readers.find(source); found != readers.end()) found->second.push_back(value);
    }
  }
  for (stack = xs; !stack.empty();) {
    const auto found = readers.find(stack.back());
    stack.pop_back();
    if (found == readers.end() || !active_.insert(found->first).second) continue;
    stack.insert(stack.end(), found->second.begin(), found->second.end());
  }
}

GradientFunction Backprop::Override(const Node& node) const {
  if (GradientFunction custom = options_.custom ? options_.custom(node) : nullptr) return custom;
  const auto* name = std::get_if<std::string>(node.FindAttr("_gradient_op_type"));
  if (name == nullptr) return nullptr;
  const OpRecord* other = FindOp(*name);
  if (other != nullptr && other->gradient && other->InputSizes(AttrsOf(node), std::ssize(node.inputs())) &&
      std::ranges::all_of(other->attrs, [&](const AttrRecord& attr) { return node.FindAttr(attr.name) != nullptr; })) {
    return other->gradient;
  }
  // Identity can stand in for any op, since its gradient looks at nothing but dy.
  if (other != nullptr && other->passes_refs) return other->gradient;
  return [name](const GradContext&) {
    return Grads{Fault(
        absl::NotFoundError(absl::StrCat("it asks for the gradient '", *name, "', which does not exist for it")))};
  };
}

bool Backprop::Blocks(Value value) const {
  const OpRecord* op = OpOf(*value.node);
  return std::ranges::count(options_.stop, value) > 0 ||
         (op != nullptr && op->constant_outputs && OriginalsOf(*value.node) == nullptr && !Override(*value.node));
}

absl::StatusOr<Inflows> Backprop::Differentiate(const Node& node, Grads dys) const {
  if (Flow* flow = FlowOf(node))
    return flow->repeats ? LoopGradient(*this, node, dys) : BranchGradient(*this, node, dys);
  Inflows inflows;
  if (const Values* originals = OriginalsOf(node)) {
    for (size_t i = 0; i < dys.size(); ++i) {
      if (dys[i]) inflows.emplace_back((*originals)[i], dys[i]);
    }
    return inflows;
  }
  HR_RETURN_IF_ERROR(node.status());
  HR_RETURN_IF_ERROR(CheckRanks(node));
  GradientFunction gradient = Override(node);
  if (!gradient) gradient = OpOf(node)->gradient;
  if (!gradient && FindLowering(node) != nullptr) gradient = ThroughLowering;
  if (!gradient) return absl::NotFoundError("this op has no gradient");

  const Values& inputs = node.inputs();
  std::vector<bool> needed(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) needed[i] = IsActive(inputs[i]);
  const Grads grads = gradient(GradContext(node, std::move(dys), needed));
  HR_RETURN_IF_ERROR(*InnermostState()->first_error);
  HR_REQUIRE(grads.size() <= inputs.size(), "it has ", inputs.size(), " inputs, but ", grads.size(), " gradients");
  for (size_t i = 0; i < grads.size(); ++i) {
    if (!needed[i] || !grads[i]) continue;
    HR_RETURN_IF_ERROR(CheckGrad(grads[i], inputs[i]));
    inflows.emplace_back(inputs[i], grads[i]);
  }
  return inflows;
}

absl::StatusOr<Grads> Backprop::Propagate(const Inflows& seeds, const Values& wanted, const Region* region,
                                          Activations activations) const {
  absl::flat_hash_map<Value, Grads> arrived;
  const auto total = [&](Value value) {
    const auto parts = arrived.find(value);
    if (parts != arrived.end()) parts->second = {Total(parts->second)};
    return parts != arrived.end() ? parts->second[0] : Grad();
  };
  const auto list = [&](Value value, std::vector<const Node*>& nodes) {
    if (IsActive(value) && !Blocks(value) && (region == nullptr || RegionOf(*value.node) == region)) {
      nodes.push_back(value.node);
    }
  };
  std::vector<const Node*> roots;
  for (const auto& [value, grad] : seeds) {
    if (grad && IsActive(value)) arrived[value].push_back(grad);
    list(value, roots);
  }
  const std::vector<const Node*> order = PostOrder(roots, [&](const Node& node, std::vector<const Node*>& before) {
    for (const Value input : Upstream(node)) list(input, before);
  });

  const BuildState outer = *InnermostState();
  std::optional<Recomputer> recomputer;
  if (activations == Activations::kRecompute) {
    Segments segments = ChooseSegments(*this, order, outer.region);
    if (!segments.starts.empty()) recomputer.emplace(*this, std::move(segments), order, seeds, wanted, arrived);
  }
  for (auto place = order.rbegin(); place != order.rend(); ++place) {
    const Node& node = **place;
    if (recomputer) recomputer->Visit(node);
    if (std::ranges::none_of(Upstream(node), [&](Value input) { return IsActive(input); })) continue;
    BuildState state = outer;
    absl::StrAppend(&state.prefix, node.name(), "_grad/");
    if (devices_ == GradientDevices::kOfForwardNodes) state.device = node.device();
    if (recomputer) state.amender = &*recomputer;
    const UseState named(std::move(state));
    const DeclaredAt forward(SourceOfGradient(node));
    Grads dys(node.num_outputs());
    for (int i = 0; i < dys.size(); ++i) {
      if (!Blocks(node.output(i))) dys[i] = total(node.output(i));
    }
    if (std::ranges::none_of(dys, &Grad::operator bool)) continue;
    const absl::StatusOr<Inflows> inflows = Differentiate(node, std::move(dys));
    HR_RETURN_IF_ERROR(
        Annotate(inflows.ok() ? *outer.first_error : inflows.status(), "The gradient of " + Label(node)));
    for (const auto& [value, grad] : *inflows) arrived[value].push_back(grad);
    if (recomputer) recomputer->Note(*inflows);
  }
  if (recomputer) recomputer->Close();
  Grads grads;
  for (const Value x : wanted) grads.push_back(recomputer ? recomputer->Release(total(x)) : total(x));
  HR_RETURN_IF_ERROR(*outer.first_error);
  return grads;
}

absl::StatusOr<Grads> Gradients(const Values& ys, const Values& xs, const GradientOptions& options) {
  return Gradients(ys, xs, options, Activations::kKeep);
}

absl::StatusOr<Grads> Gradients(const Values& ys, const Values& xs, const GradientOptions& options,
                                Activations activations) {
  return Gradients(ys, xs, options, activations, GradientDevices::kOfScope);
}

absl::StatusOr<Grads> Gradients(const Values& ys, const Values& xs, const GradientOptions& options,
                                Activations activations, GradientDevices devices) {
  HR_REQUIRE(options.seeds.empty() || options.seeds.size() == ys.size(), "There are ", options.seeds.size(),
             " seeds for ", ys.size(), " ys");
  if (ys.empty()) return Grads(xs.size());
  HR_REQUIRE(ys[0].node != nullptr, "Gradients: a y is no tensor");
  Graph& graph = ys[0].graph();
  for (const Values* values : {&ys, &xs}) {
    for (const Value value : *values) HR_RETURN_IF_ERROR(GraphEditor::CheckMember(graph, value, "Gradients"));
  }
  absl::Status error;
  BuildState state = StateOf(graph);
  state.first_error = &error;
  if (!options.name.empty()) state.prefix = graph.UniqueName(state.prefix + options.name) + "/";
  const UseState building(state);

  const Backprop backprop(ys, xs, options, devices);
  Inflows seeds;
  for (size_t i = 0; i < ys.size(); ++i) {
    const Value y = ys[i];
    if (!backprop.IsActive(y)) continue;
    Grad seed = options.seeds.empty() ? Grad() : options.seeds[i];
    HR_REQUIRE(seed || kFloats.contains(y.dtype()), "'", y.name(), "' is ", y.dtype(),
               ", so its gradient must be given");
    const Scope beside(graph, {.device = devices == GradientDevices::kOfForwardNodes ? y.node->device() : ""});
    if (!seed) seed = Build("Fill", {ShapeOf(y), 1}, {{"T", y.dtype()}});
    HR_RETURN_IF_ERROR(CheckGrad(seed, y));
    seeds.emplace_back(y, seed);
  }
  for (const Value x : xs) {
    const Region* home = RegionOf(*x.node);
    HR_REQUIRE(!backprop.IsActive(x) || Encloses(home, state.region), "Cannot differentiate with respect to '",
               x.name(), "' from outside the loop or branch that it was made in");
  }
  return backprop.Propagate(seeds, xs, nullptr, activations);
}

}  // namespace hr
