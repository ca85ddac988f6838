#include "ops/composite.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "graph/editor.h"

namespace hr::ops {
namespace {

const RegisteredOp kRequire =
    Op("_Require", "x: T, condition: bool -> y: T")
        .Required<std::string>("message")
        .ShapeRule(SameAsInput)
        .Cpu([](PrepareContext& c) -> Kernel {
          return [dtype = c.output_type(), count = c.output().num_elements(), tests = c.input(1).num_elements(),
                  message = c.attr<std::string>("message")](RunContext& run) {
            HR_REQUIRE(std::count(run.input<bool>(1), run.input<bool>(1) + tests, false) == 0, message);
            CopyElements(dtype, run.input(0), run.output(), count);
            return absl::OkStatus();
          };
        });

// Runs a shape rule for its errors alone.
absl::Status Validate(const OpRecord& op, const ShapeContext& c) {
  std::vector<TensorInfo> inputs(c.num_inputs()), outputs(op.outputs.size());
  std::vector<const TensorInfo*> pointers(c.num_inputs());
  for (int i = 0; i < c.num_inputs(); ++i) {
    inputs[i] = {c.input_type(i), c.input(i), c.value(i) != nullptr ? *c.value(i) : Tensor()};
    pointers[i] = &inputs[i];
  }
  ShapeContext context(c.node(), pointers, absl::MakeSpan(outputs));
  return op.shape_rule(context);
}

// An op with the same inputs and attrs, whose outputs are its inputs.
Op ValidatorOf(const OpRecord& op, std::string_view name) {
  Op validator(name, "->");
  OpRecord& record = OpRecord::Of(validator);
  record.inputs = record.outputs = op.inputs;
  record.attrs = op.attrs;
  return validator
      .ShapesRule([op](ShapeContext& c) {
        for (int i = 0; i < c.num_inputs(); ++i) c.set_output(i, c.input(i));
        return Validate(op, c);
      })
      .With(IsView)
      .Cpu([](PrepareContext& c) {
        for (int i = 0; i < c.num_inputs(); ++i) c.View(i, i);
        return Kernel();
      });
}

}  // namespace

// An input of which the rule has seen all that it needs is read directly, so that a constant can be folded and packed.
Composition::Composition(Rewrite& rewrite, const std::string& validator)
    : rewrite_(rewrite), inputs_(rewrite.node().inputs()) {
  Values validated;
  for (int i = 0; InProgram() && i < std::ssize(inputs_); ++i) {
    if (InputArg(node(), i).decides ? InfoOf(inputs_[i]).has_value() : inputs_[i].shape().known()) continue;
    if (validated.empty()) validated = rewrite.AddAll(validator, node().inputs(), AttrsOf(node()));
    inputs_[i] = validated[i];
  }
}

bool Composition::InProgram() const { return &GraphEditor::Origin(node()) != &node(); }

Value Composition::Requiring(Value condition, Value x, std::string message) const {
  return InProgram() ? rewrite_.Add("_Require", {x, condition}, {{"message", std::move(message)}}) : x;
}

CompositeOp::CompositeOp(const Op& op, std::function<Values(const Composition&)> formula) noexcept {
  const std::string validator = "_Validate" + OpRecord::Of(op).name;
  [[maybe_unused]] const RegisteredOp registered[] = {
      ValidatorOf(OpRecord::Of(op), validator),
      Op(op).Lower([validator, formula = std::move(formula)](Rewrite& r) { return formula({r, validator}); })};
}

absl::Status ApplyRuleOf(std::string_view op, ShapeContext& c) { return FindOp(op)->shape_rule(c); }

absl::Status RequireScalars(const ShapeContext& c, int first) {
  for (int i = first; i < c.num_inputs(); ++i) HR_RETURN_IF_ERROR(c.RequireRank(i, 0));
  return absl::OkStatus();
}

absl::Status RequireShape(const ShapeContext& c, int input, const Shape& shape) {
  HR_REQUIRE(shape.CouldBe(c.input(input)), "'", InputArg(c.node(), input).name, "' must have shape ", shape,
             ", but has shape ", c.input(input));
  return absl::OkStatus();
}

}  // namespace hr::ops
