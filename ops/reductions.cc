// Reductions and scans.
#include "core/dispatch.h"
#include "ops/calculus.h"
#include "ops/common.h"
#include "ops/gpu/primitives.h"

namespace hr::ops {
namespace {

using cpu::Reduction;

absl::StatusOr<std::vector<bool>> ReducedAxes(const NodeContext& c) {
  std::vector<bool> reduced(c.input(0).rank());
  for (const int64_t item : KnownInts(c, 1)) {
    HR_ASSIGN_OR_RETURN(const int axis, CheckAxis(item, c.input(0).rank()));
    reduced[axis] = true;
  }
  return reduced;
}

absl::StatusOr<Shape> ReductionShape(ShapeContext& c) {
  HR_REQUIRE(c.input(1).rank() <= 1, "'reduction_indices' must be a scalar or a vector, but has shape ", c.input(1));
  const bool keep = c.attr<bool>("keep_dims");
  if (!c.value(1) || !c.input(0).has_rank()) return Shape::OfRank(keep ? c.input(0).rank() : -1);
  HR_ASSIGN_OR_RETURN(const std::vector<bool> reduced, ReducedAxes(c));
  Shape shape;
  for (int axis = 0; axis < reduced.size(); ++axis) {
    if (keep || !reduced[axis]) shape.Append(reduced[axis] ? 1 : c.input(0).dim(axis));
  }
  return shape;
}

std::optional<Ints> KeptAxis(const NodeContext& c, int axis) {
  const std::vector<bool> reduced = ReducedAxes(c).value();
  for (int source = 0; !c.attr<bool>("keep_dims") && source <= axis; ++source) axis += reduced[source] ? 1 : 0;
  return reduced[axis] ? std::nullopt : std::optional(AlongFirstInput(c, axis));
}

Op Reducing(std::string_view name, std::string_view type, Reduction reduction, bool mean = false) {
  return Op(name, absl::StrCat("input: ", type, ", reduction_indices: Tidx -> output: ", type))
      .Type("Tidx", kIndexTypes, kInt32)
      .Optional("keep_dims", false)
      .DecidedBy({"reduction_indices"})
      .With(Splits([](const NodeContext& c, int axis) {
        return ReducedAxes(c).value()[axis] ? std::nullopt : std::optional(Ints{axis, -1});
      }))
      .With(IndependentAlong(KeptAxis))
      .ShapeRule(ReductionShape)
      .HalvesInFloat()
      .With(CostsPerElement(1))
      .With(RunsOnGpuFor(gpu::kNumberTypes | DTypeSet{kBool}))
      .Cpu([=](PrepareContext& c) { return gpu::PrepareAnyReduction(c, reduction, ReducedAxes(c).value(), mean); });
}

// The sum behind a mean must not wrap.
bool IsNarrowInteger(const Node& node) {
  return kIntegers.contains(node.output().dtype()) && SizeOf(node.output().dtype()) < 8;
}

Values MeanInInt64(Rewrite& r) {
  const Value wide = r.Add("Cast", {r.input(0)}, {{"DstT", kInt64}});
  const Value mean = r.Add("Mean", {wide, r.input(1)}, {{"keep_dims", r.attr<bool>("keep_dims")}});
  return {r.Add("Cast", {mean}, {{"DstT", r.input(0).dtype()}})};
}

// For each axis of the input, whether it is reduced.
Value ReducedMask(const GradContext& g) {
  const Value rank = Build("Size", {ShapeOf(g.input(0))});
  const Value axes = Build("FloorMod", {Reshape(Cast(g.input(1), kInt32), {-1, 1}), rank});
  return Build("Any", {Equal(axes, Build("Range", {0, rank, 1})), 0});
}

// A tensor like the output, in a shape that broadcasts against the input.
Value Aligned(const GradContext& g, Value y) {
  if (g.attr<bool>("keep_dims") || y.shape().rank() == 0) return y;
  const int rank = g.input(0).shape().rank();
  const std::optional<Ints> axes = StaticInts(g.input(1));
  if (!axes || rank < 0) return Reshape(y, Select(ReducedMask(g), 1, ShapeOf(g.input(0))));
  for (int axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(*axes, axis) + std::ranges::count(*axes, axis - rank) > 0) y = ExpandDims(y, axis);
  }
  return y;
}

Value Spread(const GradContext& g, Value y) { return BroadcastTo(Aligned(g, y), ShapeOf(g.input(0))); }

// How many elements go into each result.
Value TermsOf(const GradContext& g) { return CountOf(g.input(0)) / Maximum(CountOf(g.output()), 1); }

Grads SumGradient(const GradContext& g) { return {Spread(g, g.dy())}; }

Grads MeanGradient(const GradContext& g) {
  const DType dtype = g.output().dtype(), wide = kHalves.contains(dtype) ? kFloat : dtype;
  return {Spread(g, Cast(Cast(g.dy(), wide) / Cast(Maximum(TermsOf(g), 1), wide), dtype))};
}

// Equal extremes share the gradient.
Grads ExtremeGradient(const GradContext& g) {
  const Value chosen = Cast(Equal(g.input(0), Aligned(g, g.output())), g.output().dtype());
  return {chosen * (Aligned(g, g.dy()) / Sum(chosen, g.input(1), /*keep_dims=*/true))};
}

Value Scanned(std::string op, Value x, const Operand& axis, bool exclusive, bool reverse) {
  return Build(std::move(op), {x, axis}, {{"exclusive", exclusive}, {"reverse", reverse}});
}

// Each factor gets the product of those before it and those after it, so that nothing is divided by zero.
Grads ProdGradient(const GradContext& g) {
  const Value kept = Cast(Not(ReducedMask(g)), kInt32), rank = Build("Size", {kept});
  const Value order = BuildAll("TopKV2", {kept, rank})[1];  // the reduced axes go last
  const Value turned = Transpose(g.input(0), order);
  const Value rows = Reshape(turned, Stack({CountOf(g.output()), TermsOf(g)}));
  const Value others = Scanned("Cumprod", rows, 1, true, false) * Scanned("Cumprod", rows, 1, true, true);
  const Value back = BuildAll("TopKV2", {-order, rank})[1];
  return {Aligned(g, g.dy()) * Conj(Transpose(Reshape(others, ShapeOf(turned)), back))};
}

const RegisteredOp kReductions[] = {
    Reducing("Sum", "T", Reduction::kSum).Type("T", kNumbers).Gradient(SumGradient),
    Reducing("Mean", "T", Reduction::kSum, /*mean=*/true)
        .Type("T", kNumbers)
        .LowerIf(IsNarrowInteger, MeanInInt64)
        .Gradient(MeanGradient),
    Reducing("Prod", "T", Reduction::kProduct).Type("T", kNumbers).Gradient(ProdGradient),
    Reducing("Max", "T", Reduction::kMax).Type("T", kReals).Gradient(ExtremeGradient),
    Reducing("Min", "T", Reduction::kMin).Type("T", kReals).Gradient(ExtremeGradient),
    Reducing("All", "bool", Reduction::kMin),
    Reducing("Any", "bool", Reduction::kMax),
};

template <class T, class Join>
Kernel ScanKernel(const NodeContext& c, T identity) {
  const AroundAxis shape(c.input(0), KnownAxis(c, 1, c.input(0).rank()));
  return [=, exclusive = c.attr<bool>("exclusive"), reverse = c.attr<bool>("reverse")](RunContext& run) {
    run.ParallelFor(shape.outer, shape.length * (4 + shape.inner), [&](int64_t begin, int64_t end, int) {
      const int64_t step = reverse ? -shape.inner : shape.inner;
      for (int64_t outer = begin; outer < end; ++outer) {
        const int64_t start = (outer * shape.length + (reverse ? shape.length - 1 : 0)) * shape.inner;
        const T* x = run.input<T>(0) + start;
        T* y = run.output<T>() + start;
        for (int64_t i = 0; i < shape.inner; ++i) y[i] = exclusive ? identity : x[i];
        for (int64_t k = 1; k < shape.length; ++k, x += step, y += step) {
          std::transform(y, y + shape.inner, exclusive ? x : x + step, y + step, Join());
        }
      }
    });
    return absl::OkStatus();
  };
}

absl::StatusOr<Kernel> ScanOnGpu(PrepareContext& c, gpu::Combine combine) {
  const auto [outer, length, inner] = AroundAxis(c.input(0), KnownAxis(c, 1, c.input(0).rank()));
  const gpu::Scan scan = {c.output_type(), {combine}, c.attr<bool>("exclusive"), c.attr<bool>("reverse"), outer,
                          length,          inner};
  return gpu::Launches(c).Add(scan, {gpu::In(0), gpu::Out()}).Finish();
}

template <template <class> class Join>
Op Scan(std::string_view name, int identity) {
  return Op(name, "x: T, axis: Tidx -> out: T")
      .Type("T", kNumbers)
      .Type("Tidx", kIndexTypes, kInt32)
      .Optional("exclusive", false)
      .Optional("reverse", false)
      .DecidedBy({"axis"})
      .With(IndependentAlong([](const NodeContext& c, int axis) {
        return axis != KnownAxis(c, 1, c.output().rank()) ? BroadcastAxes(c, axis) : std::nullopt;
      }))
      .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_RETURN_IF_ERROR(AxisInput(c, 1, c.input(0).rank()).status());
        return c.input(0);
      })
      .HalvesInFloat()
      .With(CostsPerElement(1))
      .With(RunsOnGpuFor(gpu::kNumberTypes))
      .Cpu([identity](PrepareContext& c) -> absl::StatusOr<Kernel> {
        if (QueueOf(c) != nullptr) return ScanOnGpu(c, identity == 0 ? gpu::Combine::kSum : gpu::Combine::kProduct);
        return Dispatch<NumberTypes>(c.output_type(),
                                     [&]<class T>() { return ScanKernel<T, Join<T>>(c, T(identity)); });
      });
}

