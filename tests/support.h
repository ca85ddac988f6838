// Helpers of the C++ tests.
#pragma once

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "headrace.h"

namespace hr::test {

// The value of what must not fail.
template <class T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) internal::CheckFailed(__FILE__, __LINE__, result.status().message());
  return *std::move(result);
}

template <class T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  return result.status().ToString();
}

inline std::string Text(const Tensor& tensor) { return absl::StrCat(tensor); }

inline Tensor Filled(Shape shape, float value) {
  Tensor tensor = Must(Tensor::Allocate(kFloat, std::move(shape)));
  std::ranges::fill(tensor.values<float>(), value);
  return tensor;
}

struct TestGraph : Graph {
  Value Node(std::string op, Values inputs, Attrs attrs = {}) {
    return Must(Add({.op = std::move(op), .inputs = std::move(inputs), .attrs = std::move(attrs)}))->output();
  }
  Value Input(std::string name, Shape shape, DType dtype = kFloat) {
    const Attrs attrs = {{"dtype", dtype}, {"shape", std::move(shape)}};
    return Must(Add({.op = "Placeholder", .attrs = attrs, .name = std::move(name)}))->output();
  }
  Value Const(const Tensor& value) { return Node("Const", {}, {{"dtype", value.dtype()}, {"value", value}}); }
  Value List(const std::vector<int32_t>& values) { return Const(Tensor::Of<int32_t>({std::ssize(values)}, values)); }
};

}  // namespace hr::test
