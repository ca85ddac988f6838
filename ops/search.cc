// Ops that find where elements are.
#include <cmath>
#include <limits>
#include <numeric>

#include "core/dispatch.h"
#include "ops/calculus.h"
#include "ops/common.h"
#include "ops/gpu/primitives.h"

namespace hr::ops {
namespace {

absl::StatusOr<Shape> ArgShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
  HR_ASSIGN_OR_RETURN(const std::optional<int> axis, AxisInput(c, 1, c.input(0).rank()));
  if (!axis) return Shape::OfRank(c.input(0).rank() - 1);
  HR_REQUIRE(c.input(0)[*axis] != 0, "axis ", *axis, " of shape ", c.input(0), " is empty");
  return Shape(c.input(0)).Erase(*axis);
}

// The first of equal elements wins, and a NaN never does.
template <class T, bool kLargest>
Kernel ArgKernel(const NodeContext& c) {
  const AroundAxis shape(c.input(0), KnownAxis(c, 1, c.input(0).rank()));
  return [shape, size = SizeOf(c.output_type())](RunContext& run) {
    run.ParallelFor(shape.outer * shape.inner, 10 + 2 * shape.length, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        const T* x =
            run.input<T>(0) +
            (shape.inner == 1 ? i * shape.length : i / shape.inner * shape.length * shape.inner + i % shape.inner);
        T best = kLargest ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max();
        int64_t place = 0;
        for (int64_t k = 0; k < shape.length; ++k, x += shape.inner) {
          const bool better = kLargest ? *x > best : *x < best;
          place = better ? k : place;
          best = better ? *x : best;
        }
        if (size == 8) run.output<int64_t>()[i] = place;
        if (size == 4) run.output<int32_t>()[i] = static_cast<int32_t>(place);
        if (size == 2) run.output<uint16_t>()[i] = static_cast<uint16_t>(place);
      }
    });
    return absl::OkStatus();
  };
}

absl::StatusOr<Kernel> ArgOnGpu(PrepareContext& c, DType dtype, bool largest) {
  const auto [outer, length, inner] = AroundAxis(c.input(0), KnownAxis(c, 1, c.input(0).rank()));
  const gpu::FindExtreme job = {dtype, {largest}, SizeOf(c.output_type()), outer, length, inner};
  return gpu::Launches(c).Add(job, {gpu::In(0), gpu::Out()}).Finish();
}

template <bool kLargest>
Op Arg(std::string_view name) {
  return Op(name, "input: T, dimension: Tidx -> output: output_type")
      .Type("T", kReals | DTypeSet{kBool})
      .Type("Tidx", kIndexTypes | DTypeSet{kInt16}, kInt32)
      .Type("output_type", kIndexTypes | DTypeSet{kInt16, kUint16}, kInt64)
      .DecidedBy({"dimension"})
      .With(IndependentAlong([](const NodeContext& c, int axis) {
        return Ints{axis + (axis >= KnownAxis(c, 1, c.input(0).rank()) ? 1 : 0), -1};
      }))
      .ShapeRule(ArgShape)
      .HalvesInFloat()
      .With(RunsOnGpuIf([](const Node& node) {
        return (gpu::kNumberTypes | DTypeSet{kBool, kUint8}).contains(node.inputs()[0].dtype());
      }))
      .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
        const DType dtype = c.input_type(0) == kBool ? kUint8 : c.input_type(0);
        if (QueueOf(c) != nullptr) return ArgOnGpu(c, dtype, kLargest);
        return Dispatch<RealTypes>(dtype, [&]<class T>() { return ArgKernel<T, kLargest>(c); });
      });
}

const RegisteredOp kArgMax = Arg<true>("ArgMax");
const RegisteredOp kArgMin = Arg<false>("ArgMin");

absl::StatusOr<Shape> TopKShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
  HR_ASSIGN_OR_RETURN(const std::optional<int64_t> k, ScalarInput(c, 1));
  const Dim length = c.input(0).dim(-1);
  HR_REQUIRE(!k || (*k >= 0 && (!length.known() || *k <= length.size())), "cannot take the top ", k.value_or(0), " of ",
             length, " elements");
  return Shape(c.input(0)).Set(-1, k.value_or(-1));
}

// Always sorted: NaN last, and equal elements in their order.
template <class T>
Kernel TopKKernel(PrepareContext& c) {
  const int64_t length = c.input(0)[-1], rows = c.input(0).num_elements() / length, k = c.output()[-1];
  const int64_t scratch = c.Reserve(Dim(c.threads()) * length * sizeof(int64_t));
  return [=, convert = FindConverter(kInt64, c.output_type(1)), size = SizeOf(c.output_type(1))](RunContext& run) {
    run.ParallelFor(rows, 8 * length + 100 * k, [&](int64_t begin, int64_t end, int worker) {
      int64_t* order = run.scratch<int64_t>(scratch) + worker * length;
      for (int64_t row = begin; row < end; ++row) {
        const T* x = run.input<T>(0) + row * length;
        std::iota(order, order + length, 0);
        std::partial_sort(order, order + k, order + length, [x](int64_t a, int64_t b) {
          if (x[a] < x[b] || x[b] < x[a]) return x[b] < x[a];
          const bool a_is_nan = x[a] != x[a], b_is_nan = x[b] != x[b];
          return a_is_nan != b_is_nan ? b_is_nan : a < b;
        });
        std::transform(order, order + k, run.output<T>(0) + row * k, [x](int64_t i) { return x[i]; });
        convert(order, run.output<char>(1) + row * k * size, k);
      }
    });
    return absl::OkStatus();
  };
}

