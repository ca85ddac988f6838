// Ops that treat a vector as a set, or look values up in a sorted one.
#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "core/dispatch.h"
#include "ops/calculus.h"
#include "ops/common.h"
#include "ops/composite.h"
#include "ops/sparse.h"

namespace hr::ops {
namespace {

constexpr DTypeSet kComparable = kReals | DTypeSet{kBool, kString};

// The elements of a vector as keys, which are the same just if the elements are equal.
class Keys {
 public:
  Keys(const NodeContext& c, int input) : input_(input), dtype_(c.input_type(input)), size_(c.input(input)[0]) {}

  int64_t size() const { return size_; }

  // Nothing for a NaN, which equals nothing.
  std::optional<std::string_view> At(const RunContext& run, int64_t i) const {
    if (dtype_ == kString) return run.input<std::string>(input_)[i];
    if (dtype_ == kFloat || dtype_ == kDouble) {
      const double x = dtype_ == kFloat ? run.input<float>(input_)[i] : run.input<double>(input_)[i];
      if (std::isnan(x)) return std::nullopt;
      if (x == 0) return "";  // of either sign
    }
    return std::string_view(Element(run, i), SizeOf(dtype_));
  }

  // Makes output 0 of the elements at these places.
  absl::Status Pick(RunContext& run, const Ints& places) const {
    HR_RETURN_IF_ERROR(run.AllocateOutput(0, dtype_, {std::ssize(places)}));
    for (int64_t i = 0; i < std::ssize(places); ++i)
      CopyElements(dtype_, Element(run, places[i]), run.output<char>() + i * SizeOf(dtype_), 1);
    return absl::OkStatus();
  }

 private:
  const char* Element(const RunContext& run, int64_t i) const { return run.input<char>(input_) + i * SizeOf(dtype_); }

  int input_;
  DType dtype_;
  int64_t size_;
};

absl::StatusOr<Kernel> PrepareUnique(PrepareContext& c) {
  return [keys = Keys(c, 0), dtype = c.output_type(1), counted = c.num_outputs() == 3](RunContext& run) {
    absl::flat_hash_map<std::string_view, int64_t> seen;
    Ints firsts, counts, groups(keys.size());
    for (int64_t i = 0; i < keys.size(); ++i) {
      const std::optional<std::string_view> key = keys.At(run, i);
      groups[i] = key ? seen.try_emplace(*key, std::ssize(firsts)).first->second : std::ssize(firsts);
      if (groups[i] == std::ssize(firsts)) {
        firsts.push_back(i);
        counts.push_back(0);
      }
      ++counts[groups[i]];
    }
    FindConverter(kInt64, dtype)(groups.data(), run.output(1), groups.size());
    HR_RETURN_IF_ERROR(keys.Pick(run, firsts));
    return counted ? EmitInts(run, 2, dtype, counts) : absl::OkStatus();
  };
}

absl::StatusOr<Kernel> PrepareListDiff(PrepareContext& c) {
  return [keys = Keys(c, 0), others = Keys(c, 1), dtype = c.output_type(1)](RunContext& run) {
    absl::flat_hash_set<std::optional<std::string_view>> unwanted;
    for (int64_t i = 0; i < others.size(); ++i) unwanted.insert(others.At(run, i));
    unwanted.erase(std::nullopt);
    Ints places;
    for (int64_t i = 0; i < keys.size(); ++i) {
      if (!unwanted.contains(keys.At(run, i))) places.push_back(i);
    }
    HR_RETURN_IF_ERROR(keys.Pick(run, places));
    return EmitInts(run, 1, dtype, places);
  };
}

Op OnVectors(std::string_view name, std::string_view signature) {
  return Op(name, signature).Type("T", kComparable).Type("out_idx", kIndexTypes, kInt32).HalvesInFloat();
}

// Equal elements share the gradient.
Grads UniqueGradient(const GradContext& g) {
  const Value groups = g.output(1);
  const Value counts = Build("UnsortedSegmentSum", {OnesLike(g.input(0)), groups, CountOf(g.output())});
  return {Gather(g.dy() / counts, groups)};
}

Op Distinct(std::string_view name, std::string_view more_outputs) {
  return OnVectors(name, absl::StrCat("x: T -> y: T, idx: out_idx", more_outputs))
      .ShapesRule([](ShapeContext& c) -> absl::Status {
        HR_ASSIGN_OR_RETURN(const Shape x, c.WithRank(0, 1));
        for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, i == 1 ? x : Shape::OfRank(1));
        return absl::OkStatus();
      })
      .Cpu(PrepareUnique)
      .Gradient(UniqueGradient);
}

const RegisteredOp kUnique = Distinct("Unique", "");
const RegisteredOp kUniqueWithCounts = Distinct("UniqueWithCounts", ", count: out_idx");

const RegisteredOp kListDiff =
    OnVectors("ListDiff", "x: T, y: T -> out: T, idx: out_idx")
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          for (int i = 0; i < 2; ++i) HR_RETURN_IF_ERROR(c.RequireRank(i, 1));
          return Shape::OfRank(1);
        })
        .Cpu(PrepareListDiff)
        .Gradient([](const GradContext& g) {
          return Grads{Build("UnsortedSegmentSum", {g.dy(), g.output(1), CountOf(g.input(0))})};
        });

