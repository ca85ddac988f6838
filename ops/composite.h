// Ops that are formulas over other ops, and whose parts would accept shapes that the whole must refuse.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ops/common.h"

namespace hr::ops {

// What the formula of a composite op sees. The functions of graph/build.h build its parts.
class Composition {
 public:
  // `validator` is the op that checks the inputs' shapes.
  Composition(Rewrite& rewrite, const std::string& validator);

  const Node& node() const { return rewrite_.node(); }
  template <class T>
  const T& attr(std::string_view name) const {
    return node().attr<T>(name);
  }
  DType output_type(int i = 0) const { return node().output(i).dtype(); }

  // These have passed the op's shape rule by the time that anything reads them.
  const Values& inputs() const { return inputs_; }
  Value input(int i) const { return inputs_[i]; }

  // A copy of `x`, which fails with `message` unless all of `condition` holds.
  Value Requiring(Value condition, Value x, std::string message) const;

 private:
  // Otherwise the op is being differentiated, in the user's graph, where it does its own checking.
  bool InProgram() const;

  Rewrite& rewrite_;
  Values inputs_;
};

// Registers an op that is lowered to `formula`. Unlike that of other lowered ops, its shape rule also runs on the
// concrete shapes.
struct CompositeOp {
  CompositeOp(const Op& op, std::function<Values(const Composition&)> formula) noexcept;
};

// In a shape rule: applies that of another op, whose inputs come first here and whose attrs this op has too.
absl::Status ApplyRuleOf(std::string_view op, ShapeContext& c);

// In a shape rule: requires the inputs from `first` on to be scalars.
absl::Status RequireScalars(const ShapeContext& c, int first);

// In a shape rule: requires an input to have this shape.
absl::Status RequireShape(const ShapeContext& c, int input, const Shape& shape);

}  // namespace hr::ops
