// Fourier transforms over the last 1, 2 or 3 axes. The inverse ones divide by the number of points.
#include <algorithm>
#include <complex>
#include <string>
#include <vector>

#include "core/dispatch.h"
#include "ops/common.h"
#include "ops/cpu/fft.h"
#include "ops/shape_math.h"
#include "ops/window.h"

namespace hr::ops {
namespace {

constexpr int64_t kCyclesPerPoint = 30;

// Complex transforms along some axes of a tensor, one axis after another.
template <class T>
class Passes {
 public:
  using Complex = std::complex<T>;

  // Along the axes from `begin` up to `end`.
  Passes(PrepareContext& c, const Shape& shape, int begin, int end, bool inverse) : inverse_(inverse) {
    passes_.reserve(end - begin);
    for (int axis = end - 1; axis >= begin; --axis) {
      passes_.push_back({AroundAxis(shape, axis), cpu::Fft<T>(shape[axis])});
      per_worker_ = std::max(per_worker_, 2 * shape[axis] + passes_.back().fft.scratch_size());
    }
    scratch_ = c.Reserve(Dim(c.threads()) * per_worker_ * sizeof(Complex));
  }

  // `from` may be `to`.
  void Run(RunContext& run, const Complex* from, Complex* to) const {
    for (const Pass& pass : passes_) {
      const int64_t length = pass.axis.length, stride = pass.axis.inner;
      run.ParallelFor(pass.axis.outer * stride, kCyclesPerPoint * length, [&](int64_t begin, int64_t end, int worker) {
        Complex *line = run.scratch<Complex>(scratch_) + worker * per_worker_, *result = line + length;
        for (int64_t i = begin; i < end; ++i) {
          const int64_t first = i / stride * length * stride + i % stride;
          for (int64_t k = 0; k < length; ++k) {
            line[k] = inverse_ ? std::conj(from[first + k * stride]) : from[first + k * stride];
          }
          pass.fft.Forward(line, result, result + length);
          for (int64_t k = 0; k < length; ++k) {
            to[first + k * stride] = inverse_ ? std::conj(result[k]) / static_cast<T>(length) : result[k];
          }
        }
      });
      from = to;
    }
  }

 private:
  struct Pass {
    AroundAxis axis;
    cpu::Fft<T> fft;
  };

  std::vector<Pass> passes_;
  bool inverse_;
  int64_t per_worker_ = 0;
  int64_t scratch_ = 0;
};

// The offset in `whole` of a row of its leading corner, which has the shape `corner`.
int64_t RowStart(int64_t row, const Shape& corner, const Shape& whole) {
  int64_t offset = 0, stride = whole[-1];
  for (int axis = whole.rank() - 2; axis >= 0; --axis) {
    offset += row % corner[axis] * stride;
    row /= corner[axis];
    stride *= whole[axis];
  }
  return offset;
}

// One of the ops.
struct Transform {
  int axes;
  bool inverse;
  bool real;

  std::string Name() const {
    return absl::StrCat(inverse ? "I" : "", real ? "R" : "", "FFT", axes == 1 ? "" : absl::StrCat(axes, "D"));
  }
};

// A real transform reads only the leading corner of its input that `fft_length` calls for.
absl::StatusOr<Shape> TransformedShape(ShapeContext& c, Transform t) {
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, t.axes));
  Shape shape = c.input(0);
  if (!t.real) return shape;
  HR_REQUIRE((c.attr<DType>("Treal") == kFloat) == (c.attr<DType>("Tcomplex") == kComplex64), "it cannot go from ",
             c.input_type(0), " to ", c.output_type());
  HR_ASSIGN_OR_RETURN(const Shape signal, SpelledSizes(c, 1, t.axes));
  Shape spectrum = signal;
  if (signal[-1] > 0) spectrum.Set(t.axes - 1, signal[-1] / 2 + 1);
  for (int i = -t.axes; i < 0 && shape.has_rank(); ++i) {
    HR_REQUIRE(shape[i] <= 0 || shape[i] >= (t.inverse ? spectrum : signal)[i], "an input of shape ", c.input(0),
               " is too short for the 'fft_length' ", signal);
    shape.Set(shape.rank() + i, (t.inverse ? signal : spectrum)[i]);
  }
  return shape;
}

template <class T>
Kernel ComplexKernel(PrepareContext& c, Transform t) {
  const int rank = c.output().rank();
  return [passes = Passes<T>(c, c.output(), rank - t.axes, rank, t.inverse)](RunContext& run) {
    passes.Run(run, run.input<std::complex<T>>(0), run.output<std::complex<T>>());
    return absl::OkStatus();
  };
}

