// Softmax, and the losses.
#include <algorithm>
#include <cmath>

#include "core/dispatch.h"
#include "graph/op_record.h"
#include "ops/calculus.h"
#include "ops/cpu/rows.h"
#include "ops/gpu/primitives.h"

namespace hr::ops {
namespace {

Op SoftmaxOp(std::string_view name, std::string_view signature, bool logarithm) {
  return Op(name, signature)
      .Type("T", kFloats)
      .With(IndependentAlong(AllButLastAxis))
      .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
        return c.input(0);
      })
      .With(Splits(AllButLastAxis))
      .HalvesInFloat()
      .With(RunsOnGpu)
      .With(CostsPerElement(5))
      .Cpu([logarithm](PrepareContext& c) -> absl::StatusOr<Kernel> {
        const int64_t length = c.input(0)[-1], rows = c.input(0).num_elements() / length;
        if (QueueOf(c) != nullptr)
          return gpu::Launches(c)
              .Add(gpu::Softmax{c.output_type(), logarithm, rows, length}, {gpu::In(0), gpu::Out()})
              .Finish();
        const int64_t row_bytes = length * SizeOf(c.output_type());
        return [=, kernel = cpu::FindSoftmaxKernel(c.output_type())](RunContext& run) {
          run.ParallelFor(rows, 100 + row_bytes / 2, [&](int64_t begin, int64_t end, int) {
            kernel(run.input<char>(0) + begin * row_bytes, end - begin, length, run.output<char>() + begin * row_bytes,
                   logarithm);
          });
          return absl::OkStatus();
        };
      });
}

// The gradient of the logits, from that of their softmax `y`.
Value BackThroughSoftmax(Value dy, Value y) { return (dy - Sum(dy * y, -1, /*keep_dims=*/true)) * y; }

const RegisteredOp kSoftmax = SoftmaxOp("Softmax", "logits: T -> softmax: T", false).Gradient([](const GradContext& g) {
  return Grads{BackThroughSoftmax(g.dy(), g.output())};
});

const RegisteredOp kLogSoftmax =
    SoftmaxOp("LogSoftmax", "logits: T -> logsoftmax: T", true).Gradient([](const GradContext& g) {
      return Grads{g.dy() - Sum(g.dy(), -1, /*keep_dims=*/true) * Exp(g.output())};
    });

// A cross-entropy's second output is the gradient of its first. A gradient flows into it only for a second derivative.
Value GradientOfLogits(const GradContext& g, Value logits) {
  const Value first = ExpandDims(g.dy(0), -1) * g.output(1);
  return g.grad(1) ? first + BackThroughSoftmax(g.dy(1), Softmax(logits)) : first;
}

// Softmax must see as many classes as the labels have.
Value LogitsForLabels(Value logits, Value labels) {
  return logits.shape().rank() > 0 && logits.shape().dim(-1).size() > 1 ? logits : logits + ZerosLike(labels);
}

const RegisteredOp kSoftmaxCrossEntropy =
    Op("SoftmaxCrossEntropyWithLogits", "features: T, labels: T -> loss: T, backprop: T")
        .Type("T", kFloats)
        .ShapesRule([](ShapeContext& c) -> absl::Status {
          const std::optional<Shape> both = Broadcast(c.input(0), c.input(1));
          const std::optional<Shape> shape = both ? Merge(*both, Shape::OfRank(2)) : std::nullopt;
          HR_REQUIRE(shape, "logits of shape ", c.input(0), " and labels of shape ", c.input(1),
                     " do not broadcast to [batch, classes]");
          c.set_output(0, {shape->dim(0)});
          c.set_output(1, *shape);
          return absl::OkStatus();
        })
        .HalvesInFloat()
        .Lower([](Rewrite& r) {
          const Value labels = r.input(1), logarithm = Build("LogSoftmax", {LogitsForLabels(r.input(0), labels)});
          return Values{Sum(labels * -logarithm, 1), Exp(logarithm) - labels};
        })
        .Gradient([](const GradContext& g) {
          const Value logits = LogitsForLabels(g.input(0), g.input(1));
          Grads grads = {BackToInput(g, 0, GradientOfLogits(g, logits))};
          if (!g.needs(1)) return grads;
          const Value first = ExpandDims(g.dy(0), -1) * -Build("LogSoftmax", {logits});
          grads.emplace_back(BackToInput(g, 1, g.grad(1) ? first - g.dy(1) : first));
          return grads;
        });