// A search by halves that ends even if the row is not sorted, or holds NaN.
template <class T>
int64_t PlaceIn(const T* row, int64_t length, T value, bool after_equals) {
  int64_t low = 0;
  for (int64_t high = length; low < high;) {
    const int64_t middle = low + (high - low) / 2;
    if (after_equals ? !(value < row[middle]) : row[middle] < value) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

template <class T>
Kernel BoundKernel(const NodeContext& c, bool upper) {
  return [upper, length = c.input(0)[1], width = c.output()[1], count = c.output().num_elements(),
          wide = c.output_type() == kInt64](RunContext& run) {
    run.ParallelFor(count, 100, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t place = PlaceIn(run.input<T>(0) + i / width * length, length, run.input<T>(1)[i], upper);
        if (wide) run.output<int64_t>()[i] = place;
        if (!wide) run.output<int32_t>()[i] = static_cast<int32_t>(place);
      }
    });
    return absl::OkStatus();
  };
}

Op Bound(std::string_view name, bool upper) {
  return Op(name, "sorted_inputs: T, values: T -> output: out_type")
      .Type("T", kReals)
      .Type("out_type", kIndexTypes, kInt32)
      .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_ASSIGN_OR_RETURN(const Shape sorted, c.WithRank(0, 2));
        HR_ASSIGN_OR_RETURN(Shape values, c.WithRank(1, 2));
        HR_REQUIRE(sorted.dim(0).CouldBe(values.dim(0)), "the numbers of rows differ: ", sorted, " and ", values);
        return values;
      })
      .HalvesInFloat()
      .Cpu([upper](PrepareContext& c) {
        return Dispatch<RealTypes>(c.input_type(0), [&]<class T>() { return BoundKernel<T>(c, upper); });
      });
}

const RegisteredOp kLowerBound = Bound("LowerBound", false);
const RegisteredOp kUpperBound = Bound("UpperBound", true);

const RegisteredOp kBucketize =
    Op("Bucketize", "input: T -> output: int32")
        .Type("T", kIndexTypes | DTypeSet{kFloat, kDouble})
        .Required<std::vector<float>>("boundaries")
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_REQUIRE(std::ranges::is_sorted(c.attr<std::vector<float>>("boundaries")),
                     "attr 'boundaries' is not sorted");
          return c.input(0);
        })
        .Lower([](Rewrite& r) {
          const auto& boundaries = r.attr<std::vector<float>>("boundaries");
          const DType dtype = r.input(0).dtype() == kDouble ? kDouble : kFloat;
          const Value sorted = Cast(Constant(Tensor::Of<float>({1, std::ssize(boundaries)}, boundaries)), dtype);
          const Value places = Build("UpperBound", {sorted, Reshape(Cast(r.input(0), dtype), {1, -1})});
          return Values{Reshape(places, ShapeOf(r.input(0)))};
        });

