#include "ops/cuda/trials.h"

#include <array>
#include <string>

#include "absl/strings/str_format.h"
#include "core/memory.h"

namespace hr::cuda {
namespace {

using absl::StrCat;
using absl::StrFormat;

std::string Text(DType dtype, Precision precision) {
  constexpr std::array kNames = {"", " as TF32", " as float16", " as bfloat16"};
  return StrCat(dtype, kNames[static_cast<int>(precision)]);
}

std::string Text(const gpu::Product::Matrix& matrix) {
  return StrCat(matrix.rows, "x", matrix.columns, matrix.transposed ? " transposed" : "", " every ",
                matrix.batch_stride);
}

std::string Text(const gpu::Windows& windows) {
  std::string text = StrCat("batch ", windows.batch, ", channels ", windows.channels);
  for (const gpu::Windows::Axis& axis : windows.axes) {
    absl::StrAppendFormat(&text, ", %d to %d (w%d s%d d%d p%d)", axis.input, axis.output, axis.window, axis.stride,
                          axis.dilation, axis.padding);
  }
  return text;
}

}  // namespace

Trial TrialOf(const gpu::Product& job) {
  const auto elements = [&](const gpu::Product::Matrix& matrix) {
    return (job.batch - 1) * matrix.batch_stride + matrix.rows * matrix.columns;
  };
  return {.name = StrCat("product of ", Text(job.dtype, job.precision), ", batch ", job.batch, ", ", Text(job.a),
                         " by ", Text(job.b), job.bias ? ", bias" : "", job.relu ? ", relu" : ""),
          .library = kCublas,
          .dtype = job.dtype,
          .elements = {elements(job.a), elements(job.b), job.bias ? job.m : 0, job.count()},
          .result = 3,
          .terms = job.k,
          .trusted = true};
}

Trial TrialOf(const gpu::Convolution& job) {
  constexpr std::array kNames = {"image's gradient", "filter's gradient", "convolution"};
  const gpu::Windows& windows = job.windows;
  const int64_t per_filter = windows.taps() * (windows.channels / job.groups);
  return {.name = StrCat(kNames[job.result], " of ", Text(job.dtype, job.precision), ", filters ", job.filters,
                         ", groups ", job.groups, ", ", Text(windows)),
          .library = kCudnn,
          .dtype = job.dtype,
          .elements = {windows.inputs() * windows.channels, job.filters * per_filter, windows.outputs() * job.filters},
          .result = job.result,
          .terms = CeilDiv(windows.outputs() * job.filters * per_filter, job.count()),
          .trusted = true};
}

Trial TrialOf(const gpu::Pool& job) {
  constexpr std::array kNames = {"average", "maximum", "maximum number"};
  return {.name = StrCat("pooled ", kNames[job.kind], " of ", job.dtype, ", ", Text(job.windows)),
          .library = kCudnn,
          .dtype = job.dtype,
          .elements = {job.windows.inputs() * job.windows.channels, job.count()},
          .result = 1,
          .terms = job.windows.taps(),
          .extremes = true};
}

Trial TrialOf(const gpu::PoolGradient& job) {
  const int64_t inputs = job.windows.inputs() * job.windows.channels;
  const int64_t outputs = job.windows.outputs() * job.windows.channels;
  return {.name = StrCat("pooling's gradient ", static_cast<int>(job.kind), " of ", job.dtype, ", ", Text(job.windows)),
          .library = kCudnn,
          .dtype = job.dtype,
          .elements = {job.kind == gpu::PoolGradient::kAverage ? 0 : inputs,
                       job.kind == gpu::PoolGradient::kAtMax ? inputs : outputs, job.count()},
          .result = 2,
          .terms = job.windows.taps()};
}

Trial TrialOf(const gpu::LayerNorm& job) {
  return {.name = StrFormat("layer norm, %dx%d, epsilon %.9g", job.rows, job.width, job.epsilon),
          .library = kCudnn,
          .dtype = job.dtype,
          .elements = {job.rows * job.width, job.width, job.width, job.rows * job.width},
          .result = 3,
          .terms = 1};
}

Trial TrialOf(const gpu::Attention& job) {
  const int64_t keys = job.batch * job.heads * job.keys * job.depth;
  return {.name = StrFormat("attention of %s, batch %d, heads %d, queries %d, keys %d, depth %d, scale %.9g",
                            Text(job.dtype, job.precision), job.batch, job.heads, job.queries, job.keys, job.depth,
                            job.scale),
          .library = kCudnn,
          .dtype = job.dtype,
          .elements = {job.count(), keys, keys, 0, job.count()},
          .result = 4,
          .terms = job.keys * job.depth};
}

}  // namespace hr::cuda
