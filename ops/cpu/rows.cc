#include "ops/cpu/rows.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/dispatch.h"
#include "ops/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/rows.cc"
#include "hwy/foreach_target.h"

#include "ops/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hr::cpu::HWY_NAMESPACE {
namespace {

template <class T, Reduction kind>
struct Rows {
  using M = Math<T>;
  using D = M::D;
  using V = M::V;
  static constexpr int64_t kLanes = M::kLanes;

  static HWY_INLINE V Identity() {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    if (kind == Reduction::kMaxOfNumbers) return M::Of(std::numeric_limits<T>::lowest());
    return M::Of(kind == Reduction::kSum       ? 0
                 : kind == Reduction::kProduct ? 1
                 : kind == Reduction::kMax     ? -kInfinity
                                               : kInfinity);
  }

  static HWY_INLINE V Join(V a, V b) {
    if constexpr (kind == Reduction::kSum) return hn::Add(a, b);
    if constexpr (kind == Reduction::kProduct) return hn::Mul(a, b);
    if constexpr (kind == Reduction::kMax) return M::Max(a, b);
    if constexpr (kind == Reduction::kMin) return M::Min(a, b);
    if constexpr (kind == Reduction::kMaxOfNumbers) return M::MaxOfNumbers(a, b);
  }

  static HWY_INLINE T JoinLanes(V x) {
    if constexpr (kind == Reduction::kSum) return hn::ReduceSum(D(), x);
    if constexpr (kind == Reduction::kProduct) {
      T lanes[kLanes], product = 1;
      hn::StoreU(x, D(), lanes);
      for (const T lane : lanes) product *= lane;
      return product;
    }
    if (kind != Reduction::kMaxOfNumbers && !hn::AllFalse(D(), hn::IsNaN(x)))
      return std::numeric_limits<T>::quiet_NaN();
    return kind == Reduction::kMin ? hn::ReduceMin(D(), x) : hn::ReduceMax(D(), x);
  }

  static HWY_INLINE T ReduceOne(const T* x, int64_t length) {
    V parts[4] = {Identity(), Identity(), Identity(), Identity()};
    int64_t i = 0;
    for (; i + 4 * kLanes <= length; i += 4 * kLanes) {
      HR_UNROLL for (int w = 0; w < 4; ++w) parts[w] = Join(parts[w], hn::LoadU(D(), x + i + w * kLanes));
    }
    V all = i > 0 ? Join(Join(parts[0], parts[1]), Join(parts[2], parts[3])) : Identity();
    for (; i + kLanes <= length; i += kLanes) all = Join(all, hn::LoadU(D(), x + i));
    if (i < length) all = Join(all, hn::LoadNOr(Identity(), D(), x + i, length - i));
    return JoinLanes(all);
  }

  static void Reduce(const void* rows, int64_t count, int64_t length, void* out, int64_t divisor) {
    for (int64_t row = 0; row < count; ++row) {
      static_cast<T*>(out)[row] =
          ReduceOne(static_cast<const T*>(rows) + row * length, length) / static_cast<T>(divisor);
    }
  }

  // W vectors from `i` on, or with W of 0, what is left of one.
  template <int W>
  static HWY_INLINE void CombineAt(const void* const* rows, int64_t count, T* out, int64_t i, int64_t length,
                                   int64_t divisor) {
    constexpr int kVectors = std::max(W, 1);
    V parts[kVectors];
    HR_UNROLL for (V& part : parts) part = Identity();
    for (int64_t row = 0; row < count; ++row) {
      const T* x = static_cast<const T*>(rows[row]) + i;
      HR_UNROLL for (int w = 0; w < kVectors; ++w) {
        parts[w] = Join(parts[w], W > 0 ? hn::LoadU(D(), x + w * kLanes) : hn::LoadN(D(), x, length - i));
      }
    }
    HR_UNROLL for (int w = 0; w < kVectors; ++w) {
      if (divisor != 1) parts[w] = hn::Div(parts[w], M::Of(divisor));
      W > 0 ? hn::StoreU(parts[w], D(), out + i + w * kLanes) : hn::StoreN(parts[w], D(), out + i, length - i);
    }
  }

