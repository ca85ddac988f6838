// Runs examples/xor.pbtxt, or any graph with a float matrix x and an output y.
#include <iostream>

#include "headrace.h"

absl::Status RunGraph(const std::string& path) {
  hr::Graph graph;
  HR_RETURN_IF_ERROR(hr::ReadGraph(graph, path).status());

  hr::Session session(graph);
  const hr::Tensor x = hr::Tensor::Of<float>({4, 2}, {0, 0, 0, 1, 1, 0, 1, 1});
  HR_ASSIGN_OR_RETURN(const std::vector<hr::Tensor> results, session.Run({{"x", x}}, {"y"}));

  for (const float y : results[0].values<float>()) std::cout << y << "\n";
  return absl::OkStatus();
}

int main(int argc, char** argv) {
  const absl::Status status = RunGraph(argc > 1 ? argv[1] : "examples/xor.pbtxt");
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
