#include "ops/cpu/philox.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "ops/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/philox.cc"
#include "hwy/foreach_target.h"

#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace hr::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Makes a block in each lane.
template <class D>
HWY_INLINE void Blocks(D d, Philox from, uint64_t stride, uint32_t* words) {
  constexpr size_t kLanes = hn::MaxLanes(D());
  uint32_t low[kLanes], high[kLanes];
  for (size_t i = 0; i < kLanes; ++i) {
    low[i] = static_cast<uint32_t>(from.block + i * stride);
    high[i] = static_cast<uint32_t>((from.block + i * stride) >> 32);
  }
  auto w0 = hn::LoadU(d, low), w1 = hn::LoadU(d, high);
  auto w2 = hn::Set(d, static_cast<uint32_t>(from.stream)), w3 = hn::Set(d, static_cast<uint32_t>(from.stream >> 32));
  auto key0 = static_cast<uint32_t>(from.key), key1 = static_cast<uint32_t>(from.key >> 32);
  const auto m0 = hn::Set(d, 0xD2511F53), m1 = hn::Set(d, 0xCD9E8D57);
  HR_UNROLL
  for (int round = 0; round < 10; ++round) {
    const auto next0 = hn::Xor3(hn::MulHigh(m1, w2), w1, hn::Set(d, key0));
    const auto next2 = hn::Xor3(hn::MulHigh(m0, w0), w3, hn::Set(d, key1));
    w1 = hn::Mul(m1, w2);
    w3 = hn::Mul(m0, w0);
    w0 = next0;
    w2 = next2;
    key0 += 0x9E3779B9;
    key1 += 0xBB67AE85;
  }
  hn::StoreInterleaved4(w0, w1, w2, w3, d, words);
}

void SimdTile(Philox from, uint64_t stride, uint32_t* words) {
  const hn::ScalableTag<uint32_t> d;
  for (size_t i = 0; i < kTileBlocks; i += hn::Lanes(d)) Blocks(d, from + i * stride, stride, words + 4 * i);
}

void SimdBlock(Philox from, uint32_t* words) { Blocks(hn::CappedTag<uint32_t, 1>(), from, 1, words); }

void SimdUniform(const uint32_t* words, float* numbers) {
  const hn::ScalableTag<uint32_t> bits;
  const hn::ScalableTag<float> d;
  for (size_t i = 0; i < kTileWords; i += hn::Lanes(d)) {
    const auto fraction = hn::And(hn::LoadU(bits, words + i), hn::Set(bits, 0x7FFFFF));
    hn::StoreU(hn::Sub(hn::Or(hn::BitCast(d, fraction), hn::Set(d, 1)), hn::Set(d, 1)), d, numbers + i);
  }
}

// Box and Muller's method: each pair of uniform numbers becomes a radius and an angle.
template <class T>
void BoxMuller(T* numbers) {
  const hn::ScalableTag<T> d;
  for (size_t i = 0; i < kTileWords * 4 / sizeof(T); i += 2 * hn::Lanes(d)) {
    hn::Vec<decltype(d)> u, v, sine, cosine;
    hn::LoadInterleaved2(d, numbers + i, u, v);
    const auto radius = hn::Sqrt(hn::Mul(hn::Set(d, -2), hn::Log(d, hn::Max(u, hn::Set(d, static_cast<T>(1e-7))))));
    hn::SinCos(d, hn::Mul(v, hn::Set(d, 2 * std::numbers::pi_v<T>)), sine, cosine);
    hn::StoreInterleaved2(hn::Mul(sine, radius), hn::Mul(cosine, radius), d, numbers + i);
  }
}

void SimdNormalFloats(float* numbers) { BoxMuller(numbers); }
void SimdNormalDoubles(double* numbers) { BoxMuller(numbers); }

}  // namespace
}  // namespace hr::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hr::cpu {
namespace {

double UniformDouble(uint64_t high, uint32_t low) {
  return std::bit_cast<double>(std::bit_cast<uint64_t>(1.0) | (high & 0xFFFFF) << 32 | low) - 1;
}

}  // namespace

HWY_EXPORT(SimdTile);
HWY_EXPORT(SimdBlock);
HWY_EXPORT(SimdUniform);
HWY_EXPORT(SimdNormalFloats);
HWY_EXPORT(SimdNormalDoubles);

void RandomTile(Philox from, uint64_t stride, uint32_t* words) {
  // The lanes of a vector share one stream, so they cannot carry into it.
  if ((from + kTileBlocks * stride).stream == from.stream) return HWY_DYNAMIC_DISPATCH(SimdTile)(from, stride, words);
  for (size_t i = 0; i < kTileBlocks; ++i) HWY_DYNAMIC_DISPATCH(SimdBlock)(from + i * stride, words + 4 * i);
}

void ToUniform(const uint32_t* words, float* numbers) { HWY_DYNAMIC_DISPATCH(SimdUniform)(words, numbers); }

void ToUniform(const uint32_t* words, double* numbers) {
  for (int64_t i = 0; i < kTileWords / 2; ++i) numbers[i] = UniformDouble(words[2 * i], words[2 * i + 1]);
}

void ToNormal(const uint32_t* words, float* numbers) {
  ToUniform(words, numbers);
  HWY_DYNAMIC_DISPATCH(SimdNormalFloats)(numbers);
}

void ToNormal(const uint32_t* words, double* numbers) {
  ToUniform(words, numbers);
  HWY_DYNAMIC_DISPATCH(SimdNormalDoubles)(numbers);
}

uint32_t RandomWords::operator()() {
  if (used_ == 4) {
    HWY_DYNAMIC_DISPATCH(SimdBlock)(next_, words_.data());
    next_ = next_ + 1;
    used_ = 0;
  }
  return words_[used_++];
}

uint64_t RandomWords::TwoWords() {
  const uint64_t low = (*this)();
  return low | uint64_t{(*this)()} << 32;
}

double RandomWords::Uniform() {
  const uint32_t high = (*this)();
  return UniformDouble(high, (*this)());
}

}  // namespace hr::cpu
#endif
