// Reductions of the rows that share an id.
#include "ops/cpu/segments.h"

#include "ops/calculus.h"
#include "ops/common.h"
#include "ops/gpu/primitives.h"

namespace hr::ops {
namespace {

using cpu::Reduction;

bool IsSorted(const GradContext& g) { return g.num_inputs() == 2; }

// Reduces a tensor like the data over the same segments.
Value PerSegment(const GradContext& g, std::string op, Value rows) {
  return Build(std::move(op), {rows, g.input(1), IsSorted(g) ? At(ShapeOf(g.output()), 0) : g.input(2)});
}
Value SumPerSegment(const GradContext& g, Value rows) { return PerSegment(g, "UnsortedSegmentSum", rows); }

// For each row of the data, its segment's row of a tensor like the output; zeros if the row is dropped.
Value PerRow(const GradContext& g, Value segments) {
  const Value ids = g.input(1);
  if (IsSorted(g)) return Gather(segments, ids);
  const Value ones = Build("OnesLike", {From(ShapeOf(g.output()), 1)});
  return Select(Reshape(ids >= 0, Concat({ShapeOf(ids), ones}, 0)), Gather(segments, Maximum(ids, 0)), 0);
}

Grads SumGradient(const GradContext& g) { return {PerRow(g, g.dy())}; }

Grads MeanGradient(const GradContext& g) {
  return {PerRow(g, g.dy()) / PerRow(g, SumPerSegment(g, OnesLike(g.input(0))))};
}

// Equal extremes share the gradient.
Grads ExtremeGradient(const GradContext& g) {
  const Value chosen = Cast(Equal(g.input(0), PerRow(g, g.output())), g.output().dtype());
  return {chosen * PerRow(g, g.dy() / Maximum(SumPerSegment(g, chosen), 1))};
}

// The product of the other factors is that of those which are not zero, times that of the zeros. If there is one such
// zero it is named, and not written as 0, so that the second derivative is right too.
Grads ProdGradient(const GradContext& g) {
  const Value x = Conj(g.input(0)), zero = Equal(x, 0), factor = Select(zero, 1, x);
  const auto sum_of_others = [&](Value rows) { return PerRow(g, SumPerSegment(g, rows)) - rows; };
  const Value zeros = sum_of_others(Cast(zero, kInt32));
  const Value of_zeros = Select(Equal(zeros, 0), 1, Select(Equal(zeros, 1), sum_of_others(Select(zero, x, 0)), 0));
  return {PerRow(g, g.dy() * PerSegment(g, "UnsortedSegmentProd", factor)) / factor * of_zeros};
}

absl::StatusOr<Shape> RowShape(const Shape& data, const Shape& ids) {
  if (!ids.has_rank()) return Shape::Unknown();
  HR_REQUIRE(!data.has_rank() || data.Sub(0, ids.rank()).CouldBe(ids), "the shape of 'data', ", data,
             ", does not start with that of 'segment_ids', ", ids);
  return data.Sub(ids.rank());
}

bool IsExtreme(Reduction reduction) { return reduction == Reduction::kMax || reduction == Reduction::kMin; }

Op Segmented(std::string_view name, std::string_view more_inputs, Reduction reduction) {
  return Op(name, absl::StrCat("data: T, segment_ids: Tindices", more_inputs, " -> output: T"))
      .Type("T", IsExtreme(reduction) ? kReals : kNumbers)
      .Type("Tindices", kIndexTypes | DTypeSet{kInt16})
      .LowerIf([](const Node& node) { return node.inputs()[1].dtype() == kInt16; },
               [](Rewrite& r) {
                 Values inputs = r.node().inputs();
                 inputs[1] = Cast(inputs[1], kInt32);
                 return Values{Build(r.node().op_name(), inputs)};
               });
}

// An empty segment holds the last finite number of its own type, where that of float would round to an infinity.
Values ExtremeOfHalves(Rewrite& r) {
  const DType dtype = r.input(0).dtype();
  const double largest = dtype == kHalf ? 0x1.ffcp15 : 0x1.fep127;
  const Value wide = Build(r.node().op_name(), {Cast(r.input(0), kFloat), r.input(1), r.input(2)});
  return {Cast(r.node().op_name().ends_with("Max") ? Maximum(wide, -largest) : Minimum(wide, largest), dtype)};
}

Op Unsorted(std::string_view name, Reduction reduction) {
  return Segmented(name, ", num_segments: Tnumsegments", reduction)
      .Type("Tnumsegments", kIndexTypes, kInt32)
      .DecidedBy({"num_segments"})
      .LowerIf([=](const Node& node) { return IsExtreme(reduction) && kHalves.contains(node.output().dtype()); },
               ExtremeOfHalves)
      .HalvesInFloat()
      .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_ASSIGN_OR_RETURN(const std::optional<int64_t> count, ScalarInput(c, 2));
        HR_REQUIRE(count.value_or(0) >= 0, "'num_segments' is negative: ", count.value_or(0));
        HR_ASSIGN_OR_RETURN(const Shape row, RowShape(c.input(0), c.input(1)));
        return Shape({count.value_or(-1)}).Append(row);
      })
      .With(RunsOnGpuFor(gpu::kNumberTypes))
      .Cpu([reduction](PrepareContext& c) -> absl::StatusOr<Kernel> {
        if (QueueOf(c) == nullptr) return cpu::UnsortedSegmentKernel(c, reduction);
        return gpu::PrepareScatter(
            c, {.combine = gpu::CombineOf(reduction), .indices = 1, .updates = 0, .fault = FaultKind::kSegment});
      });
}

Op Sorted(std::string_view name, Reduction reduction, bool mean = false) {
  return Segmented(name, "", reduction)
      .HalvesInFloat()
      .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_ASSIGN_OR_RETURN(const Shape ids, c.WithRank(1, 1));
        HR_ASSIGN_OR_RETURN(const Shape row, RowShape(c.input(0), ids));
        return Shape::OfRank(1).Append(row);
      })
      .Cpu([=](PrepareContext& c) { return cpu::SortedSegmentKernel(c, reduction, mean); });
}

const RegisteredOp kSegments[] = {
    Unsorted("UnsortedSegmentSum", Reduction::kSum).Gradient(SumGradient),
    Unsorted("UnsortedSegmentProd", Reduction::kProduct).Gradient(ProdGradient),
    Unsorted("UnsortedSegmentMax", Reduction::kMax).Gradient(ExtremeGradient),
    Unsorted("UnsortedSegmentMin", Reduction::kMin).Gradient(ExtremeGradient),
    Sorted("SegmentSum", Reduction::kSum).Gradient(SumGradient),
    Sorted("SegmentMean", Reduction::kSum, /*mean=*/true).Gradient(MeanGradient),
    Sorted("SegmentProd", Reduction::kProduct).Gradient(ProdGradient),
    Sorted("SegmentMax", Reduction::kMax).Gradient(ExtremeGradient),
    Sorted("SegmentMin", Reduction::kMin).Gradient(ExtremeGradient),
};

}  // namespace
}  // namespace hr::ops
