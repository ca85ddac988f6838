#include "ops/cpu/fft.h"

#include <algorithm>
#include <numbers>
#include <unsupported/Eigen/FFT>

#include "core/memory.h"

namespace hr::cpu {
namespace {

bool IsSmooth(int64_t length) {
  for (const int factor : {2, 3, 5}) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

// exp(-2 pi i * numerator / denominator)
template <class T>
std::complex<T> Turn(int64_t numerator, int64_t denominator) {
  const double turns = static_cast<double>(numerator % denominator) / static_cast<double>(denominator);
  return std::complex<T>(std::polar(1.0, -2 * std::numbers::pi * turns));
}

}  // namespace

absl::Status CheckFftLength(int64_t length) {
  HR_REQUIRE(length <= int64_t{1} << 28, "a transform of length ", length, " is too long");
  return TensorBytes(kComplex128, {Dim(IsSmooth(length) ? 3 : 10) * length}).status();
}

// Eigen's transform, for lengths whose prime factors are 2, 3 and 5. With other factors it takes quadratic time, and
// writes to its plan. With these it only reads the plan, once the first call has made it.
template <class T>
class Fft<T>::Smooth {
 public:
  explicit Smooth(int64_t length) : length_(length) {
    std::vector<Complex> zeros(2 * length);
    Forward(zeros.data(), zeros.data() + length);
  }

  void Forward(const Complex* in, Complex* out) const {
    if (length_ == 1) {
      *out = *in;
    } else {
      engine_.fwd(out, in, length_);
    }
  }

 private:
  int64_t length_;
  mutable Eigen::FFT<T> engine_;
};

// Bluestein's method: since jk = (j^2 + k^2 - (k - j)^2) / 2, the transform is a convolution with a chirp, between two
// products with it. A convolution can be padded to a smooth length.
template <class T>
Fft<T>::Fft(int64_t length) : length_(length) {
  int64_t padded = IsSmooth(length) ? length : 2 * length - 1;
  while (!IsSmooth(padded)) ++padded;
  smooth_ = std::make_shared<const Smooth>(padded);
  if (padded == length) return;

  chirp_.resize(length);
  std::vector<Complex> taps(padded);
  for (int64_t k = 0; k < length; ++k) {
    chirp_[k] = Turn<T>(k * k, 2 * length);
    taps[k] = taps[(padded - k) % padded] = std::conj(chirp_[k]) / static_cast<T>(padded);
  }
  filter_.resize(padded);
  smooth_->Forward(taps.data(), filter_.data());
}

template <class T>
void Fft<T>::Forward(const Complex* in, Complex* out, Complex* scratch) const {
  if (filter_.empty()) return smooth_->Forward(in, out);
  const int64_t padded = std::ssize(filter_);
  Complex *signal = scratch, *spectrum = scratch + padded;
  for (int64_t k = 0; k < length_; ++k) signal[k] = in[k] * chirp_[k];
  std::fill(signal + length_, signal + padded, Complex());
  smooth_->Forward(signal, spectrum);
  for (int64_t k = 0; k < padded; ++k) spectrum[k] = std::conj(spectrum[k] * filter_[k]);
  smooth_->Forward(spectrum, signal);
  for (int64_t k = 0; k < length_; ++k) out[k] = std::conj(signal[k]) * chirp_[k];
}

template <class T>
RealFft<T>::RealFft(int64_t length)
    : length_(length), inner_length_(length % 2 == 0 ? length / 2 : length), inner_(inner_length_) {
  if (length % 2 == 1) return;
  twiddles_.resize(inner_length_);
  for (int64_t k = 0; k < inner_length_; ++k) twiddles_[k] = Turn<T>(k, length) * Complex(0, -1);
}

// With pairs packed, the spectrum of the even samples is the Hermitian part of the result, and that of the odd samples
// the rest.
template <class T>
void RealFft<T>::Forward(const T* in, Complex* out, Complex* scratch) const {
  const int64_t n = inner_length_;
  Complex *signal = scratch, *spectrum = scratch + n;
  for (int64_t k = 0; k < n; ++k) signal[k] = n == length_ ? Complex(in[k]) : Complex(in[2 * k], in[2 * k + 1]);
  inner_.Forward(signal, spectrum, scratch + 2 * n);
  if (n == length_) {
    std::copy_n(spectrum, n / 2 + 1, out);
    out[0].imag(0);
    return;
  }
  out[0] = spectrum[0].real() + spectrum[0].imag();
  out[n] = spectrum[0].real() - spectrum[0].imag();
  for (int64_t k = 1; k < n; ++k) {
    const Complex mirrored = std::conj(spectrum[n - k]);
    out[k] = (spectrum[k] + mirrored + (spectrum[k] - mirrored) * twiddles_[k]) / T{2};
  }
}

template <class T>
void RealFft<T>::Inverse(const Complex* in, T* out, Complex* scratch) const {
  const int64_t n = inner_length_;
  Complex *spectrum = scratch, *signal = scratch + n;  // both conjugated
  if (n == length_) {
    spectrum[0] = in[0].real();
    for (int64_t k = 1; k < n; ++k) spectrum[k] = 2 * k < n ? std::conj(in[k]) : in[n - k];
  } else {
    spectrum[0] = {in[0].real() + in[n].real(), in[n].real() - in[0].real()};
    for (int64_t k = 1; k < n; ++k) {
      spectrum[k] = std::conj(in[k]) + in[n - k] + (std::conj(in[k]) - in[n - k]) * twiddles_[k];
    }
  }
  inner_.Forward(spectrum, signal, scratch + 2 * n);
  const auto length = static_cast<T>(length_);
  for (int64_t k = 0; k < n; ++k) {
    *out++ = signal[k].real() / length;
    if (n != length_) *out++ = -signal[k].imag() / length;
  }
}

template class Fft<float>;
template class Fft<double>;
template class RealFft<float>;
template class RealFft<double>;

}  // namespace hr::cpu
