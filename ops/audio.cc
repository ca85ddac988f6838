// The front end of speech models: WAV files, spectrograms and mel cepstra. The last two are computed in double, as
// TensorFlow's are, since the logarithm brings out the errors of faint bins.
#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "core/io/wav.h"
#include "ops/cpu/fft.h"
#include "ops/media.h"

namespace hr::ops {
namespace {

absl::Status WavShapes(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireRank(0, 0));
  const int64_t length = c.attr<int64_t>("desired_samples"), channels = c.attr<int64_t>("desired_channels");
  HR_REQUIRE(length >= -1 && channels >= -1, "attrs 'desired_samples' and 'desired_channels' must be sizes or -1");
  c.set_output(0, {length, channels});
  c.set_output(1, {});
  return absl::OkStatus();
}

// Missing samples are silence, and missing channels repeat the last one.
absl::StatusOr<Kernel> PrepareDecodeWav(PrepareContext& c) {
  return [desired = c.output(), audio = FlexibleOutput(c, 0)](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const Sound sound, DecodeWav(*run.input<std::string>(0)));
    const Shape& stored = sound.samples.shape();
    const int64_t length = desired.dim(0).Or(stored[0]).size(), channels = desired.dim(1).Or(stored[1]).size();
    HR_RETURN_IF_ERROR(audio.Allocate(run, {length, channels}));
    const float* samples = sound.samples.data<float>();
    float* out = run.output<float>(0);
    for (int64_t i = 0; i < std::min(length, stored[0]); ++i, samples += stored[1]) {
      for (int64_t channel = 0; channel < channels; ++channel) *out++ = samples[std::min(channel, stored[1] - 1)];
    }
    std::fill(out, run.output<float>(0) + length * channels, 0.0f);
    *run.output<int32_t>(1) = static_cast<int32_t>(sound.rate);
    return absl::OkStatus();
  };
}

const RegisteredOp kDecodeWav = Op("DecodeWav", "contents: string -> audio: float32, sample_rate: int32")
                                    .Optional("desired_channels", int64_t{-1})
                                    .Optional("desired_samples", int64_t{-1})
                                    .ShapesRule(WavShapes)
                                    .Cpu(PrepareDecodeWav);

const RegisteredOp kEncodeWav =
    Op("EncodeWav", "audio: float32, sample_rate: int32 -> contents: string")
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_RETURN_IF_ERROR(c.RequireRank(0, 2));
          return c.WithRank(1, 0);
        })
        .Cpu([](PrepareContext& c) -> Kernel {
          return [shape = c.input(0)](RunContext& run) -> absl::Status {
            const Sound sound = {Tensor::Borrow(kFloat, shape, run.input(0)), *run.input<int32_t>(1)};
            HR_ASSIGN_OR_RETURN(*run.output<std::string>(), EncodeWav(sound));
            return absl::OkStatus();
          };
        });

// [samples, channels] gives [channels, windows, bins]. Each window is padded to a power of two.
absl::StatusOr<Shape> SpectrogramShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape audio, c.WithRank(0, 2));
  const int64_t size = c.attr<int64_t>("window_size"), stride = c.attr<int64_t>("stride");
  HR_REQUIRE(size > 1 && size <= 1 << 30, "attr 'window_size' must be from 2 to 2^30, but is ", size);
  HR_REQUIRE(stride > 0, "attr 'stride' must be positive, but is ", stride);
  const Dim windows = audio[0] < 0 ? Dim() : audio[0] < size ? Dim(0) : Dim(1 + (audio[0] - size) / stride);
  return Shape({audio[1], windows, static_cast<int64_t>(std::bit_ceil<uint64_t>(size) / 2 + 1)});
}

absl::StatusOr<Kernel> PrepareSpectrogram(PrepareContext& c) {
  using Complex = std::complex<double>;
  const int64_t size = c.attr<int64_t>("window_size"), stride = c.attr<int64_t>("stride");
  const int64_t channels = c.output()[0], windows = c.output()[1], bins = c.output()[2], length = 2 * (bins - 1);
  HR_RETURN_IF_ERROR(cpu::CheckFftLength(length));
  std::vector<double> hann(size);
  for (int64_t i = 0; i < size; ++i) hann[i] = 0.5 - 0.5 * std::cos(2 * std::numbers::pi * i / size);
  const cpu::RealFft<double> fft(length);
  const int64_t per_worker = bins + fft.scratch_size();
  const int64_t signals = c.Reserve(Dim(c.threads()) * length * sizeof(double));
  const int64_t spectra = c.Reserve(Dim(c.threads()) * per_worker * sizeof(Complex));
  return [=, squared = c.attr<bool>("magnitude_squared")](RunContext& run) {
    run.ParallelFor(channels * windows, 20 * length, [&](int64_t begin, int64_t end, int worker) {
      double* signal = run.scratch<double>(signals) + worker * length;
      Complex* spectrum = run.scratch<Complex>(spectra) + worker * per_worker;
      std::fill(signal + size, signal + length, 0.0);
      for (int64_t row = begin; row < end; ++row) {
        const float* samples = run.input<float>(0) + row % windows * stride * channels + row / windows;
        for (int64_t i = 0; i < size; ++i) signal[i] = samples[i * channels] * hann[i];
        fft.Forward(signal, spectrum, spectrum + bins);
        std::transform(spectrum, spectrum + bins, run.output<float>() + row * bins, [squared](Complex z) {
          const auto power = static_cast<float>(z.real() * z.real() + z.imag() * z.imag());
          return squared ? power : std::sqrt(power);
        });
      }
    });
    return absl::OkStatus();
  };
}