  static void Combine(const void* const* rows, int64_t count, void* out, int64_t length, int64_t divisor) {
    int64_t i = 0;
    for (; i + 4 * kLanes <= length; i += 4 * kLanes)
      CombineAt<4>(rows, count, static_cast<T*>(out), i, length, divisor);
    for (; i + kLanes <= length; i += kLanes) CombineAt<1>(rows, count, static_cast<T*>(out), i, length, divisor);
    if (i < length) CombineAt<0>(rows, count, static_cast<T*>(out), i, length, divisor);
  }

  static RowKernels Table() { return {Reduce, Combine}; }
};

template <class T>
RowKernels FindTyped(Reduction reduction) {
  using enum Reduction;
  if (reduction == kSum) return Rows<T, kSum>::Table();
  if (reduction == kProduct) return Rows<T, kProduct>::Table();
  if (reduction == kMaxOfNumbers) return Rows<T, kMaxOfNumbers>::Table();
  return reduction == kMax ? Rows<T, kMax>::Table() : Rows<T, kMin>::Table();
}

RowKernels FindSimdRowKernels(Reduction reduction, DType dtype) {
  return dtype == kFloat ? FindTyped<float>(reduction) : FindTyped<double>(reduction);
}

// Rows that fill few vectors are taken many at a time, so that the exponentials at least use every lane.
template <class T>
void SoftmaxOfShortRows(const T* x, int64_t count, int64_t length, T* y, bool logarithm) {
  using M = Math<T>;
  const typename M::D d;
  constexpr int64_t kRoom = 512;
  T powers[kRoom + M::kLanes];
  for (int64_t left = count * length, size = 0; left > 0; left -= size, x += size, y += size) {
    size = std::min(left, kRoom / length * length);
    for (int64_t row = 0; row < size; row += length) {
      T top = x[row];
      for (int64_t i = row + 1; i < row + length; ++i) top = std::max(top, x[i]);
      for (int64_t i = row; i < row + length; ++i) y[i] = x[i] - top;
    }
    for (int64_t i = 0; i < size; i += M::kLanes) hn::StoreU(M::Exp(hn::LoadN(d, y + i, size - i)), d, powers + i);
    for (int64_t row = 0; row < size; row += length) {
      const T sum = std::accumulate(powers + row, powers + row + length, T(0));
      const T last = logarithm ? std::log(sum) : 1 / sum;
      for (int64_t i = row; i < row + length; ++i) y[i] = logarithm ? y[i] - last : powers[i] * last;
    }
  }
}

template <class T>
void Softmax(const void* rows, int64_t count, int64_t length, void* out, bool logarithm) {
  if (length < 16)
    return SoftmaxOfShortRows(static_cast<const T*>(rows), count, length, static_cast<T*>(out), logarithm);
  using M = Math<T>;
  const typename M::D d;
  constexpr int64_t kLanes = M::kLanes;
  // The last vector of a row may overlap the one before it.
  const int64_t whole = length / kLanes * kLanes, tail = length - whole, last = length - kLanes;
  // Each phase takes several rows, which need not wait for each other's maxima and sums.
  constexpr int64_t kMostRows = 8;
  const int64_t group = std::clamp<int64_t>(2048 / length, 1, kMostRows);
  for (int64_t first = 0; first < count; first += group) {
    const T* const xs = static_cast<const T*>(rows) + first * length;
    T* const ys = static_cast<T*>(out) + first * length;
    const int64_t size = std::min(group, count - first);
    T tops[kMostRows], lasts[kMostRows];
    // A NaN that the maximum passes over reaches every result through the sum.
    for (int64_t r = 0; r < size; ++r) tops[r] = Rows<T, Reduction::kMaxOfNumbers>::ReduceOne(xs + r * length, length);
    for (int64_t r = 0; r < size; ++r) {
      const T* x = xs + r * length;
      T* y = ys + r * length;
      const auto top = hn::Set(d, tops[r]);
      int64_t i = 0;
      if constexpr (std::is_same_v<T, float>) {
        constexpr int64_t kSome = kSideBySide;
        for (; i + kSome * kLanes <= whole; i += kSome * kLanes) {
          typename M::V some[kSome];
          HR_UNROLL for (int j = 0; j < kSome; ++j) some[j] = hn::Sub(hn::LoadU(d, x + i + j * kLanes), top);
          M::ExpOfEach(some);
          HR_UNROLL for (int j = 0; j < kSome; ++j) hn::StoreU(some[j], d, y + i + j * kLanes);
        }
      }
      for (; i < whole; i += kLanes) hn::StoreU(M::ExpBelowLimit(hn::Sub(hn::LoadU(d, x + i), top)), d, y + i);
      if (tail > 0) hn::StoreU(M::ExpBelowLimit(hn::Sub(hn::LoadU(d, x + last), top)), d, y + last);
    }
    for (int64_t r = 0; r < size; ++r) {
      const T sum = Rows<T, Reduction::kSum>::ReduceOne(ys + r * length, length);
      lasts[r] = logarithm ? std::log(sum) : 1 / sum;
    }
    for (int64_t r = 0; r < size; ++r) {
      const T* x = xs + r * length;
      T* y = ys + r * length;
      const auto top = hn::Set(d, tops[r]), by = hn::Set(d, lasts[r]);
      const auto result = [&](int64_t i) HWY_ATTR {
        return logarithm ? hn::Sub(hn::Sub(hn::LoadU(d, x + i), top), by) : hn::Mul(hn::LoadU(d, y + i), by);
      };
      const auto end = result(last);
      for (int64_t i = 0; i < whole; i += kLanes) hn::StoreU(result(i), d, y + i);
      hn::StoreU(end, d, y + last);
    }
  }
}

SoftmaxKernel FindSimdSoftmax(DType dtype) { return dtype == kFloat ? Softmax<float> : Softmax<double>; }

}  // namespace
}  // namespace hr::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hr::cpu {
namespace {

template <class T, Reduction kind>
struct PlainRows {
  static T Identity() {
    if constexpr (kind == Reduction::kMax) return std::numeric_limits<T>::lowest();
    if constexpr (kind == Reduction::kMin) return std::numeric_limits<T>::max();
    return T(kind == Reduction::kProduct ? 1 : 0);
  }
  static T Join(T a, T b) {
    if constexpr (kind == Reduction::kSum) return a + b;
    if constexpr (kind == Reduction::kProduct) return a * b;
    if constexpr (kind == Reduction::kMax) return std::max(a, b);
    if constexpr (kind == Reduction::kMin) return std::min(a, b);
  }
  // The mean of no integers is 0.
  static T Divide(T total, int64_t divisor) {
    if constexpr (kIsComplex<T>) {
      return divisor == 1 ? total : total / static_cast<T::value_type>(divisor);
    } else {
      return divisor <= 1 ? total : static_cast<T>(total / divisor);
    }
  }

