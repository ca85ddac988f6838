// The gradient of a loop is a loop that runs the iterations backwards, and that of a branch is a branch.
//
// When a backward node reads a forward value, the forward node gets one more output to carry it: a list with an item
// for each iteration, or the value itself. A run that needs no gradient prunes those outputs away.
#include <algorithm>

#include "graph/backprop.h"
#include "graph/build_state.h"
#include "graph/control_flow.h"
#include "graph/editor.h"
#include "graph/extend.h"
#include "graph/imported.h"
#include "graph/region.h"
#include "graph/segments.h"
#include "graph/subgraph.h"
#include "graph/variables.h"

namespace hr {
namespace {

// Lets the backward region read the forward one. `fetch` builds, in the backward region, what stands for a value.
void Mirror(Graph& graph, Region& backward, const Region& forward, std::function<Value(Value)> fetch) {
  backward.mirrors = &forward;
  backward.recall = [&graph, &backward, fetch = std::move(fetch),
                     known = absl::flat_hash_map<Value, Value>()](Value value) mutable {
    if (const auto found = known.find(value); found != known.end()) return found->second;
    if (value.dtype() == kResource && FindVariable(value) != nullptr) return FindVariable(value)->output();
    const UseState inside(Within(graph, &backward));
    const Value recalled = InfoOf(value).has_value() ? Constant(InfoOf(value).value) : fetch(value);
    return known[value] = recalled;
  };
}

// The output of `node` that carries `value`. `add` makes it the first time, beside the node.
Value Saved(const Node& node, Value value, absl::FunctionRef<Value()> add) {
  Flow& flow = *FlowOf(node);
  if (const auto found = flow.saved.find(value); found != flow.saved.end()) return node.output(found->second);
  const UseState beside(Within(value.graph(), RegionOf(node)));
  const Value output = add();
  if (output.status().ok()) flow.saved[value] = output.index;
  return output;
}

Value Trips(Graph& graph, const Node& loop) {
  std::optional<int>& trips = FlowOf(loop)->trips;
  if (!trips) trips = AppendVariable(loop, graph.Constant(Tensor::Scalar(0)), [](Value i) { return i + 1; }).index;
  return loop.output(*trips);
}

Values ActiveCaptures(const Backprop& backprop, const Node& node) {
  const size_t first = FlowOf(node)->repeats ? node.num_outputs() : 1;
  Values captures;
  std::ranges::copy_if(absl::MakeSpan(node.inputs()).subspan(first), std::back_inserter(captures),
                       [&](Value value) { return backprop.IsActive(value); });
  return captures;
}

// `shape` with another number of rows.
Value WithRows(int64_t rows, Value shape) {
  return Build("ConcatV2", {{rows}, Build("StridedSlice", {shape, {1}, {0}, {1}}, {{"end_mask", int64_t{1}}}), 0});
}

class BackwardLoop {
 public:
  BackwardLoop(const Backprop& backprop, const Node& loop)
      : backprop_(backprop), loop_(loop), graph_(loop.output().graph()), builder_(graph_, /*repeats=*/true) {}

  absl::StatusOr<Inflows> Build(const Grads& dys) {
    const Region& forward = FlowOf(loop_)->body();
    const Values captures = ActiveCaptures(backprop_, loop_);
    Values wanted, initial;  // the forward variables that carry a gradient
    Inflows seeds;
    const Value left = builder_.AddVariable(Trips(graph_, loop_), {});
    for (int i = 0; i < dys.size(); ++i) {
      if (!backprop_.IsActive(forward.args[i]) && !backprop_.IsActive(loop_.output(i))) continue;
      wanted.push_back(forward.args[i]);
      initial.push_back(loop_.inputs()[i]);
      const Value dy = dys[i] ? dys[i].Dense() : ZerosLike(loop_.output(i));
      seeds.emplace_back(forward.results[i], builder_.AddVariable(dy, Invariant(forward.args[i])));
    }
    wanted.insert(wanted.end(), captures.begin(), captures.end());
    HR_ASSIGN_OR_RETURN(const Grads grads, BuildBody(left, seeds, wanted));
    std::vector<int> places;
    places.reserve(captures.size());
    for (size_t i = seeds.size(); i < wanted.size(); ++i) places.push_back(Accumulate(wanted[i], grads[i]));
    {
      Region& condition = builder_.flow().condition();
      const UseState inside(Within(graph_, &condition));
      condition.results = {condition.args[0] > 0};
    }
    ListCaptures(loop_);
    const Values outputs = builder_.Finish("While");
    HR_RETURN_IF_ERROR(outputs[0].status());

    Inflows inflows;
    for (size_t i = 0; i < initial.size(); ++i) {
      if (backprop_.IsActive(initial[i])) inflows.emplace_back(initial[i], outputs[i + 1]);
    }
    for (size_t i = 0; i < captures.size(); ++i) {
      const Grad& grad = grads[seeds.size() + i];
      if (!grad) continue;
      const Value* sum = &outputs[places[i]];
      inflows.emplace_back(captures[i], grad.sparse() ? Rows(captures[i], grad, sum[0], sum[1]) : Grad(sum[0]));
    }
    return inflows;
  }

