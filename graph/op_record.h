// The registry, and the inside of an op's record.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/precision.h"
#include "graph/op.h"

namespace hr {

struct ArgRecord {
  std::string name;
  DType dtype = kUnknownType;  // if fixed
  std::string type_attr;       // otherwise
  std::string count_attr;      // for "N * T"
  bool type_list = false;      // for "T..."
  bool is_ref = false;         // for "ref T"
  bool decides = false;        // see Op::DecidedBy
  bool on_host = false;        // see KeepsOnHost

  bool is_list() const { return type_list || !count_attr.empty(); }
};

struct AttrRecord {
  std::string name;
  Attr example;  // gives the type
  bool has_default = false;
  DTypeSet allowed = kAllTypes;
  std::vector<std::string> choices;
};

// For a leading axis of an op's result, the axis of each input that runs along with it, or -1 if all of the input is
// needed. Nothing if a piece of the result cannot be computed from the same piece of the inputs.
using AxisRule = std::function<std::optional<Ints>(const NodeContext&, int axis)>;

// Several nodes that one can replace. It reads what they read, and gives what the last of them gives.
struct Idiom {
  NodeSpec spec;
  std::vector<const Node*> parts;  // but for the last
};
using IdiomFinder = std::function<std::optional<Idiom>(const Node& last, Precision precision)>;

struct OpRecord {
  std::string name;
  std::vector<ArgRecord> inputs;
  std::vector<ArgRecord> outputs;
  std::vector<AttrRecord> attrs;

  std::function<absl::Status(ShapeContext&)> shape_rule;
  KernelFactory cpu;
  std::function<Expr(const Node&, absl::Span<const Expr>)> pointwise;
  std::vector<std::pair<std::function<bool(const Node&)>, Lowering>> lowerings;
  Lowering simplify;  // see Simplifies

  GradientFunction gradient;
  std::function<bool(const Node&)> picks_rows;  // see PicksRows
  AxisRule splits;                              // see Splits
  AxisRule independent;                         // see IndependentAlong

  std::function<int64_t(const NodeContext&)> flops;  // see Costs

  std::function<bool(const Node&)> on_gpu;  // see RunsOnGpuIf
  IdiomFinder idiom;                        // see StandsFor

  std::string successor;  // see RunsAs

  bool constant_outputs = false;  // see Op::NoGradient
  bool stateful = false;
  bool must_be_fed = false;
  bool rearranges = false;
  bool takes_epilogue = false;
  bool has_no_effect = false;
  bool holds_outputs = false;
  bool passes_refs = false;
  bool is_view = false;
  bool declares_variable = false;
  bool reads_variable = false;  // its result is the value of its input
  bool finds_iterator = false;
  bool takes_element = false;
  bool is_call = false;      // output i is input i, and needs no other: see graph/imported.h
  bool is_old_flow = false;  // Switch, Merge and their kin: see graph/raise.h

  static OpRecord& Of(const Op& op) { return *op.record_; }
  const AttrRecord* FindAttr(std::string_view attr) const;

  // For a node with these attrs and so many inputs: how many of them each argument takes, or nothing if no lengths fit;
  // and the argument to which one input belongs, or null.
  std::optional<Ints> InputSizes(const Attrs& given, int num_inputs) const;
  const ArgRecord* FindInput(const Attrs& given, int num_inputs, int input) const;

