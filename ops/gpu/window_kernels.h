// Kernels that slide a window over images or volumes whose channels come last. As with the products, cuDNN does on a
// GPU what Run() defines. No size is 0. Each comment ends with the kernel's arguments.
#pragma once

#include "ops/gpu/product_kernels.h"

namespace hr::gpu {

struct Windows {
  struct Axis {
    HR_ANYWHERE int64_t At(int64_t position, int64_t tap) const { return position * stride + tap * dilation - padding; }
    // The reverse: the position whose tap is at `place`, or -1.
    HR_ANYWHERE int64_t From(int64_t place, int64_t tap) const {
      const int64_t start = place + padding - tap * dilation;
      return start < 0 || start % stride != 0 ? -1 : start / stride;
    }
    // Whether as much padding after the input as before it gives just these outputs, which cuDNN requires.
    bool IsSymmetric() const {
      const int64_t room = input + 2 * padding - (window - 1) * dilation - 1;
      return padding >= 0 && room >= 0 && room / stride + 1 == output;
    }
    bool operator==(const Axis&) const = default;

    int64_t input, output, window, stride, dilation, padding;
  };

  HR_ANYWHERE int64_t inputs() const { return batch * axes[0].input * axes[1].input * axes[2].input; }
  HR_ANYWHERE int64_t outputs() const { return batch * axes[0].output * axes[1].output * axes[2].output; }
  HR_ANYWHERE int64_t taps() const { return axes[0].window * axes[1].window * axes[2].window; }
  bool operator==(const Windows&) const = default;

  // Calls `fn(tap, other)` for each pixel of the input in the window of an output pixel or, if `kBackwards`, for each
  // pixel of the output whose window has this input pixel. Pixels are numbered through the whole batch.
  template <bool kBackwards, class Fn>
  HR_ANYWHERE void ForEach(int64_t pixel, Fn fn) const {
    int64_t own[3], sizes[3];
    for (int i = 2; i >= 0; --i) {
      const int64_t size = kBackwards ? axes[i].input : axes[i].output;
      sizes[i] = kBackwards ? axes[i].output : axes[i].input;
      own[i] = pixel % size;
      pixel /= size;
    }
    const auto other = [&](int i, int64_t tap) {
      const int64_t place = kBackwards ? axes[i].From(own[i], tap) : axes[i].At(own[i], tap);
      return place < sizes[i] ? place : -1;
    };
    for (int64_t i = 0; i < axes[0].window; ++i) {
      const int64_t z = other(0, i);
      for (int64_t j = 0; z >= 0 && j < axes[1].window; ++j) {
        const int64_t y = other(1, j);
        for (int64_t k = 0; y >= 0 && k < axes[2].window; ++k) {
          if (const int64_t x = other(2, k); x >= 0)
            fn((i * axes[1].window + j) * axes[2].window + k, ((pixel * sizes[0] + z) * sizes[1] + y) * sizes[2] + x);
        }
      }
    }
  }

  int64_t batch, channels;
  Axis axes[3];  // depth, height and width; an image has a depth of 1
};

// A cross-correlation or one of its gradients: `result` says which of the three tensors is computed from the other two.
// The filter is [filters, window..., channels / groups], and every axis IsSymmetric. (image, filter, output)
struct Convolution {
  using Types = Among<float, double, int32_t>;

  enum Result : uint8_t { kImage, kFilter, kOutput };

  HR_ANYWHERE int64_t count() const {
    if (result == kFilter) return filters * windows.taps() * (windows.channels / groups);
    return result == kImage ? windows.inputs() * windows.channels : windows.outputs() * filters;
  }
  bool operator==(const Convolution&) const = default;

  template <class T>
  HR_ANYWHERE void Run(const Args& args, int64_t item) const {
    const T *image = args.at<T>(0), *filter = args.at<T>(1), *output = args.at<T>(2);
    const int64_t channels = windows.channels, depth = channels / groups, per_group = filters / groups;
    const int64_t taps = windows.taps();
    Dot<T> dot = {precision};
    if (result == kOutput) {
      const int64_t own = item % filters, first = own / per_group * depth;
      windows.ForEach<false>(item / filters, [&](int64_t tap, int64_t pixel) {
        dot.Add(image + pixel * channels + first, 1, filter + (own * taps + tap) * depth, 1, depth);
      });
    } else if (result == kImage) {
      const int64_t own = item % channels % depth, first = item % channels / depth * per_group;
      windows.ForEach<true>(item / channels, [&](int64_t tap, int64_t pixel) {
        dot.Add(output + pixel * filters + first, 1, filter + (first * taps + tap) * depth + own, taps * depth,
                per_group);
      });
    } else {
      const int64_t own = item / depth / taps;
      SumOverPixels(image + own / per_group * depth + item % depth, output + own, item / depth % taps, dot);
    }
    args.at<T>(result)[item] = dot.total;
  }

