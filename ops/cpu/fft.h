// Discrete Fourier transforms of one length, in float or double, in O(n log n) for any length. A plan is made once and
// then serves any number of threads, each of which brings scratch_size() numbers of working memory. Input, output and
// scratch must not overlap.
#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/status.h"

namespace hr::cpu {

// An error if a plan of this length would be too large.
absl::Status CheckFftLength(int64_t length);

template <class T>
class Fft {
 public:
  using Complex = std::complex<T>;

  explicit Fft(int64_t length);

  int64_t scratch_size() const { return 2 * std::ssize(filter_); }
  // Unscaled. The inverse is this between two conjugations.
  void Forward(const Complex* in, Complex* out, Complex* scratch) const;

 private:
  class Smooth;

  int64_t length_;
  std::shared_ptr<const Smooth> smooth_;
  std::vector<Complex> chirp_, filter_;  // for Bluestein's method; empty if the length itself is smooth
};

// Between `length` real numbers and the first `length / 2 + 1` of their spectrum.
template <class T>
class RealFft {
 public:
  using Complex = std::complex<T>;

  explicit RealFft(int64_t length);

  int64_t scratch_size() const { return 2 * inner_length_ + inner_.scratch_size(); }
  void Forward(const T* in, Complex* out, Complex* scratch) const;
  // Divides by the length. The bins that a real signal makes real have their imaginary parts ignored.
  void Inverse(const Complex* in, T* out, Complex* scratch) const;

 private:
  int64_t length_;
  int64_t inner_length_;  // an even length is halved, by taking each pair of numbers as one complex number
  Fft<T> inner_;
  std::vector<Complex> twiddles_;
};

}  // namespace hr::cpu
