#include <cstring>
#include <limits>

#include "core/memory.h"
#include "ops/cpu/pool.h"
#include "ops/cpu/rows.h"
#include "ops/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/pool_gradient.cc"
#include "hwy/foreach_target.h"

#include "ops/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hr::cpu::HWY_NAMESPACE {
namespace {

template <class T, PoolGradient kind>
struct Routes {
  using M = Math<T>;
  using D = M::D;
  using V = M::V;
  static constexpr int64_t kLanes = M::kLanes;

  template <bool kFull>
  static HWY_INLINE V Load(const T* from, int64_t lanes) {
    return kFull ? hn::LoadU(D(), from) : hn::LoadN(D(), from, lanes);
  }
  template <bool kFull>
  static HWY_INLINE void Store(V value, T* to, int64_t lanes) {
    kFull ? hn::StoreU(value, D(), to) : hn::StoreN(value, D(), to, lanes);
  }

  // One vector of channels of one window. `window` and `taps` are offsets in the small and the large tensors.
  template <bool kFull>
  static HWY_INLINE void Route(const T* x, const T* from, T* to, int64_t window, absl::Span<const int64_t> taps,
                               int64_t lanes) {
    V gradient = kind == PoolGradient::kAtMax ? hn::Zero(D()) : Load<kFull>(from + window, lanes);
    if constexpr (kind == PoolGradient::kAverage) {
      gradient = hn::Div(gradient, M::Of(taps.size()));
      for (const int64_t tap : taps) Store<kFull>(hn::Add(Load<kFull>(to + tap, lanes), gradient), to + tap, lanes);
      return;
    }
    V top = M::Of(-std::numeric_limits<double>::infinity());
    for (const int64_t tap : taps) {
      const V value = Load<kFull>(x + tap, lanes);
      top = hn::IfThenElse(hn::Gt(value, top), value, top);
    }
    for (const int64_t tap : taps) {
      const auto hit = hn::Eq(Load<kFull>(x + tap, lanes), top);
      top = hn::IfThenElse(hit, hn::NaN(D()), top);  // which no later element equals
      if constexpr (kind == PoolGradient::kMax) {
        Store<kFull>(hn::Add(Load<kFull>(to + tap, lanes), hn::IfThenElseZero(hit, gradient)), to + tap, lanes);
      } else {
        gradient = hn::IfThenElse(hit, Load<kFull>(from + tap, lanes), gradient);
      }
    }
    if constexpr (kind == PoolGradient::kAtMax) Store<kFull>(gradient, to + window, lanes);
  }

  // The channels from `begin` up to `end` of one image. `taps` is room for a window's offsets.
  static void RouteImage(const RunContext& run, const Sliding& sliding, int64_t image, int64_t begin, int64_t end,
                         int64_t* taps) {
    const T* from = run.input<T>(kind == PoolGradient::kAverage ? 1 : 2);
    const T* x = kind == PoolGradient::kAverage ? from : run.input<T>(0);
    T* to = run.output<T>();
    const int64_t channels = sliding.channels, pixels = sliding.Total(&Slide::input);
    if (kind != PoolGradient::kAtMax) {
      const int64_t runs = end - begin == channels ? 1 : pixels;
      for (int64_t i = 0; i < runs; ++i) {
        std::memset(to + (image * pixels + i) * channels + begin, 0, pixels / runs * (end - begin) * sizeof(T));
      }
    }
    const int64_t rows = sliding.axes[0].output * sliding.axes[1].output, width = sliding.axes[2].output;
    for (int64_t row = image * rows; row < (image + 1) * rows; ++row) {
      const PoolRow windows(sliding, row);
      for (int64_t position = 0; position < width; ++position) {
        size_t count = 0;
        windows.ForEachPixel(position, [&](int64_t pixel) { taps[count++] = pixel * channels; });
        const int64_t window = (row * width + position) * channels;
        int64_t i = begin;
        for (; i + kLanes <= end; i += kLanes) Route<true>(x + i, from + i, to + i, window, {taps, count}, kLanes);
        if (i < end) Route<false>(x + i, from + i, to + i, window, {taps, count}, end - i);
      }
    }
  }
};

template <class T>
auto FindTyped(PoolGradient kind) {
  using enum PoolGradient;
  if (kind == kAverage) return Routes<T, kAverage>::RouteImage;
  return kind == kMax ? Routes<T, kMax>::RouteImage : Routes<T, kAtMax>::RouteImage;
}

auto FindRoutes(PoolGradient kind, DType dtype) {
  return dtype == kFloat ? FindTyped<float>(kind) : FindTyped<double>(kind);
}

}  // namespace
}  // namespace hr::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hr::cpu {

HWY_EXPORT(FindRoutes);

// Windows may overlap, so a task takes whole images. If those are too few, it takes some of their channels.
absl::StatusOr<Kernel> PreparePoolGradient(PrepareContext& c, const Sliding& sliding, PoolGradient kind) {
  constexpr int64_t kNarrowest = 32;
  const int64_t taps = PoolRow::MostPixels(sliding);
  const int64_t lists = c.Reserve(Dim(c.threads()) * (taps + kListGap) * sizeof(int64_t));
  const int64_t width = RoundUp(CeilDiv(sliding.channels, CeilDiv(c.threads(), sliding.batch)), kNarrowest);
  const int64_t strips = CeilDiv(sliding.channels, width);
  const Dim cost = Dim(sliding.Total(&Slide::output)) * (20 + taps * (2 + width / 2));
  return [=, route = HWY_DYNAMIC_DISPATCH(FindRoutes)(kind, c.output_type())](RunContext& run) {
    run.ParallelFor(sliding.batch * strips, cost.size(), [&](int64_t begin, int64_t end, int worker) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t channel = task % strips * width;
        route(run, sliding, task / strips, channel, std::min(channel + width, sliding.channels),
              run.scratch<int64_t>(lists) + worker * (taps + kListGap));
      }
    });
    return absl::OkStatus();
  };
}

}  // namespace hr::cpu
#endif
