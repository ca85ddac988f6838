// Ops that make a tensor from a few parameters.
#include <cmath>

#include "core/dispatch.h"
#include "graph/any_type.h"
#include "graph/infer.h"
#include "ops/common.h"
#include "ops/copies.h"
#include "ops/gpu/primitives.h"
#include "ops/shape_math.h"

namespace hr::ops {
namespace {

const RegisteredOp kFill =
    Op("Fill", "dims: index_type, value: T -> output: T")
        .With(TakesQuantized)
        .Type("index_type", kIndexTypes, kInt32)
        .DecidedBy({"dims"})
        .With(IndependentAlong([](const NodeContext&, int) { return Ints{kSpellsShape, -1}; }))
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          if (!c.input(1).CouldBe({1})) HR_RETURN_IF_ERROR(c.RequireRank(1, 0));
          return c.SpelledShape(0);
        })
        .With(RunsOnGpu)
        .Cpu([](PrepareContext& c) { return Copies(c).Gather(1, 0, {c.output().num_elements()}, {{0}}).Finish(); })
        .Gradient([](const GradContext& g) { return Grads{{}, Reshape(Sum(g.dy()), ShapeOf(g.input(1)))}; });

Op FilledLike(std::string_view name, DTypeSet types, int64_t value) {
  return Op(name, "x: T -> y: T").Type("T", types).ShapeRule(SameAsInput).NoGradient().Lower([value](Rewrite& r) {
    const DType dtype = r.input(0).dtype();
    if (dtype == kVariant) return Values{r.Add("_ZerosLikeList", {r.input(0)})};
    const Tensor element = dtype == kString ? Tensor::Scalar(std::string()) : FromInts(dtype, {}, {value});
    return Values{r.Add("Fill", {r.Add("Shape", {r.input(0)}, {{"out_type", kInt64}}), r.Constant(element)})};
  });
}

const RegisteredOp kZerosLike = FilledLike("ZerosLike", kAllTypes | DTypeSet{kVariant}, 0);
const RegisteredOp kOnesLike = FilledLike("OnesLike", kNumbers | DTypeSet{kBool}, 1);

template <class T>
absl::StatusOr<Shape> RangeLength(T start, T limit, T delta) {
  HR_REQUIRE(delta != 0, "'delta' must not be 0");
  HR_REQUIRE(delta > 0 ? start <= limit : start >= limit, "steps of ", +delta, " do not lead from ", +start, " to ",
             +limit);
  long double steps = 0;  // holds any int64 exactly
  if constexpr (std::is_integral_v<T>) {
    steps = (static_cast<long double>(limit) - start) / delta;
  } else {
    steps = (limit - start) / delta;
  }
  HR_REQUIRE(steps < 0x1p62L, "there are too many steps from ", +start, " to ", +limit);
  return Shape({static_cast<int64_t>(std::ceil(steps))});
}

absl::StatusOr<Shape> RangeShape(ShapeContext& c) {
  for (int i = 0; i < 3; ++i) {
    if (!c.input(i).CouldBe({1})) HR_RETURN_IF_ERROR(c.RequireRank(i, 0));
  }
  if (kIndexTypes.contains(c.output_type()) && !c.value(1) && c.ints(0) == Ints{0} && c.ints(2) == Ints{1})
    return PartialInts::WithNames(c, 1, Shape::OfRank(1));
  if (!c.value(0) || !c.value(1) || !c.value(2) || kHalves.contains(c.output_type())) return Shape::OfRank(1);
  return Dispatch<RealTypes>(c.output_type(), [&]<class T>() {
    return RangeLength(*c.value(0)->data<T>(), *c.value(1)->data<T>(), *c.value(2)->data<T>());
  });
}

absl::StatusOr<Kernel> RangeOnGpu(PrepareContext& c) {
  gpu::Range range = {c.output_type(), c.output()[0]};
  CopyElements(range.dtype, c.value(0)->raw(), range.start_and_delta, 1);
  CopyElements(range.dtype, c.value(2)->raw(), range.start_and_delta + SizeOf(range.dtype), 1);
  return gpu::Launches(c).Add(range, {gpu::Out()}).Finish();
}

absl::StatusOr<Kernel> PrepareRange(PrepareContext& c) {
  if (QueueOf(c) != nullptr) return RangeOnGpu(c);
  return Dispatch<RealTypes>(c.output_type(), [&]<class T>() -> Kernel {
    return [count = c.output()[0]](RunContext& run) {
      run.ParallelFor(count, 2, [&](int64_t begin, int64_t end, int) {
        const T start = *run.input<T>(0), delta = *run.input<T>(2);
        for (int64_t i = begin; i < end; ++i) run.output<T>()[i] = start + static_cast<T>(i) * delta;
      });
      return absl::OkStatus();
    };
  });
}

const RegisteredOp kRange = Op("Range", "start: Tidx, limit: Tidx, delta: Tidx -> output: Tidx")
                                .Type("Tidx", kReals, kInt32)
                                .DecidedBy({"start", "limit", "delta"})
                                .ShapeRule(RangeShape)
                                .HalvesInFloat()
                                .With(RunsOnGpuFor(gpu::kNumberTypes))
                                .Cpu(PrepareRange)
                                .NoGradient();

