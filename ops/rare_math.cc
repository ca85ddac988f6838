// Arithmetic and indexing that only a few models use.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/dispatch.h"
#include "ops/composite.h"
#include "ops/elementwise.h"
#include "ops/shape_math.h"

namespace hr::ops {
namespace {

const RegisteredOp kApproximateEqual = Op("ApproximateEqual", "x: T, y: T -> z: bool")
                                           .Type("T", kFloats)
                                           .Optional("tolerance", 1e-5f)
                                           .ShapeRule([](ShapeContext& c) { return CommonShape(c, 0, 2); })
                                           .Pointwise([](const Node& node, absl::Span<const Expr> x) {
                                             return Abs(x[0] - x[1]) <= node.attr<float>("tolerance");
                                           });

const RegisteredOp kPopulationCount =
    Op("PopulationCount", "x: T -> y: uint8").Type("T", kIntegers).ShapeRule(SameAsInput).Cpu([](PrepareContext& c) {
      return Dispatch<IntegerTypes>(c.input_type(0), [&]<class T>() -> Kernel {
        return [count = c.output().num_elements()](RunContext& run) {
          const auto* x = run.input<std::make_unsigned_t<T>>(0);
          std::transform(x, x + count, run.output<uint8_t>(), [](auto bits) { return std::popcount(bits); });
          return absl::OkStatus();
        };
      });
    });

const RegisteredOp kNextAfter =
    Op("NextAfter", "x1: T, x2: T -> output: T")
        .Type("T", {kFloat, kDouble}, kFloat)
        .ShapeRule(BroadcastInputs)
        .Cpu([](PrepareContext& c) {
          return Dispatch<FloatTypes>(c.output_type(), [&]<class T>() {
            return BroadcastingKernel<2>(c, [](RunContext& run, const auto& at, int64_t i) {
              run.output<T>()[i] = std::nextafter(run.input<T>(0)[at.offset(0)], run.input<T>(1)[at.offset(1)]);
            });
          });
        })
        .Gradient([](const GradContext& g) { return Grads{BackToInput(g, 0, g.dy()), ZerosLike(g.input(1))}; });

const RegisteredOp kEuclideanNorm =
    Op("EuclideanNorm", "input: T, reduction_indices: Tidx -> output: T")
        .Type("T", kNumbers)
        .Type("Tidx", kIndexTypes, kInt32)
        .Optional("keep_dims", false)
        .ShapesRule([](ShapeContext& c) { return ApplyRuleOf("Sum", c); })
        .HalvesInFloat()
        .Lower([](Rewrite& r) {
          const DType dtype = r.input(0).dtype();
          const Value x = Cast(r.input(0), kIntegers.contains(dtype) ? kDouble : dtype);
          return Values{Cast(Sqrt(Sum(x * Conj(x), r.input(1), r.attr<bool>("keep_dims"))), dtype)};
        });

template <class T>
Kernel LogSumScanKernel(const NodeContext& c) {
  const AroundAxis shape(c.input(0), KnownAxis(c, 1, c.input(0).rank()));
  return [=, exclusive = c.attr<bool>("exclusive"), reverse = c.attr<bool>("reverse")](RunContext& run) {
    run.ParallelFor(shape.outer * shape.inner, 60 * shape.length, [&](int64_t begin, int64_t end, int) {
      for (int64_t line = begin; line < end; ++line) {
        const int64_t start = line / shape.inner * shape.length * shape.inner + line % shape.inner;
        T sum = -std::numeric_limits<T>::infinity();
        for (int64_t k = 0; k < shape.length; ++k) {
          const int64_t i = start + (reverse ? shape.length - 1 - k : k) * shape.inner;
          const T x = run.input<T>(0)[i], before = sum;
          sum = std::max(sum, x) + std::log1p(std::exp(sum == x ? 0 : -std::abs(sum - x)));
          run.output<T>()[i] = exclusive ? before : sum;
        }
      }
    });
    return absl::OkStatus();
  };
}

// Element j gets the sum of dy[i] * exp(x[j] - y[i]) over the results that it goes into. That is a scan of logarithms
// too, once dy is written as the difference of two positive numbers.
Grads LogSumScanGradient(const GradContext& g) {
  const DType dtype = g.output().dtype(), wide = kHalves.contains(dtype) ? kFloat : dtype;
  const Value x = Cast(g.input(0), wide), y = Cast(g.output(), wide), dy = Cast(g.dy(), wide);
  const Attrs attrs = {{"exclusive", g.attr<bool>("exclusive")}, {"reverse", !g.attr<bool>("reverse")}};
  const Value finite = Select(Build("IsInf", {y}), 0, y), offset = StopGradient(2 * Abs(dy) + 1e-30);
  const auto part = [&](Value positive) {
    return Exp(x + Build("CumulativeLogsumexp", {Log(positive) - finite, g.input(1)}, attrs));
  };
  return {Cast(part(dy + offset) - part(offset), dtype)};
}

const RegisteredOp kCumulativeLogsumexp =
    Op("CumulativeLogsumexp", "x: T, axis: Tidx -> out: T")
        .Type("T", kFloats)
        .Type("Tidx", kIndexTypes, kInt32)
        .Optional("exclusive", false)
        .Optional("reverse", false)
        .DecidedBy({"axis"})
        .ShapesRule([](ShapeContext& c) { return ApplyRuleOf("Cumsum", c); })
        .HalvesInFloat()
        .Cpu([](PrepareContext& c) {
          return Dispatch<FloatTypes>(c.output_type(), [&]<class T>() { return LogSumScanKernel<T>(c); });
        })
        .Gradient(LogSumScanGradient);

absl::StatusOr<Shape> NthElementShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
  HR_RETURN_IF_ERROR(c.RequireRank(1, 0));
  const int64_t n = c.ints(1).value_or(Ints{0})[0];
  HR_REQUIRE(n >= 0 && n < c.input(0).dim(-1).Or(INT32_MAX).size(), "the rows of shape ", c.input(0),
             " have no element ", n);
  return c.input(0).Sub(0, -1);
}

const CompositeOp kNthElement(Op("NthElement", "input: T, n: int32 -> values: T")
                                  .Type("T", kReals)
                                  .Optional("reverse", false)
                                  .DecidedBy({"n"})
                                  .ShapeRule(NthElementShape)
                                  .Gradient([](const GradContext& g) {
                                    // Equal elements share the gradient.
                                    const Value chosen =
                                        Cast(Equal(g.input(0), ExpandDims(g.output(), -1)), g.dy().dtype());
                                    return Grads{chosen * ExpandDims(g.dy() / Sum(chosen, -1), -1)};
                                  }),
                              [](const Composition& c) {
                                const Value x = c.input(0), n = c.input(1);
                                const Value k = c.attr<bool>("reverse") ? n + 1 : At(ShapeOf(x), -1) - n;
                                return Values{Gather(Build("TopKV2", {x, k}), k - 1, -1)};
                              });

absl::StatusOr<Shape> UnravelledShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(Shape dims, c.WithRank(1, 1));
  HR_REQUIRE(c.input(0).rank() <= 1, "'indices' must be a scalar or a vector, but has shape ", c.input(0));
  return dims.Append(c.input(0));
}

