// Fits a small network to a sine wave, from C++ alone.
#include <cmath>
#include <iostream>
#include <string>
#include <vector>

#include "headrace.h"

hr::Value Dense(const std::string& name, hr::Value x, int units, int seed) {
  hr::Graph& graph = x.graph();
  const hr::Scope scope(graph, {.name = name});
  const hr::Value weights = graph.Variable("weights", hr::GlorotUniform(graph, {x.shape()[1], units}, {.seed = seed}));
  return hr::MatMul(x, weights) + graph.Variable("bias", hr::Filled(graph, {units}, 0));
}

absl::Status Fit() {
  hr::Graph graph;
  const hr::Value x = graph.Placeholder("x", hr::kFloat, {-1, 1});
  const hr::Value y = graph.Placeholder("y", hr::kFloat, {-1, 1});
  const hr::Value prediction = Dense("output", hr::Tanh(Dense("hidden", x, 16, /*seed=*/1)), 1, /*seed=*/2);
  const hr::Value loss = hr::Mean(hr::Square(prediction - y));
  const hr::Value rate = graph.Placeholder("rate", hr::kFloat, {});
  const hr::Node* step = hr::Adam(rate).Minimize(loss);

  constexpr int kPoints = 61;
  std::vector<float> xs(kPoints), ys(kPoints);
  for (int i = 0; i < kPoints; ++i) {
    xs[i] = static_cast<float>(i) / 10 - 3;
    ys[i] = std::sin(xs[i]);
  }
  const hr::Tensor inputs = hr::Tensor::Of<float>({kPoints, 1}, xs), targets = hr::Tensor::Of<float>({kPoints, 1}, ys);

  hr::Session session(graph);
  HR_RETURN_IF_ERROR(session.Run({}, {}, {graph.Initializer()}).status());
  constexpr int kSteps = 3000;
  for (int i = 0; i <= kSteps; ++i) {
    // At a constant rate, Adam keeps jumping out of the minimum.
    const float now = 0.02f * static_cast<float>(kSteps - i) / kSteps;
    const std::vector<hr::Feed> data = {{x, inputs}, {y, targets}, {rate, hr::Tensor::Scalar(now)}};
    HR_ASSIGN_OR_RETURN(const std::vector<hr::Tensor> results, session.Run(data, {loss}, {step}));
    if (i % 500 == 0) std::cout << "step " << i << ": loss " << results[0].Preview() << "\n";
  }

  HR_ASSIGN_OR_RETURN(const auto results, session.Run({{x, hr::Tensor::Of<float>({1, 1}, {1})}}, {prediction}));
  std::cout << "sin(1) is about " << results[0].values<float>()[0] << "\n";
  return absl::OkStatus();
}

int main() {
  const absl::Status status = Fit();
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