// Without weights, each occurrence counts as 1.
template <class T>
Kernel BincountKernel(const NodeContext& c) {
  return [count = c.input(0).num_elements(), bins = c.output()[0],
          weighted = c.input(2).num_elements() > 0](RunContext& run) {
    std::fill_n(run.output<T>(), bins, T(0));
    for (int64_t i = 0; i < count; ++i) {
      const int32_t bin = run.input<int32_t>(0)[i];
      HR_REQUIRE(bin >= 0, "'arr' must not be negative, but holds ", bin);
      if (bin < bins) run.output<T>()[bin] += weighted ? run.input<T>(2)[i] : T(1);
    }
    return absl::OkStatus();
  };
}

// What lies beyond the last bin gets the gradient of one more, which is 0. Weights that were left out get nothing.
Grads BincountGradient(const GradContext& g) {
  const Value weights = g.input(2);
  const Value bins = Build("Slice", {Reshape(g.input(0), {-1}), {0}, Reshape(Cast(CountOf(weights), kInt32), {1})});
  const Value padded = Concat({g.dy(), {0}}, 0);
  return {{}, {}, Reshape(Gather(padded, Minimum(bins, g.input(1))), ShapeOf(weights))};
}

const RegisteredOp kBincount = Op("Bincount", "arr: int32, size: int32, weights: T -> bins: T")
                                   .Type("T", kIndexTypes | DTypeSet{kFloat, kDouble})
                                   .DecidedBy({"size"})
                                   .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                     HR_RETURN_IF_ERROR(c.RequireRank(1, 0));
                                     HR_ASSIGN_OR_RETURN(const std::optional<int64_t> size, ScalarInput(c, 1));
                                     HR_REQUIRE(size.value_or(0) >= 0, "'size' is negative: ", size.value_or(0));
                                     HR_REQUIRE(c.input(2).num_elements() <= 0 || c.input(2).CouldBe(c.input(0)),
                                                "'weights' must be empty or have the shape of 'arr', ", c.input(0),
                                                ", but has shape ", c.input(2));
                                     return Shape({size.value_or(-1)});
                                   })
                                   .Cpu([](PrepareContext& c) {
                                     return Dispatch<Joined<FloatTypes, IndexTypes>>(
                                         c.output_type(), [&]<class T>() { return BincountKernel<T>(c); });
                                   })
                                   .Gradient(BincountGradient);

absl::StatusOr<Shape> HistogramShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(RequireShape(c, 1, {2}));
  HR_RETURN_IF_ERROR(RequireScalars(c, 2));
  HR_ASSIGN_OR_RETURN(const std::optional<int64_t> bins, ScalarInput(c, 2));
  HR_REQUIRE(bins.value_or(1) > 0, "'nbins' must be positive, but is ", bins.value_or(1));
  return Shape({bins.value_or(-1)});
}

// What lies beyond the range counts for the bin at that end.
Values Histogram(const Composition& c) {
  const Value low = At(c.input(1), 0), high = At(c.input(1), 1), bins = Cast(c.input(2), kDouble);
  const Value values = c.Requiring(Equal(c.input(0), c.input(0)), c.input(0), "'values' must not hold NaN");
  const Value span = c.Requiring(low < high, high - low, "'value_range' must rise");
  const Value places = Minimum(Cast(Maximum(values, low) - low, kDouble) / (Cast(span, kDouble) / bins), bins - 1);
  return {Build("Bincount", {Cast(places, kInt32), c.input(2), Ints()}, {{"T", c.output_type()}})};
}

const CompositeOp kHistogramFixedWidth(Op("HistogramFixedWidth",
                                          "values: T, value_range: T, nbins: int32 -> out: dtype")
                                           .Type("T", kReals)
                                           .Type("dtype", kIndexTypes, kInt32)
                                           .DecidedBy({"nbins"})
                                           .ShapeRule(HistogramShape),
                                       Histogram);

}  // namespace
}  // namespace hr::ops
