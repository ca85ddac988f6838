// Einsum: each operand is arranged as a batch of matrices, these are multiplied, and the result is arranged as asked.
#include <algorithm>
#include <array>
#include <iterator>

#include "absl/strings/str_join.h"
#include "ops/common.h"
#include "ops/copies.h"
#include "ops/equation.h"

namespace hr::ops {
namespace {

// The shape rule has accepted it.
Equation EquationOf(const Node& node) { return Equation::Parse(node.attr<std::string>("equation")).value(); }

// The operands are the last inputs of every op in this file.
absl::StatusOr<LabelSizes> SizesOf(const NodeContext& c) {
  HR_ASSIGN_OR_RETURN(const Equation equation, Equation::Parse(c.attr<std::string>("equation")));
  const int count = static_cast<int>(c.attr<int64_t>("N"));
  HR_REQUIRE(count == equation.inputs.size(), "the equation has ", equation.inputs.size(), " operands, but there are ",
             count, " inputs");
  std::vector<Shape> shapes(count);
  for (int i = 0; i < count; ++i) shapes[i] = c.input(i - count);
  return LabelSizes::Of(equation, shapes);
}

// The labels by the part that they play in the product.
struct Roles {
  explicit Roles(const Equation& equation) {
    const auto has = [&](int i, char label) { return i < equation.inputs.size() && Holds(equation.inputs[i], label); };
    for (const char label : Distinct(absl::StrJoin(equation.inputs, ""))) {
      const bool kept = Holds(equation.output, label);
      if (has(0, label) && has(1, label)) {
        (kept ? batch : contracted) += label;
      } else {
        (kept ? free : summed)[has(0, label) ? 0 : 1] += label;
      }
    }
    for (int i = 0; i < equation.inputs.size(); ++i) {
      const std::string& term = equation.inputs[i];
      contracted_first[i] = equation.inputs.size() == 2 && term.find_first_of(contracted) < term.find_first_of(free[i]);
    }
  }

  // What makes up each axis of an arranged operand, after those of its ellipsis.
  std::vector<std::string> OperandAxes(int i) const {
    return {batch, contracted_first[i] ? contracted : free[i], contracted_first[i] ? free[i] : contracted, summed[i]};
  }