template <class T, class Label>
Kernel SparseCrossEntropy(int64_t rows, int64_t classes) {
  const cpu::SoftmaxKernel softmax = cpu::FindSoftmaxKernel(kDTypeOf<T>);
  const auto maximum = cpu::FindRowKernels(cpu::Reduction::kMax, kDTypeOf<T>).reduce;
  return [=](RunContext& run) -> absl::Status {
    const auto* labels = run.input<Label>(1);
    const Label* bad = std::find_if(labels, labels + rows, [&](Label label) { return label < 0 || label >= classes; });
    HR_REQUIRE(bad == labels + rows, "labels[", bad - labels, "] is ", *bad, ", which is not in [0, ", classes, ")");
    run.ParallelFor(rows, 200 + 3 * classes, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        const T* logits = run.input<T>(0) + row * classes;
        T* backprop = run.output<T>(1) + row * classes;
        softmax(logits, 1, classes, backprop, /*logarithm=*/false);
        // The label's probability may have underflowed. That of the largest logit cannot.
        T top_logit, top_probability;
        maximum(logits, 1, classes, &top_logit, 1);
        maximum(backprop, 1, classes, &top_probability, 1);
        run.output<T>(0)[row] = top_logit - logits[labels[row]] - std::log(top_probability);
        backprop[labels[row]] -= 1;
      }
    });
    return absl::OkStatus();
  };
}

absl::StatusOr<Kernel> CrossEntropyOnGpu(PrepareContext& c) {
  gpu::Launches launches(c);
  const gpu::CrossEntropy job = {c.output_type(), SizeOf(c.input_type(1)), launches.Site(FaultKind::kLabel),
                                 c.input(0)[0], c.input(0)[1]};
  return launches.Add(job, {gpu::In(0), gpu::In(1), gpu::Out(0), gpu::Out(1), gpu::kFault}).Finish();
}

const RegisteredOp kSparseSoftmaxCrossEntropy =
    Op("SparseSoftmaxCrossEntropyWithLogits", "features: T, labels: Tlabels -> loss: T, backprop: T")
        .Type("T", kFloats)
        .Type("Tlabels", kIndexTypes, kInt64)
        .ShapesRule([](ShapeContext& c) -> absl::Status {
          HR_ASSIGN_OR_RETURN(Shape logits, c.WithRank(0, 2));
          HR_REQUIRE(c.input(1).CouldBe({logits.dim(0)}), "labels of shape ", c.input(1),
                     " do not fit logits of shape ", logits, ": there must be one for each row");
          logits.Set(0, logits.dim(0).Or(c.input(1).dim(0)));
          c.set_output(0, {logits.dim(0)});
          c.set_output(1, logits);
          return absl::OkStatus();
        })
        .HalvesInFloat()
        .With(CostsPerElement(6))
        .With(RunsOnGpu)
        .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
          if (QueueOf(c) != nullptr) return CrossEntropyOnGpu(c);
          return Dispatch<FloatTypes>(c.output_type(), [&]<class T>() {
            const auto make =
                c.input_type(1) == kInt32 ? SparseCrossEntropy<T, int32_t> : SparseCrossEntropy<T, int64_t>;
            return make(c.input(0)[0], c.input(0)[1]);
          });
        })
        .Gradient([](const GradContext& g) { return Grads{GradientOfLogits(g, g.input(0))}; });

const RegisteredOp kL2Loss = Op("L2Loss", "t: T -> output: T")
                                 .Type("T", kFloats)
                                 .ShapeRule([](ShapeContext&) { return Shape(); })
                                 .HalvesInFloat()
                                 .Lower([](Rewrite& r) { return Values{Sum(Square(r.input(0))) * 0.5}; })
                                 .Gradient([](const GradContext& g) { return Grads{g.input(0) * g.dy()}; });

}  // namespace
}  // namespace hr::ops
