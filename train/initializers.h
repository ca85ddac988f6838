// First values for variables: `graph.Variable("w", hr::GlorotUniform(graph, {784, 10}))`.
//
// The shapes must be known. Mistakes follow the rules of graph/build.h.
#pragma once

#include <cstdint>

#include "graph/build.h"

namespace hr {

Value Filled(Graph& graph, const Shape& shape, double value, DType dtype = kFloat);

struct RandomOptions {
  DType dtype = kFloat;
  // With 0, each session draws other numbers.
  int64_t seed = 0;
};

// In [low, high).
Value RandomUniform(Graph& graph, const Shape& shape, double low, double high, const RandomOptions& options = {});
// These two have mean 0. The second draws again what lies beyond twice `stddev`.
Value RandomNormal(Graph& graph, const Shape& shape, double stddev, const RandomOptions& options = {});
Value TruncatedNormal(Graph& graph, const Shape& shape, double stddev, const RandomOptions& options = {});

// For weights whose last two axes are inputs and outputs, after those of any window. The variance is
// 2 / (fan in + fan out), and 2 / fan in.
Value GlorotUniform(Graph& graph, const Shape& shape, const RandomOptions& options = {});
Value HeNormal(Graph& graph, const Shape& shape, const RandomOptions& options = {});

}  // namespace hr