 private:
  Region& body() { return builder_.flow().body(); }

  // The first of `wanted` are the variables, one for each seed. Their gradients become the body's results.
  absl::StatusOr<Grads> BuildBody(Value left, const Inflows& seeds, const Values& wanted) {
    const UseState inside(Within(graph_, &body()));
    const Value iteration = left - 1;
    const Region& forward = FlowOf(loop_)->body();
    Mirror(graph_, body(), forward, [&loop = loop_, iteration](Value value) {
      const Value list = Saved(loop, value, [&] {
        return AppendVariable(loop, EmptyList(value.dtype(), value.shape()),
                              [&](Value items) { return hr::Build("TensorListPushBack", {items, value}); });
      });
      return hr::Build("TensorListGetItem", {list, iteration, Spelled(value.shape())},
                       {{"element_dtype", value.dtype()}});
    });
    HR_ASSIGN_OR_RETURN(Grads grads, backprop_.Propagate(seeds, wanted, &forward));
    body().results = {iteration};
    for (size_t i = 0; i < seeds.size(); ++i)
      body().results.push_back(grads[i] ? grads[i].Dense() : ZerosLike(wanted[i]));
    return grads;
  }

  // Adds the variables that gather a captured tensor's gradient over the iterations, and returns the first one's place.
  int Accumulate(Value capture, const Grad& grad) {
    const int place = static_cast<int>(body().args.size());
    if (!grad) return place;
    for (const Value part : grad.sparse() ? Values{grad.values, grad.indices} : Values{grad.values}) {
      const Value start = grad.sparse() ? EmptyList(part.dtype(), Shape::Unknown()) : ZerosLike(capture);
      const Value sum = builder_.AddVariable(start, start.shape());
      const UseState inside(Within(graph_, &body()));
      body().results.push_back(hr::Build(grad.sparse() ? "TensorListPushBack" : "AddN", {sum, part}));
    }
    return place;
  }

  static Grad Rows(Value capture, const Grad& each, Value rows, Value indices) {
    const auto joined = [](Value list, DType dtype, const Operand& shape) {
      const Tensor no_lengths = Tensor::Of<int64_t>({0}, {});
      return hr::Build("TensorListConcatV2", {list, shape, no_lengths}, {{"element_dtype", dtype}});
    };
    const Value shape = ShapeOf(capture);
    return {joined(rows, each.values.dtype(), WithRows(-1, shape)), joined(indices, each.indices.dtype(), {-1}), shape};
  }