// Only the last axis is real. It comes first on the way to the spectrum, and last on the way back.
template <class T>
Kernel RealKernel(PrepareContext& c, Transform t) {
  using Complex = std::complex<T>;
  const int rank = c.output().rank();
  const int64_t length = KnownInts(c, 1).back(), bins = length / 2 + 1;
  const int64_t rows = c.output().num_elements() / c.output()[-1];
  const Shape spectrum = Shape(c.output()).Set(rank - 1, bins);
  const cpu::RealFft<T> fft(length);
  const Passes<T> passes(c, spectrum, rank - t.axes, rank - 1, t.inverse);
  const int64_t scratch = c.Reserve(Dim(c.threads()) * fft.scratch_size() * sizeof(Complex));
  const int64_t corner = t.inverse ? c.Reserve(Dim(rows) * bins * sizeof(Complex)) : 0;
  return [=, input = c.input(0)](RunContext& run) {
    Complex* spectra = t.inverse ? run.scratch<Complex>(corner) : run.output<Complex>();
    if (t.inverse) {
      for (int64_t row = 0; row < rows; ++row) {
        std::copy_n(run.input<Complex>(0) + RowStart(row, spectrum, input), bins, spectra + row * bins);
      }
      passes.Run(run, spectra, spectra);
    }
    run.ParallelFor(rows, kCyclesPerPoint * bins, [&](int64_t begin, int64_t end, int worker) {
      Complex* own = run.scratch<Complex>(scratch) + worker * fft.scratch_size();
      for (int64_t row = begin; row < end; ++row) {
        t.inverse ? fft.Inverse(spectra + row * bins, run.output<T>() + row * length, own)
                  : fft.Forward(run.input<T>(0) + RowStart(row, spectrum, input), spectra + row * bins, own);
      }
    });
    if (!t.inverse) passes.Run(run, spectra, spectra);
    return absl::OkStatus();
  };
}

absl::StatusOr<Kernel> PrepareTransform(PrepareContext& c, Transform t) {
  if (c.input(0).num_elements() == 0) {
    return [dtype = c.output_type(), count = c.output().num_elements()](RunContext& run) {
      FillElements(dtype, nullptr, run.output(), count);
      return absl::OkStatus();
    };
  }
  for (const int64_t length : t.real ? KnownInts(c, 1) : c.output().Sub(c.output().rank() - t.axes).sizes()) {
    HR_RETURN_IF_ERROR(cpu::CheckFftLength(length));
  }
  return Dispatch<FloatTypes>(c.attr<DType>("Tcomplex") == kComplex64 ? kFloat : kDouble,
                              [&]<class T>() { return t.real ? RealKernel<T>(c, t) : ComplexKernel<T>(c, t); });
}

// `x` with zeros behind it, up to this shape.
Value PaddedTo(Value x, Value shape) { return Build("Pad", {x, Stack({ZerosLike(shape), shape - ShapeOf(x)}, 1)}); }

// The adjoint of a transform is its inverse, but for the number of points.
Grads TransformGradient(const GradContext& g, Transform t) {
  const Value lengths = t.real ? g.input(1) : From(ShapeOf(g.dy()), -t.axes);
  const DType complex = g.attr<DType>("Tcomplex");
  const Value points = Cast(Product(Cast(lengths, kDouble)), complex);
  if (!t.real) {
    const Value back = Build(Transform{t.axes, !t.inverse, false}.Name(), {g.dy()});
    return {t.inverse ? back / points : back * points};
  }
  if (!t.inverse) {
    const Value whole = PaddedTo(g.dy(), Concat({Between(ShapeOf(g.dy()), 0, -t.axes), lengths}, 0));
    const Value back = Build(Transform{t.axes, true, false}.Name(), {whole}) * points;
    return {PaddedTo(RealPart(back), ShapeOf(g.input(0)))};
  }
  // Each bin stands for its mirror image too, unless it is its own.
  const Value back = Build(Transform{t.axes, false, true}.Name(), {g.dy(), lengths}, {{"Tcomplex", complex}});
  const Value doubled_bins = 2 * Iota(At(ShapeOf(back), -1));
  const Value mirrored = Both(doubled_bins > 0, doubled_bins < At(lengths, -1));
  return {PaddedTo(back * Cast(1 + Cast(mirrored, kInt32), complex) / points, ShapeOf(g.input(0)))};
}

Op Fourier(Transform t) {
  Op op(t.Name(), !t.real     ? "input: Tcomplex -> output: Tcomplex"
                  : t.inverse ? "input: Tcomplex, fft_length: int32 -> output: Treal"
                              : "input: Treal, fft_length: int32 -> output: Tcomplex");
  if (t.real) op.Type("Treal", {kFloat, kDouble}, kFloat).DecidedBy({"fft_length"});
  return op.Type("Tcomplex", kComplexes, kComplex64)
      .ShapeRule([t](ShapeContext& c) { return TransformedShape(c, t); })
      .Cpu([t](PrepareContext& c) { return PrepareTransform(c, t); })
      .Gradient([t](const GradContext& g) { return TransformGradient(g, t); });
}

const RegisteredOp kFFT = Fourier({.axes = 1});
const RegisteredOp kFFT2D = Fourier({.axes = 2});
const RegisteredOp kFFT3D = Fourier({.axes = 3});
const RegisteredOp kIFFT = Fourier({.axes = 1, .inverse = true});
const RegisteredOp kIFFT2D = Fourier({.axes = 2, .inverse = true});
const RegisteredOp kIFFT3D = Fourier({.axes = 3, .inverse = true});
const RegisteredOp kRFFT = Fourier({.axes = 1, .real = true});
const RegisteredOp kRFFT2D = Fourier({.axes = 2, .real = true});
const RegisteredOp kRFFT3D = Fourier({.axes = 3, .real = true});
const RegisteredOp kIRFFT = Fourier({.axes = 1, .inverse = true, .real = true});
const RegisteredOp kIRFFT2D = Fourier({.axes = 2, .inverse = true, .real = true});
const RegisteredOp kIRFFT3D = Fourier({.axes = 3, .inverse = true, .real = true});

}  // namespace
}  // namespace hr::ops
