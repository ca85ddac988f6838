#include "train/initializers.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "core/elements.h"
#include "graph/build_state.h"

namespace hr {
namespace {

Value SizesOf(Graph& graph, const Shape& shape) {
  if (!shape.known()) return FaultIn(graph, Invalid("an initial value cannot have the shape ", shape));
  return graph.Constant(FromInts(kInt64, {shape.rank()}, shape.sizes()));
}

Value Draw(Graph& graph, std::string op, const Shape& shape, const RandomOptions& options) {
  return Build(std::move(op), {SizesOf(graph, shape)}, {{"dtype", options.dtype}, {"seed", options.seed}});
}

// How many inputs one output reads, and how many outputs one input feeds.
struct Fans {
  explicit Fans(const Shape& shape) {
    const int rank = shape.rank();
    if (rank < 1) return;
    const double window = rank > 2 ? static_cast<double>(shape.Sub(0, rank - 2).num_elements()) : 1;
    in = std::max(1.0, window * static_cast<double>(shape[std::max(rank - 2, 0)]));
    out = std::max(1.0, window * static_cast<double>(shape[-1]));
  }

  double in = 1;
  double out = 1;
};

}  // namespace

Value Filled(Graph& graph, const Shape& shape, double value, DType dtype) {
  return Build("Fill", {SizesOf(graph, shape), value}, {{"T", dtype}});
}

Value RandomUniform(Graph& graph, const Shape& shape, double low, double high, const RandomOptions& options) {
  return Draw(graph, "RandomUniform", shape, options) * (high - low) + low;
}

Value RandomNormal(Graph& graph, const Shape& shape, double stddev, const RandomOptions& options) {
  return Draw(graph, "RandomStandardNormal", shape, options) * stddev;
}

Value TruncatedNormal(Graph& graph, const Shape& shape, double stddev, const RandomOptions& options) {
  return Draw(graph, "TruncatedNormal", shape, options) * stddev;
}

Value GlorotUniform(Graph& graph, const Shape& shape, const RandomOptions& options) {
  const Fans fans(shape);
  const double limit = std::sqrt(6 / (fans.in + fans.out));
  return RandomUniform(graph, shape, -limit, limit, options);
}

Value HeNormal(Graph& graph, const Shape& shape, const RandomOptions& options) {
  constexpr double kTruncatedStddev = 0.87962566103423978;  // of a standard normal cut off at 2
  return TruncatedNormal(graph, shape, std::sqrt(2 / Fans(shape).in) / kTruncatedStddev, options);
}

}  // namespace hr
