// How nodes and tensors cross into Python, and how a file adds its functions to the module.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "absl/time/time.h"
#include "graph/gradient.h"
#include "python/binding/errors.h"

namespace hr::python {

// A node's handle does not keep its graph alive; the package's Operation does.
struct NodeHandle {
  const Node* node;
};
using Output = std::pair<NodeHandle, int>;
using Size = std::variant<int64_t, std::string>;  // -1 if it is unknown, or else its name
using Sizes = std::optional<std::vector<Size>>;   // None for an unknown rank

template <class Range, class Fn>
auto Map(const Range& range, Fn fn) {
  std::vector<std::decay_t<decltype(fn(*range.begin()))>> results;
  results.reserve(range.size());
  for (const auto& item : range) results.push_back(fn(item));
  return results;
}

inline NodeHandle ToHandle(const Node* node) { return {node}; }
inline const Node* ToNode(NodeHandle handle) { return handle.node; }
inline Output ToOutput(Value value) { return {{value.node}, value.index}; }
inline Value ToValue(const Output& output) { return output.first.node->output(output.second); }
inline std::string ToString(nb::handle bytes) { return {nb::cast<nb::bytes>(bytes).c_str(), nb::len(bytes)}; }
inline nb::bytes ToBytes(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

// As in TensorFlow, 0 means none.
inline absl::Duration ToTimeout(int64_t milliseconds) {
  return milliseconds > 0 ? absl::Milliseconds(milliseconds) : absl::InfiniteDuration();
}
inline Shape ToShape(const Sizes& sizes) {
  if (!sizes) return Shape::Unknown();
  Shape shape;
  for (const Size& size : *sizes) shape.Append(size.index() == 0 ? std::get<0>(size) : Dim::Named(std::get<1>(size)));
  return shape;
}
inline Sizes ToSizes(const Shape& shape) {
  if (!shape.has_rank()) return std::nullopt;
  std::vector<Size> sizes(shape.sizes().begin(), shape.sizes().end());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape.dim(axis).named()) sizes[axis] = std::string(shape.dim(axis).name());
  }
  return sizes;
}

// A Grad is a list of no tensors, one, or three.
inline std::vector<Output> FromGrad(const Grad& grad) {
  return Map(!grad           ? Values()
             : grad.sparse() ? Values{grad.values, grad.indices, grad.dense_shape}
                             : Values{grad.values},
             ToOutput);
}
inline Grad ToGrad(const std::vector<Output>& parts) {
  const Values values = Map(parts, ToValue);
  return values.empty() ? Grad() : values.size() == 1 ? Grad(values[0]) : Grad(values[0], values[1], values.at(2));
}

// Its function is called when the module is imported.
struct Binding {
  explicit Binding(void (*bind)(nb::module_&)) noexcept;
};

}  // namespace hr::python