  // Whether output 0 is the same variable as input 0, if that is one.
  bool ForwardsRef() const { return passes_refs || (!inputs.empty() && !outputs.empty() && outputs[0].is_ref); }
};

// The shape rule of pointwise ops.
absl::StatusOr<Shape> BroadcastInputs(ShapeContext& c);

// Traits of the engine's own ops, for Op::With.

// It only moves elements about, so its kernel can be run on a partly known shape vector.
inline void Rearranges(Op& op) { OpRecord::Of(op).rearranges = true; }
// Its kernel applies Preparation::program to its result, so the pointwise ops that follow it can be fused in.
inline void TakesEpilogue(Op& op) { OpRecord::Of(op).takes_epilogue = true; }
// Though Stateful, it changes nothing that others can see, so it need not run if nothing reads it. An op without this
// trait is taken to write to the variables among its inputs.
inline void HasNoEffect(Op& op) { OpRecord::Of(op).has_no_effect = true; }
// Its kernel gets no output buffers, and hands over whole tensors: see graph/held.h.
inline void HoldsOutputs(Op& op) { OpRecord::Of(op).holds_outputs = true; }
// If its input is a variable then so is its output, which is read only by the next op.
inline void PassesRefs(Op& op) { OpRecord::Of(op).passes_refs = true; }
// It only gives the handle of an iterator, in one form or another.
inline void FindsIterator(Op& op) { OpRecord::Of(op.With(HasNoEffect)).finds_iterator = true; }
// It takes the next element from the iterator that is its input: see session/inlets.h.
inline void TakesElement(Op& op) { OpRecord::Of(op).takes_element = true; }
// Where `when` holds, its result is the rows of input 0 that input 1 picks. Those of a variable are then read under its
// lock, so that no update by another thread has to copy the whole table.
inline auto PicksRows(std::function<bool(const Node&)> when) {
  return [when = std::move(when)](Op& op) { OpRecord::Of(op).picks_rows = when; };
}
// Its kernel cannot fail, and gives the same bits when it is prepared for a piece of the tensors, so a plan may run it
// tile by tile. `rule` is asked for axis 0, 1, ... until it refuses. Pointwise ops need not say so.
inline auto Splits(AxisRule rule) {
  return [rule = std::move(rule)](Op& op) { OpRecord::Of(op).splits = rule; };
}
// The rule of an op whose inputs are broadcast to its result, but for those that decide its shape.
std::optional<Ints> BroadcastAxes(const NodeContext& c, int axis);
// It changes nothing, and a server may batch requests along any axis of its results that `rule` accepts: if the axes
// that the rule names are just as long, or are broadcast, a stretch of the results depends only on that stretch of the
// inputs. Pointwise ops and views need not say so.
inline auto IndependentAlong(AxisRule rule) {
  return [rule = std::move(rule)](Op& op) { OpRecord::Of(op).independent = rule; };
}
// In such a rule, it marks an input that tells no more than the shape of the result does.
inline constexpr int64_t kSpellsShape = -2;
// A rule's answer if only this axis of input 0 runs along.
Ints AlongFirstInput(const NodeContext& c, int64_t axis);
// The commonest rules: each axis of the results, or only their first, runs along with the same one of input 0.
void IndependentElements(Op& op);
void IndependentRows(Op& op);
// How many floating-point operations its kernel does, given known shapes. Pointwise ops need not say so.
inline auto Costs(std::function<int64_t(const NodeContext&)> flops) {
  return [flops = std::move(flops)](Op& op) { OpRecord::Of(op).flops = flops; };
}
// The same, as a multiple of the size of its first input.
inline auto CostsPerElement(int64_t flops) {
  return Costs([flops](const NodeContext& c) { return flops * c.input(0).num_elements(); });
}
// What a GPU can hold.
inline constexpr DTypeSet kGpuTypes = kReals | DTypeSet{kBool};
// Where `when` holds and its tensors are of kGpuTypes, its kernel factory also serves a GPU: see Preparation::queue.
// The inputs that decide its shapes stay on the host. Pointwise ops need not say so.
inline auto RunsOnGpuIf(std::function<bool(const Node&)> when) {
  return [when = std::move(when)](Op& op) { OpRecord::Of(op).on_gpu = when; };
}
inline void RunsOnGpu(Op& op) {
  OpRecord::Of(op).on_gpu = [](const Node&) { return true; };
}
// The same, where output 0 has one of these types.
inline auto RunsOnGpuFor(DTypeSet types) {
  return RunsOnGpuIf([types](const Node& node) { return types.contains(node.output().dtype()); });
}
// It runs only on a GPU, in the place of the nodes that `find` recognises, if nothing else reads what they pass each
// other.
inline auto StandsFor(IdiomFinder find) {
  return [find = std::move(find)](Op& op) { OpRecord::Of(op.With(RunsOnGpu)).idiom = find; };
}
// Those of these inputs and outputs that it has are in host memory, wherever it runs. They may be handles.
std::function<void(Op&)> KeepsOnHost(std::vector<std::string> args);
// Its kernel factory only makes views, so it runs wherever its inputs are.
inline void IsView(Op& op) { OpRecord::Of(op.With(RunsOnGpu)).is_view = true; }
// The type attrs declared so far may also be handles and lists.
inline void TakesHandles(Op& op) {
  for (AttrRecord& attr : OpRecord::Of(op).attrs) attr.allowed = attr.allowed | DTypeSet{kResource, kVariant};
}
// Programs use this other op in its place, with the same inputs and attrs. It is for the old ops whose handles are
// strings: the successor's are resources, which a lowering could not give.
inline auto RunsAs(std::string successor) {
  return [successor = std::move(successor)](Op& op) { OpRecord::Of(op).successor = successor; };
}
// Its outputs may be of any type, and have the shapes in attr `output_shapes`.
void ListsOutputShapes(Op& op);
// An optional rewrite, which returns nothing if it does not apply. The plain path skips it.
inline auto Simplifies(Lowering rule) {
  return [rule = std::move(rule)](Op& op) { OpRecord::Of(op).simplify = rule; };
}

// Null if there is none. Records are never removed. Thread-safe.
const OpRecord* FindOp(std::string_view name);
// In order of name.
std::vector<const OpRecord*> AllOps();

// Registers the ops that `load` constructs on this thread: all of them, or none if it fails or a name is taken.
absl::Status RegisterTogether(absl::FunctionRef<absl::Status()> load);

// The argument to which a checked node's input belongs. A negative index counts from the end.
const ArgRecord& InputArg(const Node& node, int input);
// Whether a lowered node has a kernel for a GPU.
bool CanRunOnGpu(const Node& node);
// The lowering that a checked node needs; null if it runs as it is.
const Lowering* FindLowering(const Node& node);

}  // namespace hr