  template <class T>
  HR_ANYWHERE void SumOverPixels(const T* image, const T* output, int64_t tap, Dot<T>& dot) const {
    const Windows::Axis &deep = windows.axes[0], &high = windows.axes[1], &wide = windows.axes[2];
    const int64_t across = tap % wide.window;
    int64_t begin = 0, end = wide.output;
    while (begin < end && wide.At(begin, across) < 0) ++begin;
    while (begin < end && wide.At(end - 1, across) >= wide.input) --end;
    for (int64_t row = 0; begin < end && row < windows.outputs() / wide.output; ++row) {
      const int64_t y = high.At(row % high.output, tap / wide.window % high.window);
      const int64_t z = deep.At(row / high.output % deep.output, tap / wide.window / high.window);
      if (y < 0 || y >= high.input || z < 0 || z >= deep.input) continue;
      const int64_t line = (row / high.output / deep.output * deep.input + z) * high.input + y;
      dot.Add(image + (line * wide.input + wide.At(begin, across)) * windows.channels, wide.stride * windows.channels,
              output + (row * wide.output + begin) * filters, filters, end - begin);
    }
  }

  DType dtype;
  Precision precision;
  Result result;  // which is also the number of its argument
  Windows windows;
  int64_t groups, filters;
};

// The padding takes no part. (image, result)
struct Pool {
  using Types = Numbers;

  // kMaxOfNumbers passes over NaNs, and never goes below the lowest finite number.
  enum Kind : uint8_t { kAverage, kMax, kMaxOfNumbers };

  HR_ANYWHERE int64_t count() const { return windows.outputs() * windows.channels; }

  template <class T>
  HR_ANYWHERE void Run(const Args& args, int64_t item) const {
    T total = kind == kAverage ? T(0) : kind == kMax ? Bottom<T>() : Lowest<T>(), pixels = 0;
    windows.ForEach<false>(item / windows.channels, [&](int64_t, int64_t pixel) {
      const T x = args.at<T>(0)[pixel * windows.channels + item % windows.channels];
      total = kind == kAverage ? total + x : kind == kMax || x == x ? scalar::Max(total, x) : total;
      pixels += 1;
    });
    args.at<T>(1)[item] = kind == kAverage ? scalar::Div(total, pixels) : total;
  }

  DType dtype;
  Kind kind;
  Windows windows;
};

// Of several equal maxima, the first in the window counts. (image or null, gradient, result)
struct PoolGradient {
  using Types = Floats;

  enum Kind : uint8_t {
    kAverage,  // shares out each window's gradient
    kMax,      // gives it to the window's maximum
    kAtMax,    // the reverse: each window takes the gradient at its maximum
  };

  HR_ANYWHERE int64_t count() const {
    return (kind == kAtMax ? windows.outputs() : windows.inputs()) * windows.channels;
  }

  template <class T>
  HR_ANYWHERE void Run(const Args& args, int64_t item) const {
    const int64_t channels = windows.channels, own = item / channels, channel = item % channels;
    const T* gradient = args.at<T>(1) + channel;
    T total = 0;
    if (kind == kAtMax) {
      if (const int64_t top = TopOf(args.at<T>(0) + channel, own); top >= 0) total = gradient[top * channels];
    } else {
      windows.ForEach<true>(own, [&](int64_t, int64_t window) {
        if (kind == kMax && TopOf(args.at<T>(0) + channel, window) != own) return;
        total += gradient[window * channels] / T(kind == kMax ? 1 : PixelsOf(window));
      });
    }
    args.at<T>(2)[item] = total;
  }

  // -1 if all are NaN.
  template <class T>
  HR_ANYWHERE int64_t TopOf(const T* image, int64_t window) const {
    int64_t place = -1;
    T top = Bottom<T>();
    windows.ForEach<false>(window, [&](int64_t, int64_t pixel) {
      const T x = image[pixel * windows.channels];
      if (x > top || (x == top && place < 0)) {
        top = x;
        place = pixel;
      }
    });
    return place;
  }

  HR_ANYWHERE int64_t PixelsOf(int64_t window) const {
    int64_t pixels = 0;
    windows.ForEach<false>(window, [&](int64_t, int64_t) { ++pixels; });
    return pixels;
  }

  DType dtype;
  Kind kind;
  Windows windows;
};

}  // namespace hr::gpu