  const Backprop& backprop_;
  const Node& loop_;
  Graph& graph_;
  FlowBuilder builder_;
};

Value RecallFromBranch(const Node& branch, int side, Value value) {
  const Value output = Saved(branch, value, [&] {
    std::array<Value, 2> results = {value, value};
    const UseState other(Within(value.graph(), &FlowOf(branch)->regions[1 - side]));
    results[1 - side] = Filler(value.dtype());
    return AppendResult(branch, results);
  });
  return output.shape() == value.shape() ? output : Build("EnsureShape", {output}, {{"shape", value.shape()}});
}

// The results that stand for a captured tensor's gradient in one branch, given that in the other.
Values BranchResults(Value capture, const Grad& grad, const Grad& other) {
  const bool sparse = (!grad || grad.sparse()) && (!other || other.sparse());
  if (!sparse) return {grad ? grad.Dense() : ZerosLike(capture)};
  if (grad) return {grad.values, Build("Cast", {grad.indices}, {{"DstT", kInt64}})};
  return {Build("Fill", {WithRows(0, ShapeOf(capture)), 0}, {{"T", other.values.dtype()}}), Filler(kInt64)};
}

}  // namespace

absl::StatusOr<Inflows> LoopGradient(const Backprop& backprop, const Node& loop, const Grads& dys) {
  return BackwardLoop(backprop, loop).Build(dys);
}

absl::StatusOr<Inflows> BranchGradient(const Backprop& backprop, const Node& branch, const Grads& dys) {
  const Value condition = branch.inputs()[0];
  Graph& graph = condition.graph();
  const Values captures = ActiveCaptures(backprop, branch);
  FlowBuilder builder(graph, /*repeats=*/false);
  std::array<Region, 2>& regions = builder.flow().regions;
  std::array<Grads, 2> grads;
  for (int side = 0; side < 2; ++side) {
    const Region& forward = FlowOf(branch)->regions[side];
    const UseState inside(Within(graph, &regions[side]));
    Mirror(graph, regions[side], forward,
           [&branch, side](Value value) { return RecallFromBranch(branch, side, value); });
    Inflows seeds;
    for (size_t i = 0; i < dys.size(); ++i) {
      const Value result = forward.results[i];
      if (!dys[i] || !backprop.IsActive(result)) continue;
      // In each branch, dy has the shape of that branch's result.
      Grad dy = dys[i];
      if (!dy.sparse() && result.dtype() != kVariant && dy.values.shape() != result.shape()) {
        if (!dy.values.shape().CouldBe(result.shape())) dy = Build("Reshape", {dy.values, ShapeOf(result)});
        dy = Build("EnsureShape", {dy.values}, {{"shape", result.shape()}});
      }
      seeds.emplace_back(result, dy);
    }
    HR_ASSIGN_OR_RETURN(grads[side], backprop.Propagate(seeds, captures, &forward));
  }

  std::vector<size_t> ends;  // of each capture's results
  ends.reserve(captures.size());
  for (size_t i = 0; i < captures.size(); ++i) {
    for (int side = 0; side < 2 && (grads[0][i] || grads[1][i]); ++side) {
      const UseState inside(Within(graph, &regions[side]));
      std::ranges::copy(BranchResults(captures[i], grads[side][i], grads[1 - side][i]),
                        std::back_inserter(regions[side].results));
    }
    ends.push_back(regions[0].results.size());
  }
  ListCaptures(branch);
  if (regions[0].results.empty()) return Inflows();
  const Values outputs = builder.Finish("If", {condition});
  HR_RETURN_IF_ERROR(outputs[0].status());
  Inflows inflows;
  for (size_t i = 0, begin = 0; i < captures.size(); begin = ends[i++]) {
    if (ends[i] == begin + 1) inflows.emplace_back(captures[i], outputs[begin]);
    if (ends[i] == begin + 2)
      inflows.emplace_back(captures[i], Grad(outputs[begin], outputs[begin + 1], ShapeOf(captures[i])));
  }
  return inflows;
}

Values ReplayBranch(const Backprop& backprop, const Node& branch, const Values& outputs) {
  const Value condition = branch.inputs()[0];
  Graph& graph = condition.graph();
  FlowBuilder builder(graph, /*repeats=*/false);
  const auto is_replayed = [&](Value value) {
    return backprop.IsActive(value) && (IsPure(*value.node) || IsCall(*value.node));
  };
  for (int side = 0; side < 2; ++side) {
    const Region& forward = FlowOf(branch)->regions[side];
    Region& again = builder.flow().regions[side];
    const UseState inside(Within(graph, &again));
    Mirror(graph, again, forward, [&, side](Value value) {
      const Node& node = *value.node;
      if (!is_replayed(value)) return RecallFromBranch(branch, side, value);
      if (IsCall(node)) return Build("Identity", {node.inputs()[value.index]});
      return BuildAll(node.op_name(), node.inputs(), CopySpec(node, {}).attrs)[value.index];
    });
    // Inputs first, so that nothing recurses along the graph.
    for (const Node* node : ContentsOf(forward).nodes) {
      for (int i = 0; i < node->num_outputs(); ++i) {
        if (is_replayed(node->output(i))) again.recall(node->output(i));
      }
    }
    for (const Value output : outputs) again.results.push_back(Build("Identity", {forward.results[output.index]}));
    again.mirrors = nullptr;
    again.recall = nullptr;
  }
  ListCaptures(branch);
  Values results = builder.Finish("If", {condition});
  results.resize(outputs.size(), results[0]);
  return results;
}

}  // namespace hr
