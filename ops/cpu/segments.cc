#include "ops/cpu/segments.h"

#include <algorithm>
#include <limits>

#include "core/dispatch.h"
#include "core/elements.h"

namespace hr::cpu {
namespace {

// What depends on the element type.
struct Accumulator {
  Tensor identity;
  void (*absorb)(const void* row, void* total, int64_t width) = nullptr;
  void (*divide)(void* total, int64_t width, int64_t count) = nullptr;
};

template <class T, auto kJoin>
void Absorb(const void* row, void* total, int64_t width) {
  const T* __restrict x = static_cast<const T*>(row);
  T* __restrict y = static_cast<T*>(total);
  for (int64_t i = 0; i < width; ++i) y[i] = kJoin(y[i], x[i]);
}

template <class T>
void Divide(void* total, int64_t width, int64_t count) {
  // A narrow integer could not hold the count.
  using Count = std::conditional_t<std::is_integral_v<T>, int64_t, T>;
  for (T& x : absl::Span<T>(static_cast<T*>(total), width)) x = static_cast<T>(x / static_cast<Count>(count));
}

template <class T>
Accumulator AccumulatorOf(Reduction reduction) {
  if constexpr (!kIsComplex<T>) {
    using Limits = std::numeric_limits<T>;
    if (reduction == Reduction::kMax)
      return {Tensor::Scalar(Limits::lowest()), Absorb<T, [](T a, T b) { return a < b || b != b ? b : a; }>};
    if (reduction == Reduction::kMin)
      return {Tensor::Scalar(Limits::max()), Absorb<T, [](T a, T b) { return b < a || b != b ? b : a; }>};
  }
  if (reduction == Reduction::kProduct) return {Tensor::Scalar(T(1)), Absorb<T, std::multiplies<T>{}>};
  return {Tensor::Scalar(T(0)), Absorb<T, std::plus<T>{}>, Divide<T>};
}

struct Segments {
  Segments(const NodeContext& c, Reduction reduction)
      : dtype(c.output_type()),
        row(c.input(0).Sub(c.input(1).rank())),
        count(c.input(1).num_elements()),
        width(row.num_elements()),
        bytes(width * SizeOf(dtype)),
        wide_ids(c.input_type(1) == kInt64),
        accumulator(Dispatch<NumberTypes>(dtype, [&]<class T>() { return AccumulatorOf<T>(reduction); })) {}

  int64_t id(const RunContext& run, int64_t i) const {
    return wide_ids ? run.input<int64_t>(1)[i] : run.input<int32_t>(1)[i];
  }
  const char* input(const RunContext& run, int64_t i) const { return run.input<char>(0) + i * bytes; }
  char* output(const RunContext& run, int64_t segment) const { return run.output<char>() + segment * bytes; }

  DType dtype;
  Shape row;
  int64_t count, width, bytes;
  bool wide_ids;
  Accumulator accumulator;
};

}  // namespace

Kernel UnsortedSegmentKernel(const NodeContext& c, Reduction reduction) {
  constexpr int64_t kNarrowest = 64;  // bytes: each task reads all the ids, which only wide rows are worth
  const Segments s(c, reduction);
  const int64_t segments = c.output()[0];
  const int64_t cost = s.bytes < kNarrowest ? 0 : (1 + s.count / segments) * s.bytes / 8;
  return [s, segments, cost, zeros = reduction == Reduction::kSum](RunContext& run) {
    for (int64_t i = 0; i < s.count; ++i) {
      HR_REQUIRE(s.id(run, i) < segments, "segment_ids[", i, "] = ", s.id(run, i), " is out of range [0, ", segments,
                 ")");
    }
    run.ParallelFor(segments, cost, [&](int64_t begin, int64_t end, int) {
      FillElements(s.dtype, zeros ? nullptr : s.accumulator.identity.raw(), s.output(run, begin),
                   (end - begin) * s.width);
      for (int64_t i = 0; i < s.count; ++i) {
        const int64_t id = s.id(run, i);
        if (id >= begin && id < end) s.accumulator.absorb(s.input(run, i), s.output(run, id), s.width);
      }
    });
    return absl::OkStatus();
  };
}

Kernel SortedSegmentKernel(const NodeContext& c, Reduction reduction, bool mean) {
  return [s = Segments(c, reduction), mean, ones = reduction == Reduction::kProduct](RunContext& run) {
    int64_t last = -1;
    for (int64_t i = 0; i < s.count; last = s.id(run, i++)) {
      HR_REQUIRE(s.id(run, i) >= std::max<int64_t>(last, 0), "segment ids must be sorted and not negative, but id ", i,
                 " is ", s.id(run, i));
    }
    const Shape shape = Shape({last < 0 ? 0 : Dim(last) + 1}).Append(s.row);
    HR_RETURN_IF_ERROR(run.AllocateOutput(0, s.dtype, shape));
    FillElements(s.dtype, ones ? s.accumulator.identity.raw() : nullptr, run.output(), shape.num_elements());
    for (int64_t begin = 0, end = 0; begin < s.count; begin = end) {
      const int64_t id = s.id(run, begin);
      char* total = s.output(run, id);
      CopyElements(s.dtype, s.input(run, begin), total, s.width);
      for (++end; end < s.count && s.id(run, end) == id; ++end) s.accumulator.absorb(s.input(run, end), total, s.width);
      if (mean) s.accumulator.divide(total, s.width, end - begin);
    }
    return absl::OkStatus();
  };
}

}  // namespace hr::cpu