Values Unravelled(const Composition& c) {
  const Value indices = Cast(c.input(0), kInt64), given = Cast(c.input(1), kInt64);
  const Value dims = c.Requiring(Both(given > 0, Product(Cast(given, kDouble)) < 0x1p63), given,
                                 "'dims' must be positive, and their product must not overflow");
  const Value flat =
      c.Requiring(Both(indices >= 0, indices < Product(dims)), Flat(indices), "an index is out of range");
  const Value strides = Build("Cumprod", {dims, 0}, {{"exclusive", true}, {"reverse", true}});
  const Value places = Build("FloorMod", {flat / ExpandDims(strides, 1), ExpandDims(dims, 1)});
  return {Reshape(Cast(places, c.output_type()), Concat({ShapeOf(dims), ShapeOf(indices)}, 0))};
}

const CompositeOp kUnravelIndex(Op("UnravelIndex", "indices: Tidx, dims: Tidx -> output: Tidx")
                                    .Type("Tidx", kIndexTypes, kInt32)
                                    .ShapeRule(UnravelledShape),
                                Unravelled);

// The slice is taken of the elements' numbers, which then say where the value goes.
Values WithSliceReplaced(Rewrite& r) {
  const Value shape = ShapeOf(r.input(0));
  const Attrs masks =
      AttrsNamed(r.node(), {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"});
  const Value places = Build("StridedSlice", {Places(shape), r.input(1), r.input(2), r.input(3)}, masks);
  const Value updates = Flat(BroadcastTo(r.input(4), ShapeOf(places)));
  return {Reshape(Build("TensorScatterUpdate", {Flat(r.input(0)), Reshape(places, {-1, 1}), updates}), shape)};
}

const RegisteredOp kTensorStridedSliceUpdate =
    Op("TensorStridedSliceUpdate", "input: T, begin: Index, end: Index, strides: Index, value: T -> output: T")
        .Type("Index", kIndexTypes)
        .Optional("begin_mask", int64_t{0})
        .Optional("end_mask", int64_t{0})
        .Optional("ellipsis_mask", int64_t{0})
        .Optional("new_axis_mask", int64_t{0})
        .Optional("shrink_axis_mask", int64_t{0})
        .ShapeRule(SameAsInput)
        .Lower(WithSliceReplaced);

}  // namespace
}  // namespace hr::ops
