// Optionals, in which TensorFlow 2's conditionals pass the values of a branch to its gradient.
//
// An optional is a list with one item for each component, and none if it has no value. Each item is in turn a list of
// one tensor, so that components may differ in type, and so that optionals are added and zeroed as all lists are.
#include <vector>

#include "ops/lists.h"

namespace hr::ops {
namespace {

absl::StatusOr<Kernel> PrepareWrap(PrepareContext& c) {
  std::vector<std::pair<DType, Shape>> components;
  components.reserve(c.num_inputs());
  for (int i = 0; i < c.num_inputs(); ++i) components.emplace_back(c.input_type(i), c.input(i));
  return [components = std::move(components)](RunContext& run) -> absl::Status {
    TensorList optional(kVariant, Shape(), std::ssize(components));
    for (int i = 0; const auto& [dtype, shape] : components) {
      TensorList wrapped(dtype, shape, 1);
      HR_ASSIGN_OR_RETURN(Tensor item, KeepItem(run, i, dtype, shape));
      wrapped.Set(0, std::move(item));
      optional.Set(i++, std::move(wrapped).AsTensor());
    }
    return SetList(run, std::move(optional));
  };
}

Op NewOptional(std::string_view name, std::string_view signature) {
  return Op(name, signature).With(TakesHandles).With(HoldsOutputs).ShapeRule(Scalar).Cpu(PrepareWrap);
}

const RegisteredOp kNone = NewOptional("OptionalNone", "-> optional: variant");

const RegisteredOp kFromValue =
    NewOptional("OptionalFromValue", "components: Toutput_types... -> optional: variant")
        .Gradient([](const GradContext& g) {
          std::vector<DType> dtypes;
          std::vector<Shape> shapes;
          for (const Value input : g.node().inputs()) {
            dtypes.push_back(input.dtype());
            shapes.push_back(input.shape());
          }
          const Values parts =
              BuildAll("OptionalGetValue", {g.dy()}, {{"output_types", dtypes}, {"output_shapes", shapes}});
          return Grads(parts.begin(), parts.end());
        });

const RegisteredOp kHasValue =
    Op("OptionalHasValue", "optional: variant -> has_value: bool").ShapeRule(Scalar).Cpu(Simply([](RunContext& run) {
      *run.output<bool>() = TensorList::In(run.input(0)).size() > 0;
      return absl::OkStatus();
    }));

absl::StatusOr<Kernel> PrepareUnwrap(PrepareContext& c) {
  return [dtypes = c.attr<std::vector<DType>>("output_types"),
          shapes = c.attr<std::vector<Shape>>("output_shapes")](RunContext& run) -> absl::Status {
    const TensorList& optional = TensorList::In(run.input(0));
    HR_REQUIRE(optional.size() > 0, "the optional has no value");
    HR_REQUIRE(optional.dtype() == kVariant && optional.size() == dtypes.size(), "its input is not an optional of ",
               dtypes.size(), " components");
    for (int i = 0; i < dtypes.size(); ++i) {
      HR_ASSIGN_OR_RETURN(const Tensor part, ReadItem(optional, i, Shape()));
      const TensorList& wrapped = TensorList::In(part.raw());
      HR_REQUIRE(wrapped.dtype() == dtypes[i], "component ", i, " is ", wrapped.dtype(), ", and not ", dtypes[i]);
      HR_ASSIGN_OR_RETURN(Tensor item, ReadItem(wrapped, 0, shapes[i]));
      SetOutput(run, i, std::move(item));
    }
    return absl::OkStatus();
  };
}

const RegisteredOp kGetValue = Op("OptionalGetValue", "optional: variant -> components: output_types...")
                                   .With(ListsOutputShapes)
                                   .With(HoldsOutputs)
                                   .Cpu(PrepareUnwrap)
                                   .Gradient([](const GradContext& g) {
                                     Values parts(g.node().num_outputs());
                                     for (int i = 0; i < parts.size(); ++i) parts[i] = g.dy(i);
                                     return Grads{Build("OptionalFromValue", parts)};
                                   });

}  // namespace
}  // namespace hr::ops
