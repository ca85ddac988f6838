#include <algorithm>

#include "ops/gpu/primitives.h"

namespace hr::gpu {
namespace {

Windows WindowsOf(const cpu::Sliding& sliding) {
  Windows windows = {sliding.batch, sliding.channels};
  for (int i = 0; const auto& [input, output, window, stride, dilation, padding] : sliding.axes)
    windows.axes[i++] = {input, output, window, stride, dilation, padding};
  return windows;
}

// cuDNN pads both ends of an axis alike. Where that will not do, it gets a copy of the image with just the pixels that
// the windows cover.
class Padded {
 public:
  explicit Padded(const Windows& given) : windows(given), given_(given) {
    for (Windows::Axis& axis : windows.axes) {
      if (axis.IsSymmetric()) continue;
      axis.padding = 0;
      axis.input = axis.At(axis.output - 1, axis.window - 1) + 1;
    }
  }

  bool differs() const { return windows != given_; }
  int64_t elements() const { return windows.inputs() * windows.channels; }

  // From the image to the padded one, or back. What the source lacks is zero.
  void AddCopy(Launches& launches, DType dtype, Arg image, Arg padded, bool back) const {
    cpu::Strided outer = {Strides(ShapeOf(given_))}, inner = {Strides(ShapeOf(windows))};
    Ints sizes = ShapeOf(windows).sizes();
    for (int i = 0; i < 3; ++i) {
      const int64_t shift = given_.axes[i].padding - windows.axes[i].padding, first = std::max<int64_t>(-shift, 0);
      sizes[i + 1] = std::max<int64_t>(std::min(given_.axes[i].input, windows.axes[i].input - shift) - first, 0);
      outer.offset += first * outer.strides[i + 1];
      inner.offset += (first + shift) * inner.strides[i + 1];
    }
    AddZeros(launches, dtype, ShapeOf(back ? given_ : windows).num_elements(), back ? image : padded);
    gpu::AddCopy(launches, dtype, sizes, back ? padded : image, back ? inner : outer, back ? image : padded,
                 back ? outer : inner);
  }

  Windows windows;

 private:
  static Shape ShapeOf(const Windows& w) {
    return {w.batch, w.axes[0].input, w.axes[1].input, w.axes[2].input, w.channels};
  }

  Windows given_;
};

void AddTransposition(Launches& launches, DType dtype, int64_t rows, int64_t columns, Arg source, Arg target) {
  AddCopy(launches, dtype, {columns, rows}, source, {{1, columns}}, target, {{rows, 1}});
}

// Input 1 with its last axis first, as cuDNN wants it. A constant is turned once, on the host.
Arg TurnedFilter(Launches& launches, int64_t filters) {
  PrepareContext& c = launches.context();
  const DType dtype = c.output_type();
  const int64_t count = c.input(1).num_elements(), rows = count / filters;
  if (c.value(1) == nullptr) {
    const Arg turned = launches.Scratch(count, dtype);
    AddTransposition(launches, dtype, rows, filters, In(1), turned);
    return turned;
  }
  const auto turn = [&]() -> absl::StatusOr<Tensor> {
    HR_ASSIGN_OR_RETURN(const Tensor turned, Tensor::Allocate(dtype, {filters, rows}));
    cpu::CopyBlock(dtype, SizeOf(dtype), static_cast<const char*>(c.value(1)->raw()), static_cast<char*>(turned.raw()),
                   {filters, {1, rows}}, {rows, {filters, 1}});
    return QueueOf(c)->CopyIn(turned, Purpose::kConstant);
  };
  const std::string layout = absl::StrCat("turned ", dtype, c.input(1), QueueOf(c)->options().name);
  return launches.Constant(Preparation::Of(c).constants->Layout(*c.value(1), layout, turn));
}

}  // namespace

// Of the image, the filter and the output, the two that are read are the inputs with those numbers.
absl::StatusOr<Kernel> PrepareConvolution(PrepareContext& c, Convolution::Result result, const cpu::Sliding& sliding,
                                          int64_t groups, int64_t filters) {
  const DType dtype = c.output_type();
  const int first = result == Convolution::kImage ? 1 : 0, second = result == Convolution::kOutput ? 1 : 2;
  Launches launches(c);
  if (c.input(first).num_elements() == 0 || c.input(second).num_elements() == 0) {
    AddZeros(launches, dtype, c.output().num_elements(), Out());
    AddProgram(launches);
    return launches.Finish();
  }

  const Padded padded(WindowsOf(sliding));
  const Convolution job = {dtype, PrecisionOf(c, first, second), result, padded.windows, groups, filters};
  const Arg given = result == Convolution::kImage ? Out() : In(0);
  const Arg image = padded.differs() ? launches.Scratch(padded.elements(), dtype) : given;
  const Arg filter =
      result == Convolution::kFilter ? launches.Scratch(job.count(), dtype) : TurnedFilter(launches, filters);
  if (padded.differs() && result != Convolution::kImage) padded.AddCopy(launches, dtype, given, image, false);
  launches.Add(job, {image, filter, result == Convolution::kOutput ? Out() : In(2)});
  if (padded.differs() && result == Convolution::kImage) padded.AddCopy(launches, dtype, given, image, true);
  if (result == Convolution::kFilter) AddTransposition(launches, dtype, filters, job.count() / filters, filter, Out());
  AddProgram(launches);
  return launches.Finish();
}

absl::StatusOr<Kernel> PreparePool(PrepareContext& c, const cpu::Sliding& sliding, bool average) {
  const Pool::Kind kind = average ? Pool::kAverage : c.input(0).rank() == 4 ? Pool::kMaxOfNumbers : Pool::kMax;
  return Launches(c).Add(Pool{c.output_type(), kind, WindowsOf(sliding)}, {In(0), Out()}).Finish();
}

absl::StatusOr<Kernel> PreparePoolGradient(PrepareContext& c, const cpu::Sliding& sliding, cpu::PoolGradient kind) {
  const bool average = kind == cpu::PoolGradient::kAverage;
  const PoolGradient job = {c.output_type(),
                            average                           ? PoolGradient::kAverage
                            : kind == cpu::PoolGradient::kMax ? PoolGradient::kMax
                                                              : PoolGradient::kAtMax,
                            WindowsOf(sliding)};
  Launches launches(c);
  if (c.input(average ? 1 : 2).num_elements() == 0) {
    AddZeros(launches, job.dtype, job.count(), Out());
    return launches.Finish();
  }
  return launches.Add(job, {average ? kNull : In(0), In(average ? 1 : 2), Out()}).Finish();
}

}  // namespace hr::gpu
