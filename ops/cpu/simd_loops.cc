// The pointwise functions of float and double, compiled for each SIMD target.
#include "ops/cpu/loops.h"
#include "ops/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/simd_loops.cc"
#include "hwy/foreach_target.h"

#include "ops/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hr::cpu::HWY_NAMESPACE {
namespace {

template <class T>
struct Loops {
  using M = Math<T>;
  using D = M::D;
  using V = M::V;

  using Bytes = hn::Rebind<uint8_t, D>;
  using Words = hn::RebindToSigned<D>;
  static constexpr size_t kLanes = M::kLanes;

  // An argument of a loop, which may be one element that stands for all.
  template <bool kScalar>
  struct Argument {
    HWY_INLINE explicit Argument(const void* elements)
        : data(static_cast<const T*>(elements)), first(hn::Set(D(), kScalar ? *data : 0)) {}
    HWY_INLINE V At(size_t i) const { return kScalar ? first : hn::LoadU(D(), data + i); }
    HWY_INLINE V One(size_t i) const { return kScalar ? first : hn::Set(D(), data[i]); }

    const T* data;
    V first;
  };

  // Calls `loop` with the two as Arguments. Bits 0 and 1 of `scalars` say which are scalars.
  template <bool kMayBothBeScalars = false, class Body>
  static HWY_INLINE bool WithArguments(const void* x, const void* y, unsigned scalars, Body loop) {
    if (scalars == 0) {
      loop(Argument<false>(x), Argument<false>(y));
    } else if (scalars == 1) {
      loop(Argument<true>(x), Argument<false>(y));
    } else if (scalars == 2 || !kMayBothBeScalars) {
      loop(Argument<false>(x), Argument<true>(y));
    } else {
      loop(Argument<true>(x), Argument<true>(y));
    }
    return true;
  }

  // `vector` gives the results from an index on, and `one` just the one at it.
  template <class Vector, class One>
  static HWY_INLINE void Sweep(T* out, size_t count, Vector vector, One one) {
    size_t i = 0;
    for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
      HR_UNROLL for (size_t j = 0; j < 4 * kLanes; j += kLanes) hn::StoreU(vector(i + j), D(), out + i + j);
    }
    for (; i + kLanes <= count; i += kLanes) hn::StoreU(vector(i), D(), out + i);
    for (; i < count; ++i) out[i] = hn::GetLane(one(i));
  }

  // The tail goes through the same instructions as the rest, so a result does not depend on its position.
  template <Fn fn>
  static bool Unary(const void* x_data, const void*, const void*, void* out_data, size_t count, unsigned) {
    const auto* x = static_cast<const T*>(x_data);
    auto* out = static_cast<T*>(out_data);
    size_t i = 0;
    if constexpr (std::is_same_v<T, float> && (fn == Fn::kTanh || fn == Fn::kSigmoid)) {
      for (; i + kSideBySide * kLanes <= count; i += kSideBySide * kLanes) {
        V some[kSideBySide];
        HR_UNROLL for (size_t j = 0; j < kSideBySide; ++j) some[j] = hn::LoadU(D(), x + i + j * kLanes);
        fn == Fn::kTanh ? M::TanhOfEach(some) : M::SigmoidOfEach(some);
        HR_UNROLL for (size_t j = 0; j < kSideBySide; ++j) hn::StoreU(some[j], D(), out + i + j * kLanes);
      }
    }
    for (; i + kLanes <= count; i += kLanes) hn::StoreU(Apply<fn>(hn::LoadU(D(), x + i)), D(), out + i);
    if (i < count) hn::StoreN(Apply<fn>(hn::LoadNOr(M::Of(1), D(), x + i, count - i)), D(), out + i, count - i);
    return true;
  }

  template <Fn fn>
  static bool Binary(const void* x_data, const void* y_data, const void*, void* out_data, size_t count,
                     unsigned scalars) {
    auto* out = static_cast<T*>(out_data);
    return WithArguments(x_data, y_data, scalars, [=](auto x, auto y) HWY_ATTR {
      Sweep(
          out, count, [=](size_t i) HWY_ATTR { return Apply<fn>(x.At(i), y.At(i)); },
          [=](size_t i) HWY_ATTR { return Apply<fn>(x.One(i), y.One(i)); });
    });
  }