const RegisteredOp kAudioSpectrogram = Op("AudioSpectrogram", "input: float32 -> spectrogram: float32")
                                           .Required<int64_t>("window_size")
                                           .Required<int64_t>("stride")
                                           .Optional("magnitude_squared", false)
                                           .ShapeRule(SpectrogramShape)
                                           .Cpu(PrepareSpectrogram)
                                           .NoGradient();

absl::StatusOr<Shape> MfccShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(Shape shape, c.WithRank(0, 3));
  HR_RETURN_IF_ERROR(c.RequireRank(1, 0));
  const int64_t filters = c.attr<int64_t>("filterbank_channel_count"), kept = c.attr<int64_t>("dct_coefficient_count");
  const float lowest = c.attr<float>("lower_frequency_limit"), highest = c.attr<float>("upper_frequency_limit");
  HR_REQUIRE(kept > 0 && kept <= filters && filters < 1 << 16, "cannot take ", kept, " coefficients of ", filters,
             " filterbank channels");
  HR_REQUIRE(lowest >= 0 && lowest < highest, "the frequencies cannot reach from ", lowest, " to ", highest);
  HR_REQUIRE(shape[2] < 0 || shape[2] >= 2, "the spectrogram must have 2 bins or more, but has shape ", shape);
  HR_ASSIGN_OR_RETURN(const std::optional<int64_t> rate, ScalarInput(c, 1));
  HR_REQUIRE(rate.value_or(1) > 0, "'sample_rate' must be positive, but is ", rate.value_or(1));
  return shape.Set(2, kept);
}

// Triangular filters at even steps of the mel scale. Each bin lies on the way up of one and on the way down of another.
struct MelBin {
  int64_t bin;
  int64_t rising;  // may be one beyond the last filter. The falling one is the one before.
  double fall;     // the share of the falling one
};

std::vector<MelBin> MelBins(double lowest, double highest, double hertz_per_bin, int64_t filters) {
  const auto mel = [](double hertz) { return 1127 * std::log1p(hertz / 700); };
  const double spacing = (mel(highest) - mel(lowest)) / static_cast<double>(filters + 1);
  std::vector<MelBin> bins;
  const auto last = static_cast<int64_t>(highest / hertz_per_bin);
  for (auto bin = static_cast<int64_t>(1.5 + lowest / hertz_per_bin); bin <= last; ++bin) {
    const double steps = (mel(static_cast<double>(bin) * hertz_per_bin) - mel(lowest)) / spacing;
    const int64_t rising = std::clamp<int64_t>(static_cast<int64_t>(std::ceil(steps)) - 1, 0, filters);
    bins.push_back({bin, rising, static_cast<double>(rising + 1) - steps});
  }
  return bins;
}

absl::StatusOr<Kernel> PrepareMfcc(PrepareContext& c) {
  const int64_t filters = c.attr<int64_t>("filterbank_channel_count"), kept = c.output()[2], length = c.input(0)[2];
  const double hertz_per_bin = 0.5 * static_cast<double>(KnownInts(c, 1)[0]) / static_cast<double>(length - 1);
  const float highest = c.attr<float>("upper_frequency_limit");
  if (highest / hertz_per_bin >=
      static_cast<double>(length)) {  // the filters reach beyond the bins: TensorFlow's answer
    return [count = c.output().num_elements()](RunContext& run) {
      std::fill_n(run.output<float>(), count, 0.0f);
      return absl::OkStatus();
    };
  }
  HR_ASSIGN_OR_RETURN(const Tensor cosines, Tensor::Allocate(kDouble, {kept, filters}));
  for (int64_t i = 0; double& cosine : cosines.values<double>()) {
    const int64_t coefficient = i / filters, filter = i++ % filters;
    cosine = std::sqrt(2.0 / filters) * std::cos(std::numbers::pi * coefficient * (filter + 0.5) / filters);
  }
  const std::vector<MelBin> bins = MelBins(c.attr<float>("lower_frequency_limit"), highest, hertz_per_bin, filters);
  const int64_t rows = c.output().num_elements() / kept, per_worker = filters + 2;
  const int64_t scratch = c.Reserve(Dim(c.threads()) * per_worker * sizeof(double));
  return [=](RunContext& run) {
    run.ParallelFor(rows, 10 * length + filters * (30 + kept), [&](int64_t begin, int64_t end, int worker) {
      double* energies = run.scratch<double>(scratch) + worker * per_worker + 1;  // with a spare place at each end
      for (int64_t row = begin; row < end; ++row) {
        std::fill_n(energies - 1, per_worker, 0.0);
        for (const auto& [bin, rising, fall] : bins) {
          const double magnitude = std::sqrt(double{run.input<float>(0)[row * length + bin]});
          energies[rising - 1] += magnitude * fall;
          energies[rising] += magnitude - magnitude * fall;
        }
        std::transform(energies, energies + filters, energies, [](double x) { return std::log(std::max(x, 1e-12)); });
        for (int64_t i = 0; i < kept; ++i) {
          const double* weights = cosines.data<double>() + i * filters;
          run.output<float>()[row * kept + i] = std::inner_product(energies, energies + filters, weights, 0.0);
        }
      }
    });
    return absl::OkStatus();
  };
}

const RegisteredOp kMfcc = Op("Mfcc", "spectrogram: float32, sample_rate: int32 -> output: float32")
                               .Optional("upper_frequency_limit", 4000.0f)
                               .Optional("lower_frequency_limit", 20.0f)
                               .Optional("filterbank_channel_count", int64_t{40})
                               .Optional("dct_coefficient_count", int64_t{13})
                               .DecidedBy({"sample_rate"})
                               .ShapeRule(MfccShape)
                               .Cpu(PrepareMfcc)
                               .NoGradient();

}  // namespace
}  // namespace hr::ops