// For each element, the sum of `terms` over the results that it goes into.
Value SumDownstream(const GradContext& g, Value terms) {
  return Scanned("Cumsum", terms, g.input(1), g.attr<bool>("exclusive"), !g.attr<bool>("reverse"));
}

// A factor is divided out of the products that hold it. For a zero, they are made again without it. That is done for
// the first few zeros of each line: a later one's gradient has all of those as factors, so it is 0, and so are its
// derivatives of a lower order than their number.
Grads CumprodGradient(const GradContext& g) {
  constexpr int kExactZeros = 3;
  const bool exclusive = g.attr<bool>("exclusive"), reverse = g.attr<bool>("reverse");
  const Value x = Conj(g.input(0)), axis = g.input(1), dy = g.dy(), zero = Equal(x, 0);
  const Value zeros_so_far = Scanned("Cumsum", Cast(zero, kInt32), axis, false, reverse);
  Value grad = SumDownstream(g, dy * Conj(g.output())) / Select(zero, 1, x);
  for (int nth = 1; nth <= kExactZeros; ++nth) {
    const Value here = Both(zero, Equal(zeros_so_far, nth));
    grad = Select(here, SumDownstream(g, dy * Scanned("Cumprod", Select(here, 1, x), axis, exclusive, reverse)), grad);
  }
  return {grad};
}

const RegisteredOp kCumsum =
    Scan<std::plus>("Cumsum", 0).Gradient([](const GradContext& g) { return Grads{SumDownstream(g, g.dy())}; });
const RegisteredOp kCumprod = Scan<std::multiplies>("Cumprod", 1).Gradient(CumprodGradient);

}  // namespace
}  // namespace hr::ops