  template <Fn first, Fn second, bool kSwapped>
  static bool Pair(const void* x_data, const void* y_data, const void* z_data, void* out_data, size_t count,
                   unsigned scalars) {
    auto* out = static_cast<T*>(out_data);
    const Argument<false> x(x_data);
    return WithArguments<true>(y_data, z_data, scalars >> 1, [=](auto y, auto z) HWY_ATTR {
      const auto both = [](V a, V b, V c) HWY_ATTR {
        V inner = Apply<first>(a, b);
        M::Pin(inner);  // or the compiler would fuse the two, and round once
        return kSwapped ? Apply<second>(c, inner) : Apply<second>(inner, c);
      };
      Sweep(
          out, count, [=](size_t i) HWY_ATTR { return both(x.At(i), y.At(i), z.At(i)); },
          [=](size_t i) HWY_ATTR { return both(x.One(i), y.One(i), z.One(i)); });
    });
  }

  template <Fn first>
  static Loop FindPairFrom(Fn second, bool swapped) {
    if (second == Fn::kSub) return swapped ? Pair<first, Fn::kSub, true> : Pair<first, Fn::kSub, false>;
    return second == Fn::kAdd ? Pair<first, Fn::kAdd, false> : Pair<first, Fn::kMul, false>;
  }

  static void Fill(const void* element, void* out, size_t count) {
    const Argument<true> x(element);
    const auto same = [=](size_t i) HWY_ATTR { return x.At(i); };
    Sweep(static_cast<T*>(out), count, same, same);
  }

  template <Fn fn>
  static HWY_INLINE hn::Vec<Words> Holds(V x, V y) {
    const auto mask = fn == Fn::kEqual      ? hn::Eq(x, y)
                      : fn == Fn::kNotEqual ? hn::Not(hn::Eq(x, y))
                      : fn == Fn::kLess     ? hn::Lt(x, y)
                                            : hn::Le(x, y);
    return hn::IfThenElseZero(hn::RebindMask(Words(), mask), hn::Set(Words(), 1));
  }

  template <Fn fn>
  static bool Compare(const void* x_data, const void* y_data, const void*, void* out_data, size_t count,
                      unsigned scalars) {
    auto* out = static_cast<uint8_t*>(out_data);
    return WithArguments(x_data, y_data, scalars, [=](auto x, auto y) HWY_ATTR {
      size_t i = 0;
      for (; i + kLanes <= count; i += kLanes) {
        hn::StoreU(hn::DemoteTo(Bytes(), Holds<fn>(x.At(i), y.At(i))), Bytes(), out + i);
      }
      for (; i < count; ++i) out[i] = hn::GetLane(Holds<fn>(x.One(i), y.One(i)));
    });
  }

  static bool Select(const void* condition, const void* x_data, const void* y_data, void* out_data, size_t count,
                     unsigned scalars) {
    const auto* picks = static_cast<const uint8_t*>(condition);
    auto* out = static_cast<T*>(out_data);
    return WithArguments<true>(x_data, y_data, scalars >> 1, [=](auto x, auto y) HWY_ATTR {
      const size_t step = ~scalars & 1;
      size_t i = 0;
      for (; step == 1 && i + kLanes <= count; i += kLanes) {
        const auto no = hn::Eq(hn::PromoteTo(Words(), hn::LoadU(Bytes(), picks + i)), hn::Zero(Words()));
        hn::StoreU(hn::IfThenElse(hn::RebindMask(D(), no), y.At(i), x.At(i)), D(), out + i);
      }
      for (; i < count; ++i) out[i] = hn::GetLane(picks[i * step] ? x.One(i) : y.One(i));
    });
  }

