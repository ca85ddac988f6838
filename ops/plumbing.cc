// Ops that pass their inputs on, or check them.
#include <cmath>

#include "core/dispatch.h"
#include "graph/any_type.h"
#include "graph/passing.h"
#include "ops/common.h"

namespace hr::ops {
namespace {

Values Inputs(Rewrite& r) { return r.node().inputs(); }

Op Passing(std::string_view name, std::string_view signature = "input: T -> output: T") {
  return Op(name, signature).With(TakesHandles).ShapesRule(ForwardAll).Lower(Inputs).Gradient(PassBack);
}

const RegisteredOp kIdentity = Passing("Identity").With(PassesRefs);
const RegisteredOp kStopGradient = Passing("StopGradient").NoGradient();
const RegisteredOp kPreventGradient =
    Passing("PreventGradient").Optional("message", std::string()).Gradient([](const GradContext& g) {
      return Grads{Fault(absl::NotFoundError("it is disabled: " + g.attr<std::string>("message")))};
    });
const RegisteredOp kSnapshot = Passing("Snapshot");
const RegisteredOp kIdentityN = Passing("IdentityN", "input: T... -> output: T...");

// What a program makes of a Snapshot that is marked as a fence: see graph/marks.h. It costs nothing to run.
const RegisteredOp kFence = Op("_Fence", "input: T -> output: T")
                                .Stateful()
                                .With(HasNoEffect)
                                .ShapeRule(SameAsInput)
                                .With(IsView)
                                .Cpu(ViewOfInput);

const RegisteredOp kNoOp = Op("NoOp", "->");  // an op without outputs or state has nothing to run

absl::StatusOr<Shape> DeclaredShape(ShapeContext& c) {
  const std::optional<Shape> shape = Merge(c.input(0), c.attr<Shape>("shape"));
  HR_REQUIRE(shape, "its input has shape ", c.input(0), ", and must have shape ", c.attr<Shape>("shape"));
  return *shape;
}

// A feed may have another shape than the default has.
const RegisteredOp kPlaceholderWithDefault =
    Op("PlaceholderWithDefault", "input: dtype -> output: dtype")
        .With(TakesQuantized)
        .Required<Shape>("shape")
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_RETURN_IF_ERROR(DeclaredShape(c).status());
          return c.attr<Shape>("shape");
        })
        .Lower(
            [](Rewrite& r) { return Values{r.Add("EnsureShape", {r.input(0)}, {{"shape", r.attr<Shape>("shape")}})}; })
        .With(RunsAs("EnsureShape"))  // so that a default can decide a branch
        .Gradient(PassBack);

const RegisteredOp kEnsureShape = Op("EnsureShape", "input: T -> output: T")
                                      .With(TakesQuantized)
                                      .Required<Shape>("shape")
                                      .ShapeRule(DeclaredShape)
                                      .With(Simplifies([](Rewrite& r) {
                                        return r.input(0).shape() == r.node().output().shape() ? Inputs(r) : Values();
                                      }))
                                      .With(IsView)
                                      .Cpu(ViewOfInput)
                                      .Gradient(PassBack);

absl::StatusOr<Kernel> PrepareAssert(PrepareContext& c) {
  std::vector<std::pair<DType, Shape>> data;
  for (int i = 1; i < c.num_inputs(); ++i) data.emplace_back(c.input_type(i), c.input(i));
  return [data = std::move(data)](RunContext& run) {
    if (*run.input<bool>(0)) return absl::OkStatus();
    std::string message = "assertion failed:";
    for (int i = 1; const auto& [dtype, shape] : data) {
      const Tensor item = Tensor::Borrow(dtype, shape, run.input(i++));
      const bool text = dtype == kString && shape.rank() == 0;
      absl::StrAppend(&message, " [", text ? *item.data<std::string>() : item.Preview(), "]");
    }
    return Invalid(message);
  };
}

const RegisteredOp kAssert = Op("Assert", "condition: bool, data: T... ->")
                                 .Optional("summarize", int64_t{3})
                                 .Stateful()
                                 .ShapesRule([](ShapeContext& c) { return ScalarInput(c, 0).status(); })
                                 .Cpu(PrepareAssert);

absl::StatusOr<Kernel> PrepareCheckNumerics(PrepareContext& c) {
  return Dispatch<FloatTypes>(c.input_type(0), [&]<class T>() -> Kernel {
    return [count = c.input(0).num_elements(), message = c.attr<std::string>("message")](RunContext& run) {
      const T* x = run.input<T>(0);
      const T* bad = std::find_if(x, x + count, [](T value) { return !std::isfinite(value); });
      HR_REQUIRE(bad == x + count, message, ": the tensor had ", std::isnan(*bad) ? "NaN" : "Inf",
                 " values; the first is element ", bad - x);
      std::copy_n(x, count, run.output<T>());
      return absl::OkStatus();
    };
  });
}

const RegisteredOp kCheckNumerics =
    Op("CheckNumerics", "tensor: T -> output: T")
        .Type("T", kFloats)
        .Required<std::string>("message")
        .ShapeRule(SameAsInput)
        .HalvesInFloat()
        .Cpu(PrepareCheckNumerics)
        .Gradient([](const GradContext& g) {
          return Grads{
              Build("CheckNumerics", {g.dy()}, {{"message", "In the gradient of " + g.attr<std::string>("message")}})};
        });

}  // namespace
}  // namespace hr::ops
