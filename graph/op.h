// Declaring an op. All that the engine knows about it stands in this one record:
//
//   const RegisteredOp kSoftsign = Op("Softsign", "features: T -> activations: T")
//                                      .Type("T", kFloats)
//                                      .Pointwise([](Expr x) { return x / (Abs(x) + 1); })
//                                      .Gradient([](const GradContext& g) {
//                                        return Grads{g.dy() / Square(Abs(g.input(0)) + 1)};
//                                      });
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

#include "graph/expr.h"
#include "graph/gradient.h"
#include "graph/kernel.h"
#include "graph/rewrite.h"

namespace hr {

using KernelFactory = std::function<absl::StatusOr<Kernel>(PrepareContext&)>;
using Lowering = std::function<Values(Rewrite&)>;

class Op {
 public:
  // The signature lists inputs, then "->", then outputs, under TensorFlow's names. Each is one of
  //   x: float32     of that type
  //   x: T           of the type in attr T
  //   x: N * T       a list of N tensors, which declares the int attr N
  //   x: T...        a list with the types in attr T, which declares that attr
  //   x: ref T       a variable itself, and not its value
  // If there are several lists among the inputs, those whose attrs a node leaves out have one length.
  Op(std::string_view name, std::string_view signature);
  Op(const Op& other);
  Op& operator=(const Op&) = delete;
  ~Op();

  // Attrs.
  Op& Type(std::string name, DTypeSet allowed, DType fallback = kUnknownType);
  Op& Optional(std::string name, Attr fallback);
  template <class T>
  Op& Required(std::string name) {
    return Declare(std::move(name), Attr(std::in_place_type<T>));
  }
  // A string that must be one of `choices`. The first is the default.
  Op& Choice(std::string name, std::initializer_list<std::string_view> choices);

  // The shape rule: either the shape of every output, or a function that sets each.
  Op& ShapeRule(std::function<absl::StatusOr<Shape>(ShapeContext&)> rule);
  Op& ShapesRule(std::function<absl::Status(ShapeContext&)> rule);
  // The inputs whose values the rule and the kernel factory need.
  Op& DecidedBy(std::initializer_list<std::string_view> inputs);

  // How it runs: by a kernel, as a pointwise expression, or as other ops.
  Op& Cpu(KernelFactory factory);
  // Without a shape rule, the inputs are broadcast.
  Op& Pointwise(std::function<Expr(const Node&, absl::Span<const Expr>)> fn);
  Op& Pointwise(Expr (*fn)(Expr));
  Op& Pointwise(Expr (*fn)(Expr, Expr));
  Op& Lower(Lowering lowering);
  // Lowers the nodes for which `when` holds. The first lowering that applies is used.
  Op& LowerIf(std::function<bool(const Node&)> when, Lowering lowering);
  // Casts float16 and bfloat16 inputs to float32 for the kernel, and its results back.
  Op& HalvesInFloat();

  // An op with neither of these is differentiated through its lowering.
  Op& Gradient(GradientFunction gradient);
  // Its outputs count as constants.
  Op& NoGradient();

  // It has an effect, or its result is not a function of its inputs: it is never folded or merged.
  Op& Stateful();

  // Applies a function that declares what a family of ops has in common.
  Op& With(absl::FunctionRef<void(Op&)> declare) {
    declare(*this);
    return *this;
  }

 private:
  friend struct OpRecord;

  Op& Declare(std::string name, Attr example);

  std::unique_ptr<OpRecord> record_;
};

// Registers an op when the program or plugin that holds this object is loaded.
struct RegisteredOp {
  RegisteredOp(const Op& op);
};

}  // namespace hr
