// Helpers of the benchmarks.
#pragma once

#include <random>
#include <string>

#include "benchmark/benchmark.h"
#include "headrace.h"

namespace hr::bench {

inline Tensor Random(Shape shape, float scale = 1) {
  static std::mt19937 random;  // NOLINT(bugprone-random-generator-seed)
  Tensor tensor = Tensor::Allocate(kFloat, std::move(shape)).value();
  for (float& x : tensor.values<float>()) x = std::uniform_real_distribution<float>(-scale, scale)(random);
  return tensor;
}

// A graph with one input.
class Model {
 public:
  explicit Model(const Shape& shape)
      : feed_(Random(shape)), input_(Node("Placeholder", {}, {{"dtype", kFloat}, {"shape", shape}})) {}

  Value input() const { return input_; }
  Value Node(std::string op, Values inputs, Attrs attrs = {}) {
    return graph_.Add({std::move(op), std::move(inputs), std::move(attrs)}).value()->output();
  }
  Value Const(const Tensor& value) { return Node("Const", {}, {{"dtype", value.dtype()}, {"value", value}}); }

  // Times warm runs.
  void Time(benchmark::State& state, Value output, const SessionOptions& options = {}) const {
    Session session(graph_, options);
    const Callable call = session.MakeCallable({input_}, {output}).value();
    HR_CHECK(call({feed_}).ok());
    while (state.KeepRunning()) HR_CHECK(call({feed_}).ok());
  }

 private:
  Graph graph_;
  Tensor feed_;
  Value input_;
};

}  // namespace hr::bench
