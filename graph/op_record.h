// The registry, and the inside of an op's record.
#pragma once

#include <string>
#include <vector>

#include "graph/op.h"

namespace hr {

struct ArgRecord {
  std::string name;
  DType dtype = kUnknownType;  // if fixed
  std::string type_attr;       // otherwise
  std::string count_attr;      // for "N * T"
  bool type_list = false;      // for "T..."
  bool decides = false;        // see Op::DecidedBy

  bool is_list() const { return type_list || !count_attr.empty(); }
};

struct AttrRecord {
  std::string name;
  Attr example;  // gives the type
  bool has_default = false;
  DTypeSet allowed = kAllTypes;
  std::vector<std::string> choices;
};

struct OpRecord {
  std::string name;
  std::vector<ArgRecord> inputs;  // at most one is a list
  std::vector<ArgRecord> outputs;
  std::vector<AttrRecord> attrs;

  std::function<absl::Status(ShapeContext&)> shape_rule;
  KernelFactory cpu;
  std::function<Expr(const Node&, absl::Span<const Expr>)> pointwise;
  std::vector<std::pair<std::function<bool(const Node&)>, Lowering>> lowerings;
  Lowering simplify;  // see Simplifies

  bool stateful = false;
  bool must_be_fed = false;
  bool rearranges = false;
  bool takes_epilogue = false;

  static OpRecord& Of(const Op& op) { return *op.record_; }
  const AttrRecord* FindAttr(std::string_view attr) const;
};

// The shape rule of pointwise ops.
absl::StatusOr<Shape> BroadcastInputs(ShapeContext& c);

// Traits of the engine's own ops, for Op::With.

// It only moves elements about, so its kernel can be run on a partly known shape vector.
inline void Rearranges(Op& op) { OpRecord::Of(op).rearranges = true; }
// Its kernel applies Preparation::program to its result, so the pointwise ops that follow it can be fused in.
inline void TakesEpilogue(Op& op) { OpRecord::Of(op).takes_epilogue = true; }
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
// The lowering that a checked node needs; null if it runs as it is.
const Lowering* FindLowering(const Node& node);

}  // namespace hr