  std::string batch, contracted;
  std::array<std::string, 2> free, summed;
  std::array<bool, 2> contracted_first = {};  // following the operand's own order often saves a copy
};

struct Walk {
  Ints sizes;
  Ints steps;
};

// Goes over a tensor whose axes are labelled `from`, in the order `to`. A label that `from` repeats takes a diagonal.
Walk WalkOver(const Shape& shape, const std::string& from, const std::string& to) {
  const Ints strides = Strides(shape);
  const int unnamed = shape.rank() - static_cast<int>(from.size()) + 1;
  Ints sizes, steps;
  for (const char label : to) {
    const size_t first = sizes.size();
    for (int place = 0, axis = 0; place < from.size(); axis += from[place++] == kEllipsis ? unnamed : 1) {
      if (from[place] != label) continue;
      if (sizes.size() > first) {
        steps.back() += strides[axis];
        continue;
      }
      for (int k = axis; k < axis + (label == kEllipsis ? unnamed : 1); ++k) {
        sizes.push_back(shape[k]);
        steps.push_back(strides[k]);
      }
    }
  }
  return {sizes, steps};
}

// The label of each axis of a tensor of this rank.
std::string AxisLabels(std::string term, int rank) {
  const size_t place = term.find(kEllipsis);
  return place == term.npos ? term : term.replace(place, 1, rank + 1 - term.size(), kEllipsis);
}

// An axis that joins several labels runs along with the first of them.
Ints OperandAlong(const NodeContext& c, int axis) {
  const Equation equation = EquationOf(c.node());
  const int i = static_cast<int>(c.attr<int64_t>("operand"));
  const std::vector<std::string> groups = Roles(equation).OperandAxes(i);
  const std::string labels = AxisLabels(equation.inputs[i], c.input(i).rank());
  const int group = axis + static_cast<int>(groups.size()) - c.output().rank();
  Ints axes(c.num_inputs(), kSpellsShape);
  axes[i] = group < 0 ? labels.find(kEllipsis) + axis : groups[group].empty() ? -1 : labels.find(groups[group][0]);
  return axes;
}

std::optional<Ints> ResultAlong(const NodeContext& c, int axis) {
  const Equation equation = EquationOf(c.node());
  const Roles roles(equation);
  const std::string labels = AxisLabels(equation.output, c.output().rank());
  const std::array groups = {roles.batch, roles.free[0], roles.free[1]};
  const auto* group =
      std::ranges::find_if(groups, [&](const std::string& own) { return own.starts_with(labels[axis]); });
  if (labels[axis] != kEllipsis && group == groups.end()) return std::nullopt;
  Ints axes(c.num_inputs(), kSpellsShape);
  axes[0] = labels[axis] == kEllipsis ? axis - labels.find(kEllipsis) : c.input(0).rank() - (groups.end() - group);
  return axes;
}

Op Stage(std::string_view name, std::string_view signature) {
  return Op(name, signature).Required<std::string>("equation").Type("T", kNumbers);
}

// It takes both operands so that it can check one's sizes against the other's.
const RegisteredOp kOperand = Stage("_EinsumOperand", "inputs: N * T -> output: T")
                                  .Required<int64_t>("operand")
                                  .With(IndependentAlong(OperandAlong))
                                  .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                    HR_ASSIGN_OR_RETURN(const LabelSizes sizes, SizesOf(c));
                                    const int i = static_cast<int>(c.attr<int64_t>("operand"));
                                    Shape shape = sizes.ellipses[i];
                                    for (const std::string& labels : Roles(EquationOf(c.node())).OperandAxes(i))
                                      shape.Append(sizes.Spell(labels).num_elements());
                                    return shape;
                                  })
                                  .With(RunsOnGpu)
                                  .Cpu([](PrepareContext& c) {
                                    const Equation equation = EquationOf(c.node());
                                    const int i = static_cast<int>(c.attr<int64_t>("operand"));
                                    const std::string order =
                                        kEllipsis + absl::StrJoin(Roles(equation).OperandAxes(i), "");
                                    const Walk walk = WalkOver(c.input(i), equation.inputs[i], order);
                                    return Copies(c).Gather(i, 0, walk.sizes, {walk.steps}).Finish();
                                  });

absl::StatusOr<Shape> ResultShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const LabelSizes sizes, SizesOf(c));
  return sizes.Spell(EquationOf(c.node()).output);
}

const RegisteredOp kResult = Stage("_EinsumResult", "product: T, inputs: N * T -> output: T")
                                 .With(IndependentAlong(ResultAlong))
                                 .ShapeRule(ResultShape)
                                 .With(RunsOnGpu)
                                 .Cpu([](PrepareContext& c) {
                                   const Equation equation = EquationOf(c.node());
                                   const Roles roles(equation);
                                   const std::string order = kEllipsis + roles.batch + roles.free[0] + roles.free[1];
                                   const Shape product = SizesOf(c).value().Spell(order);
                                   Copies copies(c);
                                   if (product.rank() == c.output().rank()) {
                                     const Walk walk = WalkOver(product, order, equation.output);
                                     return copies.Gather(0, 0, walk.sizes, {walk.steps}).Finish();
                                   }
                                   // The output repeats a label, and is 0 off that diagonal.
                                   copies.Gather(Copies::kZero, 0, {c.output().num_elements()}, {{0}});
                                   const Walk walk = WalkOver(c.output(), equation.output, order);
                                   return copies.Add(0, 0, walk.sizes, {Strides(product)}, {walk.steps}).Finish();
                                 });

