// The ops with no inputs, which the passes themselves make: constants and placeholders.
#include "graph/sources.h"

#include "core/elements.h"
#include "graph/any_type.h"
#include "graph/op_record.h"

namespace hr {
namespace {

using internal::ShortTensor;

absl::Status ConstShape(ShapeContext& c) {
  const Attr* attr = c.node().FindAttr("value");
  const auto* brief = std::get_if<ShortTensor>(attr);
  const Tensor& values = brief != nullptr ? brief->values : std::get<Tensor>(*attr);
  HR_REQUIRE(values.dtype() == c.output_type(), "attr 'dtype' is ", c.output_type(), ", but the value is ",
             values.dtype());
  if (brief != nullptr) {
    c.set_output(0, brief->shape);
  } else {
    c.set_value(0, values);
  }
  return absl::OkStatus();
}

const RegisteredOp kConst = Op("Const", "-> output: dtype")
                                .With(TakesQuantized)
                                .Required<Tensor>("value")
                                .ShapesRule(ConstShape)
                                .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
                                  return [brief = c.attr<ShortTensor>("value")](RunContext& run) {
                                    Expand(brief, run.output());
                                    return absl::OkStatus();
                                  };
                                });

Op Placeholder(std::string_view name) {
  Op op(name, "-> output: dtype");
  OpRecord::Of(op).must_be_fed = true;
  return op.Optional("shape", Shape::Unknown())
      .Stateful()
      .With(HasNoEffect)
      .With(TakesHandles)
      .ShapeRule([](ShapeContext& c) { return c.attr<Shape>("shape"); });
}

const RegisteredOp kPlaceholder = Placeholder("Placeholder");
const RegisteredOp kPlaceholderV2 = Placeholder("PlaceholderV2");

}  // namespace

void Expand(const ShortTensor& brief, void* elements) {
  const DType dtype = brief.values.dtype();
  const int64_t given = brief.values.num_elements();
  CopyElements(dtype, brief.values.raw(), elements, given);
  FillElements(dtype, given > 0 ? brief.values.View({}, given - 1).raw() : nullptr,
               static_cast<char*>(elements) + brief.values.num_bytes(), brief.shape.num_elements() - given);
}

NodeSpec ConstSpec(Tensor value) {
  return {.op = "Const", .attrs = {{"dtype", value.dtype()}, {"value", std::move(value)}}};
}

NodeSpec PlaceholderSpec(DType dtype, Shape shape) {
  return {.op = "Placeholder", .attrs = {{"dtype", dtype}, {"shape", std::move(shape)}}};
}

}  // namespace hr