Grads TopKGradient(const GradContext& g) {
  const Value shape = Cast(ShapeOf(g.input(0)), kInt64), rows = Between(shape, 0, -1);
  const Value starts = Build("Range", {0, Build("Prod", {rows, 0}), 1}) * At(shape, -1);
  const Value places = Cast(g.output(1), kInt64) + ExpandDims(Reshape(starts, rows), -1);
  return {Reshape(Build("UnsortedSegmentSum", {g.dy(), places, CountOf(g.input(0))}), shape)};
}

const RegisteredOp kTopKV2 =
    Op("TopKV2", "input: T, k: Tk -> values: T, indices: index_type")
        .Type("T", kReals)
        .Type("Tk", kIndexTypes | DTypeSet{kInt16}, kInt32)
        .Type("index_type", kIndexTypes | DTypeSet{kInt16}, kInt32)
        .Optional("sorted", true)
        .DecidedBy({"k"})
        .With(IndependentAlong(AllButLastAxis))
        .ShapeRule(TopKShape)
        .Gradient(TopKGradient)
        .HalvesInFloat()
        .With(RunsOnGpuFor(gpu::kNumberTypes))
        .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
          if (QueueOf(c) != nullptr) return gpu::PrepareTopK(c);
          return Dispatch<RealTypes>(c.input_type(0), [&]<class T>() { return TopKKernel<T>(c); });
        });

absl::StatusOr<Shape> InTopKShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape predictions, c.WithRank(0, 2));
  HR_ASSIGN_OR_RETURN(const Shape targets, c.WithRank(1, 1));
  if (c.num_inputs() == 3) HR_RETURN_IF_ERROR(c.RequireRank(2, 0));
  HR_REQUIRE(predictions.dim(0).CouldBe(targets.dim(0)), "there are ", targets.dim(0), " targets for ",
             predictions.dim(0), " rows of predictions");
  return Shape({predictions.dim(0).Or(targets.dim(0))});
}

// A tie counts for the target. A target that is out of range, or a row that is not all finite, gives false.
template <class Index>
Kernel InTopKKernel(const NodeContext& c) {
  return [rows = c.input(0)[0], classes = c.input(0)[1]](RunContext& run) {
    run.ParallelFor(rows, 10 + 2 * classes, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        const absl::Span<const float> scores(run.input<float>(0) + row * classes, classes);
        const Index target = run.input<Index>(1)[row];
        run.output<bool>()[row] =
            target >= 0 && target < classes &&
            std::ranges::all_of(
                scores, [](float x) { return std::isfinite(x); }) &&
            std::ranges::count_if(scores, [&](float x) { return x > scores[target]; }) < *run.input<Index>(2);
      }
    });
    return absl::OkStatus();
  };
}

const RegisteredOp kInTopKV2 =
    Op("InTopKV2", "predictions: float32, targets: T, k: T -> precision: bool")
        .Type("T", kIndexTypes, kInt32)
        .ShapeRule(InTopKShape)
        .Cpu([](PrepareContext& c) {
          return Dispatch<IndexTypes>(c.input_type(1), [&]<class T>() { return InTopKKernel<T>(c); });
        });

const RegisteredOp kInTopK =
    Op("InTopK", "predictions: float32, targets: T -> precision: bool")
        .Type("T", kIndexTypes, kInt32)
        .Required<int64_t>("k")
        .ShapeRule(InTopKShape)
        .Lower([](Rewrite& r) {
          return Values{Build("InTopKV2", {r.input(0), Cast(r.input(1), kInt64), r.attr<int64_t>("k")})};
        });

absl::StatusOr<Kernel> PrepareWhere(PrepareContext& c) {
  return [shape = c.input(0)](RunContext& run) {
    const bool* mask = run.input<bool>(0);
    const int64_t count = shape.num_elements();
    HR_RETURN_IF_ERROR(run.AllocateOutput(0, kInt64, {std::count(mask, mask + count, true), shape.rank()}));
    auto* out = run.output<int64_t>();
    for (int64_t i = 0; i < count; ++i) {
      if (!mask[i]) continue;
      for (int64_t axis = shape.rank() - 1, rest = i; axis >= 0; rest /= shape[axis--]) out[axis] = rest % shape[axis];
      out += shape.rank();
    }
    return absl::OkStatus();
  };
}

const RegisteredOp kWhere = Op("Where", "input: T -> index: int64")
                                .Type("T", kNumbers | DTypeSet{kBool}, kBool)
                                .ShapeRule([](ShapeContext& c) { return Shape({Dim(), c.input(0).rank()}); })
                                .LowerIf([](const Node& node) { return node.inputs()[0].dtype() != kBool; },
                                         [](Rewrite& r) {
                                           const Value zero = r.Constant(FromInts(r.input(0).dtype(), {}, {0}));
                                           return Values{r.Add("Where", {r.Add("NotEqual", {r.input(0), zero})})};
                                         })
                                .Cpu(PrepareWhere);

}  // namespace
}  // namespace hr::ops
