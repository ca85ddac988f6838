#include "ops/cpu/resample.h"

#include <algorithm>
#include <utility>

#include "core/dispatch.h"

namespace hr::cpu {
namespace {

// The weighted sum of some of the pieces of `length` elements in `from`.
template <class T>
void Blend(const Taps::value_type& taps, const T* __restrict from, int64_t length, T* __restrict to) {
  std::fill_n(to, length, T());
  for (const auto [place, weight] : taps) {
    for (int64_t i = 0; i < length; ++i) to[i] += from[place * length + i] * weight;
  }
}

}  // namespace

Taps Transposed(const Taps& taps, int64_t length) {
  Taps result(length);
  for (int64_t to = 0; to < std::ssize(taps); ++to) {
    for (const auto [from, weight] : taps[to]) result[from].push_back({to, weight});
  }
  return result;
}

Kernel Resample(PrepareContext& c, Taps rows, Taps columns) {
  const int64_t channels = c.output()[3], width = c.input(0)[2] * channels, image = c.input(0)[1] * width;
  const int64_t count = c.output()[0] * c.output()[1], length = c.output()[2] * channels;
  const int64_t cost = width * (2 + c.input(0)[1] / c.output()[1]) + 4 * length;
  const int64_t scratch = c.Reserve(Dim(c.threads()) * width * SizeOf(c.output_type()));
  return Dispatch<FloatTypes>(c.output_type(), [&]<class T>() -> Kernel {
    return [=, rows = std::move(rows), columns = std::move(columns)](RunContext& run) {
      run.ParallelFor(count, cost, [&](int64_t begin, int64_t end, int worker) {
        T* line = run.scratch<T>(scratch) + worker * width;
        for (int64_t row = begin; row < end; ++row) {
          Blend(rows[row % rows.size()], run.input<T>(0) + row / std::ssize(rows) * image, width, line);
          T* out = run.output<T>() + row * length;
          for (const auto& taps : columns) Blend(taps, line, channels, std::exchange(out, out + channels));
        }
      });
      return absl::OkStatus();
    };
  });
}

}  // namespace hr::cpu