absl::StatusOr<Shape> LinSpaceShape(ShapeContext& c) {
  for (int i = 0; i < 3; ++i) HR_RETURN_IF_ERROR(c.RequireRank(i, 0));
  HR_ASSIGN_OR_RETURN(const std::optional<int64_t> count, ScalarInput(c, 2));
  HR_REQUIRE(count.value_or(1) > 0, "'num' must be positive, but is ", count.value_or(1));
  return Shape({count.value_or(-1)});
}

absl::StatusOr<Kernel> PrepareLinSpace(PrepareContext& c) {
  return Dispatch<FloatTypes>(c.output_type(), [&]<class T>() -> Kernel {
    return [last = c.output()[0] - 1](RunContext& run) {
      const T start = *run.input<T>(0), stop = *run.input<T>(1);
      for (int64_t i = 0; i < last; ++i)
        run.output<T>()[i] = start + (stop - start) / static_cast<T>(last) * static_cast<T>(i);
      run.output<T>()[last] = last > 0 ? stop : start;
      return absl::OkStatus();
    };
  });
}

Grads LinSpaceGradient(const GradContext& g) {
  const Value share = Build("LinSpace", {0, 1, g.input(2)}, {{"T", g.output().dtype()}});
  return {Sum(g.dy() * (1 - share)), Sum(g.dy() * share)};
}

const RegisteredOp kLinSpace = Op("LinSpace", "start: T, stop: T, num: Tidx -> output: T")
                                   .Type("T", kFloats)
                                   .Type("Tidx", kIndexTypes, kInt32)
                                   .DecidedBy({"num"})
                                   .ShapeRule(LinSpaceShape)
                                   .HalvesInFloat()
                                   .Cpu(PrepareLinSpace)
                                   .Gradient(LinSpaceGradient);

absl::StatusOr<Shape> OneHotShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const std::optional<int64_t> depth, ScalarInput(c, 1));
  HR_REQUIRE(depth.value_or(0) >= 0, "'depth' is negative: ", depth.value_or(0));
  HR_RETURN_IF_ERROR(c.RequireRank(2, 0));
  HR_RETURN_IF_ERROR(c.RequireRank(3, 0));
  if (!c.input(0).has_rank()) return Shape::Unknown();
  HR_ASSIGN_OR_RETURN(const int axis, CheckAxis(c.attr<int64_t>("axis"), c.input(0).rank() + 1));
  return Shape(c.input(0)).Insert(axis, depth.value_or(-1));
}

// An index that is out of range gives a row that is all off.
absl::StatusOr<Kernel> PrepareOneHot(PrepareContext& c) {
  const AroundAxis shape(c.output(), CheckAxis(c.attr<int64_t>("axis"), c.output().rank()).value());
  if (QueueOf(c) != nullptr) {
    const gpu::OneHot job = {gpu::WordOf(SizeOf(c.output_type())), SizeOf(c.input_type(0)), shape.outer, shape.length,
                             shape.inner};
    return gpu::Launches(c).Add(job, {gpu::In(0), gpu::In(2), gpu::In(3), gpu::Out()}).Finish();
  }
  return Dispatch<IntegerTypes>(c.input_type(0), [&]<class Index>() -> Kernel {
    return [shape, dtype = c.output_type()](RunContext& run) {
      FillElements(dtype, run.input(3), run.output(), shape.outer * shape.length * shape.inner);
      for (int64_t i = 0; i < shape.outer * shape.inner; ++i) {
        const Index index = run.input<Index>(0)[i];
        if (std::cmp_less(index, 0) || std::cmp_greater_equal(index, shape.length)) continue;
        const int64_t place = (i / shape.inner * shape.length + index) * shape.inner + i % shape.inner;
        CopyElements(dtype, run.input(2), run.output<char>() + place * SizeOf(dtype), 1);
      }
      return absl::OkStatus();
    };
  });
}

Grads OneHotGradient(const GradContext& g) {
  const Value on = Build("OneHot", {g.input(0), g.input(1), 1, 0}, AttrsNamed(g.node(), {"T", "axis"}));
  return {{}, {}, FillGradient(g.dy(), on, g.input(2)), FillGradient(g.dy(), 1 - on, g.input(3))};
}

const RegisteredOp kOneHot =
    Op("OneHot", "indices: TI, depth: int32, on_value: T, off_value: T -> output: T")
        .Type("TI", kIntegers, kInt64)
        .Optional("axis", int64_t{-1})
        .DecidedBy({"depth"})
        .With(IndependentAlong([](const NodeContext& c, int axis) {
          const int hot = CheckAxis(c.attr<int64_t>("axis"), c.output().rank()).value();
          return axis == hot ? std::nullopt : std::optional(AlongFirstInput(c, axis - (axis > hot ? 1 : 0)));
        }))
        .ShapeRule(OneHotShape)
        .With(RunsOnGpuIf(
            [](const Node& node) { return (kIndexTypes | DTypeSet{kUint8}).contains(node.inputs()[0].dtype()); }))
        .Cpu(PrepareOneHot)
        .Gradient(OneHotGradient);

}  // namespace
}  // namespace hr::ops
