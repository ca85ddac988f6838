// A user's program, which has a zlib and a protobuf of its own, and uses its system's C++ library beside the engine's.
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <thread>

#include "c/headrace_c.h"
#include "headrace.h"

// The engine calls functions of these names, and must not reach these.
extern "C" int inflate() { std::abort(); }
extern "C" int deflate() { std::abort(); }
namespace google::protobuf::internal {
struct DescriptorTable;
void AddDescriptors(const DescriptorTable*) { std::abort(); }
}  // namespace google::protobuf::internal

namespace {

const hr::RegisteredOp kThrows = hr::Op("Throws", "x: float32 -> y: float32")
                                     .ShapeRule([](hr::ShapeContext& c) { return c.input(0); })
                                     .Cpu([](hr::PrepareContext&) -> absl::StatusOr<hr::Kernel> {
                                       throw std::runtime_error((std::ostringstream() << 1.5).str());
                                     });

// Its node `y` is a Throws.
void CallFromC(const char* path) {
  hr_model* model = nullptr;
  hr_tensor* result = nullptr;
  const char* name = "y";
  hr_error* error = hr_model_load(path, nullptr, &model);
  if (error == nullptr) error = hr_model_run(model, nullptr, nullptr, nullptr, 0, &name, &result, 1, nullptr, 0);
  std::cout << hr_error_code(error) << " " << hr_error_message(error) << "\n";
  hr_error_free(error);
  hr_model_free(model);
}

absl::Status Run(const char* plugin) {
  HR_RETURN_IF_ERROR(hr::LoadPlugin(plugin));
  hr::Graph graph;
  const hr::Scope scope(graph);
  const hr::Value x = graph.Placeholder("x", hr::kFloat, {"batch", 2});
  const hr::Value y = hr::Build(
      "BlockSparseMatMul", {x, hr::Tensor::Of<float>({1, 1, 2}, {0.5F, 2}), hr::Tensor::Of<int32_t>({1, 2}, {1, 0})},
      {{"grid", hr::Shape({2, 1})}});
  HR_ASSIGN_OR_RETURN(const hr::Grads grads, hr::Gradients({y}, {x}));
  const hr::Value png = hr::Build("EncodePng", {hr::Tensor::Of<uint8_t>({1, 2, 1}, {7, 9})});
  const hr::Value pixels = hr::Build("DecodePng", {png});

  hr::Session session(graph);
  absl::StatusOr<std::vector<hr::Tensor>> results;
  std::thread([&] {
    results = session.Run({{x, hr::Tensor::Of<float>({1, 2}, {1, 3})}}, {y, grads[0].Dense(), pixels});
  }).join();
  HR_RETURN_IF_ERROR(results.status());
  for (const hr::Tensor& result : *results) std::cout << absl::StrCat(result) << "\n";
  std::cout << session.Run({}, {"absent"}).status().code() << "\n";
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const absl::Status status = Run(argv[1]);
  CallFromC(argv[2]);
  std::cerr << status.message();
  return status.ok() ? 0 : 1;
}