  template <Fn fn>
  static HWY_INLINE V Apply(V x) {
    if constexpr (fn == Fn::kNeg) return hn::Neg(x);
    if constexpr (fn == Fn::kAbs) return hn::Abs(x);
    if constexpr (fn == Fn::kSign) return M::Sign(x);
    if constexpr (fn == Fn::kFloor) return hn::Floor(x);
    if constexpr (fn == Fn::kCeil) return hn::Ceil(x);
    if constexpr (fn == Fn::kRint) return hn::Round(x);
    if constexpr (fn == Fn::kSqrt) return hn::Sqrt(x);
    if constexpr (fn == Fn::kExp) return M::Exp(x);
    if constexpr (fn == Fn::kExpm1) return M::Expm1(x);
    if constexpr (fn == Fn::kLog) return M::Log(x);
    if constexpr (fn == Fn::kLog1p) return M::Log1p(x);
    if constexpr (fn == Fn::kSigmoid) return M::Sigmoid(x);
    if constexpr (fn == Fn::kErf) return M::Erf(x);
    if constexpr (fn == Fn::kSin) return M::Sin(x);
    if constexpr (fn == Fn::kCos) return M::Cos(x);
    if constexpr (fn == Fn::kTanh) return M::Tanh(x);
  }

  template <Fn fn>
  static HWY_INLINE V Apply(V x, V y) {
    if constexpr (fn == Fn::kAdd) return hn::Add(x, y);
    if constexpr (fn == Fn::kSub) return hn::Sub(x, y);
    if constexpr (fn == Fn::kMul) return hn::Mul(x, y);
    if constexpr (fn == Fn::kDiv) return hn::Div(x, y);
    if constexpr (fn == Fn::kFloorDiv) return hn::Floor(hn::Div(x, y));
    if constexpr (fn == Fn::kMax) return M::Max(x, y);
    if constexpr (fn == Fn::kMin) return M::Min(x, y);
  }

  template <Fn... fns>
  static Loop FindUnary(Fn fn) {
    Loop loop = nullptr;
    ((loop = fn == fns ? Unary<fns> : loop), ...);
    return loop;
  }
  template <Fn... fns>
  static Loop FindBinary(Fn fn) {
    Loop loop = nullptr;
    ((loop = fn == fns ? Binary<fns> : loop), ...);
    return loop;
  }

  static Loop Find(Fn fn) {
    using enum Fn;
    if constexpr (std::is_same_v<T, float>) {
      if (fn == kErf) return Unary<kErf>;
    }
    if (fn == kSelect) return Select;
    if (fn == kEqual || fn == kNotEqual) return fn == kEqual ? Compare<kEqual> : Compare<kNotEqual>;
    if (fn == kLess || fn == kLessEqual) return fn == kLess ? Compare<kLess> : Compare<kLessEqual>;
    return fn >= kAdd ? FindBinary<kAdd, kSub, kMul, kDiv, kFloorDiv, kMax, kMin>(fn)
                      : FindUnary<kNeg, kAbs, kSign, kFloor, kCeil, kRint, kSqrt, kExp, kExpm1, kLog, kLog1p, kSigmoid,
                                  kSin, kCos, kTanh>(fn);
  }
};

Loop FindLoop(Fn fn, DType dtype) {
  return dtype == kFloat ? Loops<float>::Find(fn) : dtype == kDouble ? Loops<double>::Find(fn) : nullptr;
}

Loop FindPair(Fn first, Fn second, bool swapped) {
  using L = Loops<float>;
  if (first == Fn::kSub) return L::FindPairFrom<Fn::kSub>(second, swapped);
  return first == Fn::kAdd ? L::FindPairFrom<Fn::kAdd>(second, swapped) : L::FindPairFrom<Fn::kMul>(second, swapped);
}

WordFiller FindFiller() { return Loops<float>::Fill; }

}  // namespace
}  // namespace hr::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hr::cpu {
HWY_EXPORT(FindLoop);
HWY_EXPORT(FindPair);
HWY_EXPORT(FindFiller);

Loop FindSimdLoop(Fn fn, DType dtype) { return HWY_DYNAMIC_DISPATCH(FindLoop)(fn, dtype); }

Loop FindPairLoop(Fn first, Fn second, bool swapped, DType dtype) {
  const auto pairs = [](Fn fn) { return fn >= Fn::kAdd && fn <= Fn::kMul; };
  return dtype == kFloat && pairs(first) && pairs(second) ? HWY_DYNAMIC_DISPATCH(FindPair)(first, second, swapped)
                                                          : nullptr;
}

WordFiller FindWordFiller() { return HWY_DYNAMIC_DISPATCH(FindFiller)(); }
}  // namespace hr::cpu
#endif
