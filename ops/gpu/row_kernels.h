// Kernels that work along one axis of [outer, width, inner]. Each comment ends with the kernel's arguments.
#pragma once

#include "ops/gpu/anywhere.h"

namespace hr::gpu {

// Reduces each stretch of `chunk` elements along the axis, which gives [outer, chunks, inner]. (x, result)
struct Reduce {
  using Types = Among<float, double, int32_t, int64_t, uint8_t>;

  HR_ANYWHERE int64_t chunks() const { return width <= chunk ? 1 : (width + chunk - 1) / chunk; }
  HR_ANYWHERE int64_t count() const { return outer * chunks() * inner; }
  // Neighbouring threads read neighbouring elements: of one row if it is contiguous, and otherwise one of each item.
  int64_t length() const { return inner != 1 ? 1 : width < chunk ? width : chunk; }

  template <class T, class Team>
  HR_ANYWHERE void Run(const Args& args, int64_t item, Team team) const {
    const int64_t piece = item / inner, first = piece % chunks() * chunk;
    const int64_t end = first + chunk < width ? first + chunk : width;
    const T* x = args.at<T>(0) + piece / chunks() * width * inner + item % inner;
    T total = combiner.Identity<T>();
    for (int64_t i = first + team.lane(); i < end; i += team.lanes()) total = combiner(total, x[i * inner]);
    total = team.Join(total, combiner);
    if (team.lane() == 0) args.at<T>(1)[item] = divisor == 1 ? total : scalar::Div(total, static_cast<T>(divisor));
  }

  DType dtype;
  Combiner combiner;
  int64_t outer, width, inner, chunk, divisor;
};

// The place of the extreme: the first of equal elements wins, and a NaN never does. (x, places)
struct FindExtreme {
  using Types = Among<float, double, int32_t, int64_t, uint8_t>;

  template <class T>
  struct Candidate {
    T value;
    int64_t place;
  };
  struct Better {
    template <class T>
    HR_ANYWHERE Candidate<T> operator()(Candidate<T> a, Candidate<T> b) const {
      const bool beats = largest ? b.value > a.value : b.value < a.value;
      return beats || (b.value == a.value && b.place < a.place) ? b : a;
    }

    bool largest;
  };

  HR_ANYWHERE int64_t count() const { return outer * inner; }
  int64_t length() const { return inner == 1 ? width : 1; }

  template <class T, class Team>
  HR_ANYWHERE void Run(const Args& args, int64_t item, Team team) const {
    const T* x = args.at<T>(0) + item / inner * width * inner + item % inner;
    Candidate<T> best = {better.largest ? Lowest<T>() : Highest<T>(), 0};
    for (int64_t i = team.lane(); i < width; i += team.lanes()) best = better(best, Candidate<T>{x[i * inner], i});
    best = team.Join(best, better);
    if (team.lane() == 0) WriteIndex(args.pointers[1], index_bytes, item, best.place);
  }

  DType dtype;
  Better better;
  int index_bytes;
  int64_t outer, width, inner;
};

// Running sums or products. CUB does the long, contiguous ones. (x, result)
struct Scan {
  using Types = Numbers;

  HR_ANYWHERE int64_t count() const { return outer * inner; }

  template <class T>
  HR_ANYWHERE void Run(const Args& args, int64_t item) const {
    const int64_t start = item / inner * width * inner + item % inner;
    T total = combiner.Identity<T>();
    for (int64_t i = 0; i < width; ++i) {
      const int64_t at = start + (reverse ? width - 1 - i : i) * inner;
      const T before = total;
      total = combiner(total, args.at<T>(0)[at]);
      args.at<T>(1)[at] = exclusive ? before : total;
    }
  }

