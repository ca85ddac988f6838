// Sums and means of chosen rows, by sorted segment: how the embeddings of an example's features are combined.
#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "core/dispatch.h"
#include "ops/shape_math.h"
#include "ops/sparse.h"

namespace hr::ops {
namespace {

enum class Combiner : uint8_t { kSum, kMean, kSqrtN };

// Input 3, if there is one, is the number of rows of the output.
absl::StatusOr<Shape> RowsShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
  for (const int input : {1, 2}) HR_RETURN_IF_ERROR(c.RequireRank(input, 1));
  HR_REQUIRE(c.input(1).CouldBe(c.input(2)), "'indices' has shape ", c.input(1), ", but 'segment_ids' has shape ",
             c.input(2));
  std::optional<int64_t> rows;
  if (c.num_inputs() > 3) {
    HR_RETURN_IF_ERROR(c.RequireRank(3, 0));
    HR_ASSIGN_OR_RETURN(rows, ScalarInput(c, 3));
    HR_REQUIRE(rows.value_or(0) >= 0, "'", InputArg(c.node(), 3).name, "' is negative: ", rows.value_or(0));
  }
  return Shape(c.input(0)).Set(0, rows.value_or(-1));
}

template <class T>
void Combine(const void* data, Index rows, int64_t width, Combiner combiner, void* result) {
  T* __restrict total = static_cast<T*>(result);
  std::fill_n(total, width, T(0));
  for (const int64_t row : rows) {
    const T* __restrict x = static_cast<const T*>(data) + row * width;
    for (int64_t i = 0; i < width; ++i) total[i] += x[i];
  }
  if constexpr (std::is_floating_point_v<T>) {
    if (combiner == Combiner::kSum || rows.size() < 2) return;
    const T count = static_cast<T>(rows.size()), divisor = combiner == Combiner::kMean ? count : std::sqrt(count);
    for (int64_t i = 0; i < width; ++i) total[i] /= divisor;
  }
}

Kernel CombiningKernel(const NodeContext& c, Combiner combiner) {
  const auto combine = Dispatch<RealTypes>(c.output_type(), []<class T>() { return &Combine<T>; });
  return [combine, combiner, dtype = c.output_type(), data = c.input(0), count = c.input(1)[0],
          given = c.output().dim(0), index_type = c.input_type(1), id_type = c.input_type(2)](RunContext& run) {
    const Ints rows = ReadInts(run, 1, index_type, count), ids = ReadInts(run, 2, id_type, count);
    for (int64_t i = 0; i < count; ++i) {
      HR_REQUIRE(rows[i] >= 0 && rows[i] < data[0], "indices[", i, "] = ", rows[i], " is not in [0, ", data[0], ")");
      HR_REQUIRE(ids[i] >= (i > 0 ? ids[i - 1] : 0), "segment ids must be sorted and not negative, but id ", i, " is ",
                 ids[i]);
    }
    const int64_t segments = given.Or(count > 0 ? Dim(ids.back()) + 1 : 0).size();
    if (!given.known()) HR_RETURN_IF_ERROR(run.AllocateOutput(0, dtype, Shape(data).Set(0, segments)));
    HR_REQUIRE(count == 0 || ids.back() < segments, "segment id ", ids.back(), " is not in [0, ", segments, ")");
    const int64_t width = data.Sub(1).num_elements(), bytes = width * SizeOf(dtype);
    if (segments == 0 || width == 0) return absl::OkStatus();
    run.ParallelFor(segments, (1 + count / segments) * (8 + bytes / 8), [&](int64_t begin, int64_t end, int) {
      int64_t next = std::ranges::lower_bound(ids, begin) - ids.begin();
      for (int64_t segment = begin; segment < end; ++segment) {
        const int64_t first = next;
        while (next < count && ids[next] == segment) ++next;
        combine(run.input(0), Index(rows).subspan(first, next - first), width, combiner,
                run.output<char>() + segment * bytes);
      }
    });
    return absl::OkStatus();
  };
}

// For each chosen row, its share in the gradient of its segment.
Value Shares(Value dy, Value ids, Combiner combiner) {
  const Value rows = Gather(dy, ids);
  if (combiner == Combiner::kSum) return rows;
  const Value counts = Cast(Gather(BackToRows(OnesLike(ids), ids, dy), ids), dy.dtype());
  const Value column = Concat({ShapeOf(ids), OnesLike(From(ShapeOf(dy), 1))}, 0);
  return rows / Reshape(combiner == Combiner::kMean ? counts : Sqrt(counts), column);
}

Op Segmented(std::string_view name, std::string_view first, std::string_view rest) {
  return Op(name, absl::StrCat(first, ": T, indices: Tidx, segment_ids: Tsegmentids", rest))
      .Type("T", kFloats)
      .Type("Tidx", kIndexTypes, kInt32)
      .Type("Tsegmentids", kIndexTypes, kInt32);
}

Op Forward(std::string_view name, Combiner combiner, std::string_view more_inputs = "") {
  return Segmented(name, "data", absl::StrCat(more_inputs, " -> output: T"))
      .Type("T", combiner == Combiner::kSum ? kReals : kFloats)
      .Optional("sparse_gradient", false)
      .ShapeRule(RowsShape)
      .HalvesInFloat()
      .Cpu([combiner](PrepareContext& c) { return CombiningKernel(c, combiner); })
      .Gradient([combiner](const GradContext& g) {
        const Grad rows(Shares(g.dy(), g.input(2), combiner), g.input(1), ShapeOf(g.input(0)));
        return Grads{g.attr<bool>("sparse_gradient") ? rows : rows.Dense()};
      });
}

Op Counted(std::string_view name, Combiner combiner) {
  return Forward(name, combiner, ", num_segments: Tnumsegments")
      .Type("Tnumsegments", kIndexTypes, kInt32)
      .DecidedBy({"num_segments"});
}

// The indices of a gradient op. The gather refuses those that are out of range, which a segment sum would drop.
Value CheckedRows(Rewrite& r) { return Gather(Cast(Iota(r.input(3)), r.input(1).dtype()), AsVector(r.input(1))); }

Op Backward(std::string_view name, Combiner combiner) {
  return Segmented(name, "grad", ", output_dim0: int32 -> output: T")
      .DecidedBy({"output_dim0"})
      .ShapeRule(RowsShape)
      .HalvesInFloat()
      .Lower([combiner](Rewrite& r) {
        return Values{Build("UnsortedSegmentSum",
                            {Shares(r.input(0), AsVector(r.input(2)), combiner), CheckedRows(r), r.input(3)})};
      });
}

// Gives only the rows that were chosen, in order.
Op SparseBackward(std::string_view name, Combiner combiner) {
  return Segmented(name, "grad", ", dense_output_dim0: int32 -> output: T, sorted_unique_indices: Tidx")
      .DecidedBy({"dense_output_dim0"})
      .ShapesRule([](ShapeContext& c) -> absl::Status {
        HR_ASSIGN_OR_RETURN(Shape shape, RowsShape(c));
        c.set_output(0, shape.Set(0, Dim()));
        c.set_output(1, Shape::OfRank(1));
        return absl::OkStatus();
      })
      .HalvesInFloat()
      .Lower([combiner](Rewrite& r) {
        const Values distinct = BuildAll("Unique", {CheckedRows(r)});
        const Values sorted = BuildAll("TopKV2", {-distinct[0], At(ShapeOf(distinct[0]), 0)});
        const Value sums = BackToRows(Shares(r.input(0), AsVector(r.input(2)), combiner), distinct[1], distinct[0]);
        return Values{Gather(sums, sorted[1]), -sorted[0]};
      });
}

const RegisteredOp kOps[] = {
    Forward("SparseSegmentSum", Combiner::kSum),
    Forward("SparseSegmentMean", Combiner::kMean),
    Forward("SparseSegmentSqrtN", Combiner::kSqrtN),
    Counted("SparseSegmentSumWithNumSegments", Combiner::kSum),
    Counted("SparseSegmentMeanWithNumSegments", Combiner::kMean),
    Counted("SparseSegmentSqrtNWithNumSegments", Combiner::kSqrtN),
    Backward("SparseSegmentSumGrad", Combiner::kSum),
    Backward("SparseSegmentMeanGrad", Combiner::kMean),
    Backward("SparseSegmentSqrtNGrad", Combiner::kSqrtN),
    SparseBackward("SparseSegmentSumGradV2", Combiner::kSum),
    SparseBackward("SparseSegmentMeanGradV2", Combiner::kMean),
    SparseBackward("SparseSegmentSqrtNGradV2", Combiner::kSqrtN),
};

}  // namespace
}  // namespace hr::ops