Values AsProduct(Rewrite& r) {
  const Roles roles(EquationOf(r.node()));
  const Attr equation = r.attr<std::string>("equation");
  Values inputs = r.node().inputs(), matrices(inputs.size());
  for (int64_t i = 0; i < std::ssize(inputs); ++i)
    matrices[i] = Sum(r.Add("_EinsumOperand", inputs, {{"equation", equation}, {"operand", i}}), -1);
  const Attrs flags = {{"adj_x", roles.contracted_first[0]}, {"adj_y", !roles.contracted_first[1]}};
  inputs.insert(inputs.begin(), inputs.size() == 1 ? matrices[0] : r.Add("_BatchProduct", matrices, flags));
  return {r.Add("_EinsumResult", std::move(inputs), {{"equation", equation}})};
}

Value Einsum(const Equation& equation, const Values& operands) {
  return Build("Einsum", operands, {{"equation", equation.ToString()}});
}

// A gradient on its way to the shape of an operand. Its labels follow an ellipsis.
struct Labelled {
  // Multiplies by a factor that brings one more label.
  void Extend(Value factor, const std::string& term) {
    const std::string longer = labels + term.back();
    value = Einsum({{labels, term}, longer}, {value, factor});
    labels = longer;
  }

  Value value;
  std::string labels;
};

// The roles of an operand and of the result are swapped. That leaves out the labels which only this operand has, along
// which the gradient is constant, and its repeated labels, off whose diagonal it is 0.
Value OperandGradient(const GradContext& g, const Equation& equation, int i) {
  const Value x = g.input(i);
  const std::string& term = equation.inputs[i];
  Equation swapped = {{equation.output}, {kEllipsis}};
  Values operands = {g.dy()};
  if (g.num_inputs() == 2) {
    swapped.inputs.push_back(equation.inputs[1 - i]);
    operands.push_back(Conj(g.input(1 - i)));
  }
  const std::string given = absl::StrJoin(swapped.inputs, "");
  std::ranges::copy_if(Distinct(term), std::back_inserter(swapped.output),
                       [&](char label) { return Holds(given, label); });
  Labelled grad = {Einsum(swapped, operands), swapped.output};

  std::string renamed = term;  // with a label of its own for each axis
  for (int place = 0; place < term.size(); ++place) {
    const char label = term[place];
    const bool repeated = term.find(label) < place;
    if (Holds(grad.labels, label) && !repeated) continue;
    const Value size = At(ShapeOf(x), term.find(kEllipsis) < place ? place - std::ssize(term) : place);
    if (repeated) {
      const Value places = Build("Range", {0, size, 1});
      renamed[place] = UnusedLabel(renamed);
      grad.Extend(Cast(Equal(ExpandDims(places, 1), places), x.dtype()), {label, renamed[place]});
    } else {
      grad.Extend(Build("Fill", {Stack({size}), 1}, {{"T", x.dtype()}}), {label});
    }
  }

  const auto arranged = [](Value value, const std::string& from, const std::string& to) {
    return from == to ? value : Einsum({{from}, to}, {value});
  };
  const std::string leading = kEllipsis + Distinct(renamed);
  const Value whole = arranged(grad.value, grad.labels, leading);
  if (g.num_inputs() == 1 || !Holds(equation.inputs[1 - i], kEllipsis)) {
    return Holds(term, kEllipsis) ? arranged(whole, leading, renamed) : whole;
  }
  if (!Holds(term, kEllipsis)) return Unbroadcast(whole, x);
  return arranged(Unbroadcast(whole, arranged(x, renamed, leading)), leading, renamed);
}

const RegisteredOp kEinsum = Stage("Einsum", "inputs: N * T -> output: T")
                                 .ShapeRule(ResultShape)
                                 .Lower(AsProduct)
                                 .Gradient([](const GradContext& g) {
                                   Grads grads(g.num_inputs());
                                   for (int i = 0; i < g.num_inputs(); ++i) {
                                     if (g.needs(i)) grads[i] = OperandGradient(g, EquationOf(g.node()), i);
                                   }
                                   return grads;
                                 });

}  // namespace
}  // namespace hr::ops
