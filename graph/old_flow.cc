#include "graph/old_flow.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/strip.h"
#include "graph/build.h"
#include "graph/editor.h"
#include "graph/op_record.h"
#include "graph/region.h"
#include "graph/variables.h"

namespace hr {
namespace {

Op OldFlow(std::string_view name, std::string_view signature) {
  Op op(name, signature);
  OpRecord::Of(op).is_old_flow = true;
  return op.With(TakesHandles).Stateful();
}

// `value`, alive only while the predicate says `side`.
Value Gated(Value value, Value predicate, int side) { return BuildAll("Switch", {value, predicate})[side]; }

Grads SwitchGradient(const GradContext& g) {
  Values sides;
  for (int side = 0; side < 2; ++side) {
    const Value dy = g.grad(side) ? g.dy(side) : Build("ZerosLike", {ReadVariable(g.output(side))});
    sides.push_back(Gated(dy, g.input(1), side));
  }
  return {Build("Merge", sides)};
}

Value OriginalPredicate(Value port) {
  return Original(port.node->inputs()[1], [](Value) { return false; });
}

std::optional<std::array<Value, 2>> PortsBehind(const Node& merge, int depth);

// A port of a Switch that must be alive for `value` to be. The search is a guess that TensorFlow's own graphs bear out.
std::optional<Value> PortBehind(Value value, int depth) {
  while (OldOpOf(*value.node) != OldOp::kSwitch) {
    const Node& node = *value.node;
    if (OldOpOf(node) == OldOp::kMerge) {
      const auto inner = PortsBehind(node, depth + 1);
      if (!inner) return std::nullopt;
      value = (*inner)[0].node->inputs()[1];
    } else if (OldOpOf(node) != OldOp::kNone || (node.inputs().empty() && node.control_inputs().empty())) {
      return std::nullopt;
    } else {
      value = node.inputs().empty() ? node.control_inputs()[0]->output(-1) : node.inputs()[0];
    }
  }
  return value.index >= 0 && value.status().ok() ? std::optional(value) : std::nullopt;
}

// The opposite ports of one predicate from which a Merge's two inputs come.
std::optional<std::array<Value, 2>> PortsBehind(const Node& merge, int depth) {
  constexpr int kDeepest = 8;
  if (merge.inputs().size() != 2 || depth > kDeepest || IsLoopMerge(merge)) return std::nullopt;
  const auto first = PortBehind(merge.inputs()[0], depth), second = PortBehind(merge.inputs()[1], depth);
  if (!first || !second || first->index == second->index || OriginalPredicate(*first) != OriginalPredicate(*second)) {
    return std::nullopt;
  }
  return std::array{*first, *second};
}

// Asking the Merge which input it took is always right. The branch's own predicate gives a faster program, since the
// gradient is then known to be alive whenever the forward branch is.
Grads MergeGradient(const GradContext& g) {
  const auto ports = PortsBehind(g.node(), 0);
  Grads grads(g.num_inputs());
  for (int i = 0; i < g.num_inputs(); ++i) {
    if (!g.needs(i)) continue;
    const Value dy = ports ? Gated(g.dy(), (*ports)[i].node->inputs()[1], (*ports)[i].index)
                           : Gated(g.dy(), Build("Equal", {g.output(1), i}), 1);
    // The other inputs may have other shapes.
    grads[i] = dy.shape() == g.input(i).shape() ? dy : Build("Reshape", {dy, ShapeOf(g.input(i))});
  }
  return grads;
}

Grads Refuse(const GradContext&) {
  return {Fault(absl::NotFoundError(
      "a loop of TensorFlow 1's old kind cannot be differentiated. Use the gradient nodes that were saved with it, "
      "stop the gradient at its result, or declare the loop again with while_loop."))};
}

Op Switch(std::string_view name, std::string_view signature) {
  return OldFlow(name, signature).Gradient(SwitchGradient).ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
    HR_RETURN_IF_ERROR(c.RequireRank(1, 0));
    return c.input(0);
  });
}

Op Merge(std::string_view name) {
  return OldFlow(name, "inputs: N * T -> output: T, value_index: int32")
      .Gradient(MergeGradient)
      .ShapesRule([](ShapeContext& c) {
        Shape shape = c.input(0);
        for (int i = 1; i < c.num_inputs(); ++i) shape = Either(shape, c.input(i));
        c.set_output(0, shape);
        c.set_output(1, Shape());
        return absl::OkStatus();
      });
}

// A loop variable may change its shape.
Op Enter(std::string_view name, std::string_view signature) {
  return OldFlow(name, signature)
      .Required<std::string>("frame_name")
      .Optional("is_constant", false)
      .Optional("parallel_iterations", int64_t{10})
      .Gradient(Refuse)
      .ShapeRule([](ShapeContext& c) { return c.attr<bool>("is_constant") ? c.input(0) : Shape::Unknown(); });
}

Op Carrying(std::string_view name, std::string_view signature = "data: T -> output: T") {
  return OldFlow(name, signature).Gradient(Refuse).ShapeRule([](ShapeContext& c) { return c.input(0); });
}

const RegisteredOp kOldFlow[] = {
    Switch("Switch", "data: T, pred: bool -> output_false: T, output_true: T"),
    Switch("RefSwitch", "data: ref T, pred: bool -> output_false: ref T, output_true: ref T"),
    Merge("Merge"),
    Merge("RefMerge"),
    Enter("Enter", "data: T -> output: T"),
    Enter("RefEnter", "data: ref T -> output: ref T"),
    Carrying("Exit"),
    Carrying("RefExit"),
    Carrying("NextIteration"),
    Carrying("RefNextIteration"),
    Carrying("LoopCond", "input: bool -> output: bool"),
    OldFlow("ControlTrigger", "->"),
};

}  // namespace

OldOp OldOpOf(const Node& node) {
  if (OpOf(node) == nullptr || !OpOf(node)->is_old_flow) return OldOp::kNone;
  static const auto* const kinds = new absl::flat_hash_map<std::string_view, OldOp>{
      {"Switch", OldOp::kSwitch},
      {"Merge", OldOp::kMerge},
      {"Enter", OldOp::kEnter},
      {"Exit", OldOp::kExit},
      {"NextIteration", OldOp::kNextIteration},
      {"LoopCond", OldOp::kLoopCond},
      {"ControlTrigger", OldOp::kControlTrigger},
  };
  return kinds->at(absl::StripPrefix(node.op_name(), "Ref"));
}

bool IsLoopMerge(const Node& node) {
  const auto comes_round = [](Value input) { return OldOpOf(*input.node) == OldOp::kNextIteration; };
  return OldOpOf(node) == OldOp::kMerge && std::ranges::any_of(node.inputs(), comes_round);
}

bool IsLoopSwitch(const Node& node) {
  return OldOpOf(node) == OldOp::kSwitch && OldOpOf(*node.inputs()[1].node) == OldOp::kLoopCond;
}

Value Original(Value value, absl::FunctionRef<bool(Value)> stop) {
  for (;; value = value.node->inputs()[0]) {
    const Node& node = *value.node;
    const bool copies = OldOpOf(node) == OldOp::kSwitch || (OpOf(node) != nullptr && OpOf(node)->passes_refs);
    // Two reads of a variable need not agree.
    if (stop(value) || !copies || !node.status().ok() || FindVariable(node.inputs()[0]) != nullptr) return value;
  }
}

}  // namespace hr
