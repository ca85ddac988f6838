// Reductions and scans.
#include "core/dispatch.h"
#include "ops/common.h"
#include "ops/cpu/reduce.h"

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

Op Reducing(std::string_view name, std::string_view type, Reduction reduction, bool mean = false) {
  return Op(name, absl::StrCat("input: ", type, ", reduction_indices: Tidx -> output: ", type))
      .Type("Tidx", kIndexTypes, kInt32)
      .Optional("keep_dims", false)
      .DecidedBy({"reduction_indices"})
      .ShapeRule(ReductionShape)
      .HalvesInFloat()
      .Cpu([=](PrepareContext& c) { return cpu::PrepareReduction(c, reduction, ReducedAxes(c).value(), mean); });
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

const RegisteredOp kReductions[] = {
    Reducing("Sum", "T", Reduction::kSum).Type("T", kNumbers),
    Reducing("Mean", "T", Reduction::kSum, /*mean=*/true).Type("T", kNumbers).LowerIf(IsNarrowInteger, MeanInInt64),
    Reducing("Prod", "T", Reduction::kProduct).Type("T", kNumbers),
    Reducing("Max", "T", Reduction::kMax).Type("T", kReals),
    Reducing("Min", "T", Reduction::kMin).Type("T", kReals),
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

template <template <class> class Join>
Op Scan(std::string_view name, int identity) {
  return Op(name, "x: T, axis: Tidx -> out: T")
      .Type("T", kNumbers)
      .Type("Tidx", kIndexTypes, kInt32)
      .Optional("exclusive", false)
      .Optional("reverse", false)
      .DecidedBy({"axis"})
      .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_RETURN_IF_ERROR(AxisInput(c, 1, c.input(0).rank()).status());
        return c.input(0);
      })
      .HalvesInFloat()
      .Cpu([identity](PrepareContext& c) {
        return Dispatch<NumberTypes>(c.output_type(),
                                     [&]<class T>() { return ScanKernel<T, Join<T>>(c, T(identity)); });
      });
}

const RegisteredOp kCumsum = Scan<std::plus>("Cumsum", 0);
const RegisteredOp kCumprod = Scan<std::multiplies>("Cumprod", 1);

}  // namespace
}  // namespace hr::ops