  static void Reduce(const void* rows, int64_t count, int64_t length, void* out, int64_t divisor) {
    for (int64_t row = 0; row < count; ++row) {
      T total = Identity();
      for (int64_t i = 0; i < length; ++i) total = Join(total, static_cast<const T*>(rows)[row * length + i]);
      static_cast<T*>(out)[row] = Divide(total, divisor);
    }
  }
  static void Combine(const void* const* rows, int64_t count, void* out_data, int64_t length, int64_t divisor) {
    T* out = static_cast<T*>(out_data);
    std::fill_n(out, length, Identity());
    for (int64_t row = 0; row < count; ++row)
      std::transform(out, out + length, static_cast<const T*>(rows[row]), out, Join);
    for (int64_t i = 0; i < length && divisor != 1; ++i) out[i] = Divide(out[i], divisor);
  }

  static RowKernels Table() { return {Reduce, Combine}; }
};

}  // namespace

HWY_EXPORT(FindSimdRowKernels);
HWY_EXPORT(FindSimdSoftmax);

RowKernels FindRowKernels(Reduction reduction, DType dtype) {
  using enum Reduction;
  if (dtype == kFloat || dtype == kDouble) return HWY_DYNAMIC_DISPATCH(FindSimdRowKernels)(reduction, dtype);
  if (reduction == kSum || reduction == kProduct) {
    return Dispatch<Joined<IntegerTypes, ComplexTypes>>(dtype, [&]<class T>() {
      return reduction == kSum ? PlainRows<T, kSum>::Table() : PlainRows<T, kProduct>::Table();
    });
  }
  return Dispatch<Joined<IntegerTypes, internal::TypeList<bool>>>(
      dtype, [&]<class T>() { return reduction == kMin ? PlainRows<T, kMin>::Table() : PlainRows<T, kMax>::Table(); });
}

SoftmaxKernel FindSoftmaxKernel(DType dtype) { return HWY_DYNAMIC_DISPATCH(FindSimdSoftmax)(dtype); }

}  // namespace hr::cpu
#endif