  DType dtype;
  Combiner combiner;
  bool exclusive, reverse;
  int64_t outer, width, inner;
};

// A long sum in float loses digits that a team, whose members each add a few terms, does not.
template <class T, class Team, class Term>
HR_ANYWHERE T SumOver(int64_t width, Team team, Term term) {
  constexpr int64_t kStretch = 64;
  T total = 0;
  for (int64_t i = team.lane(); i < width;) {
    T part = 0;
    for (int64_t n = 0; n < kStretch && i < width; ++n, i += team.lanes()) part += term(i);
    total += part;
  }
  return team.Join(total, Plus());
}

// The softmax of x[i] is exp(x[i] - top) / total.
template <class T>
struct Exponentials {
  template <class Team>
  HR_ANYWHERE Exponentials(const T* x, int64_t width, Team team) : top(Bottom<T>()) {
    for (int64_t i = team.lane(); i < width; i += team.lanes()) top = scalar::Max(top, x[i]);
    const T greatest = top = team.Join(top, Greatest());
    total = SumOver<T>(width, team, [=](int64_t i) { return scalar::Exp(x[i] - greatest); });
  }

  T top, total;
};

// (logits, result)
struct Softmax {
  using Types = Floats;

  HR_ANYWHERE int64_t count() const { return rows; }
  int64_t length() const { return width; }

  template <class T, class Team>
  HR_ANYWHERE void Run(const Args& args, int64_t row, Team team) const {
    const T* x = args.at<T>(0) + row * width;
    const Exponentials<T> sums(x, width, team);
    const T shift = scalar::Log(sums.total);
    for (int64_t i = team.lane(); i < width; i += team.lanes())
      args.at<T>(1)[row * width + i] = logarithm ? x[i] - sums.top - shift : scalar::Exp(x[i] - sums.top) / sums.total;
  }

  DType dtype;
  bool logarithm;
  int64_t rows, width;
};

// (logits, one label for each row, losses, their gradient, fault)
struct CrossEntropy {
  using Types = Floats;

  HR_ANYWHERE int64_t count() const { return rows; }
  int64_t length() const { return width; }

  template <class T, class Team>
  HR_ANYWHERE void Run(const Args& args, int64_t row, Team team) const {
    const T* x = args.at<T>(0) + row * width;
    const int64_t label = ReadIndex(args.pointers[1], index_bytes, row);
    if (label < 0 || label >= width) return Report(args.at<DeviceFault>(4), site, row, label, width);
    const T chosen = x[label];  // the gradient may go over the logits
    const Exponentials<T> sums(x, width, team);
    for (int64_t i = team.lane(); i < width; i += team.lanes())
      args.at<T>(3)[row * width + i] = scalar::Exp(x[i] - sums.top) / sums.total - T(i == label ? 1 : 0);
    if (team.lane() == 0) args.at<T>(2)[row] = sums.top - chosen + scalar::Log(sums.total);
  }

  DType dtype;
  int index_bytes;
  FaultSite site;
  int64_t rows, width;
};

// (x - mean) / sqrt(variance + epsilon) * scale + offset, for each row. cuDNN does it where it can.
// (x, scale, offset, result)
struct LayerNorm {
  using Types = Among<float>;

  HR_ANYWHERE int64_t count() const { return rows; }
  int64_t length() const { return width; }

  template <class T, class Team>
  HR_ANYWHERE void Run(const Args& args, int64_t row, Team team) const {
    const T* x = args.at<T>(0) + row * width;
    const T mean = SumOver<T>(width, team, [=](int64_t i) { return x[i]; }) / T(width);
    const T variance = SumOver<T>(width, team, [=](int64_t i) { return (x[i] - mean) * (x[i] - mean); }) / T(width);
    const T factor = 1 / scalar::Sqrt(variance + epsilon);
    for (int64_t i = team.lane(); i < width; i += team.lanes())
      args.at<T>(3)[row * width + i] = (x[i] - mean) * factor * args.at<T>(1)[i] + args.at<T>(2)[i];
  }

  DType dtype = kFloat;
  float epsilon;
  int64_t rows, width;
};

}  // namespace hr::gpu
