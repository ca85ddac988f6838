// Backpropagation. A gradient is more nodes in the same graph, so it can be differentiated again.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "graph/build.h"

namespace hr {

// The gradient of one tensor: nothing, a tensor of the same shape, or some of its rows.
struct Grad {
  Grad() = default;
  Grad(Value dense) : values(dense) {}
  Grad(Value rows, Value indices, Value dense_shape) : values(rows), indices(indices), dense_shape(dense_shape) {}

  explicit operator bool() const { return values.node != nullptr; }
  bool sparse() const { return indices.node != nullptr; }
  // As a whole tensor. There must be a gradient.
  Value Dense() const;

  Value values;
  Value indices;      // a vector, with the place of each row. Rows with the same index add up.
  Value dense_shape;  // a vector
};
using Grads = std::vector<Grad>;

// What an op's gradient function sees. It returns a Grad for each input, and may leave out the last ones.
// To refuse, it returns a Fault.
class GradContext {
 public:
  GradContext(const Node& node, Grads grads, std::vector<bool> needed)
      : node_(node), grads_(std::move(grads)), needed_(std::move(needed)) {}

  const Node& node() const { return node_; }
  int num_inputs() const { return static_cast<int>(needed_.size()); }
  // A negative index counts from the end.
  Value input(int i) const { return node_.inputs()[i < 0 ? i + num_inputs() : i]; }
  Value output(int i = 0) const { return node_.output(i); }
  template <class T>
  const T& attr(std::string_view name) const {
    return node_.attr<T>(name);
  }

  // The gradient of an output as a whole tensor, which is zeros if nothing flows into it.
  Value dy(int i = 0) const { return grads_[i] ? grads_[i].Dense() : ZerosLike(output(i)); }
  // The same as it arrived: perhaps nothing, perhaps sparse.
  const Grad& grad(int i = 0) const { return grads_[i]; }
  // Whether an input's gradient will be used. What is not used never runs, so this only saves nodes.
  bool needs(int i) const { return needed_[i]; }

 private:
  const Node& node_;
  Grads grads_;
  std::vector<bool> needed_;
};

using GradientFunction = std::function<Grads(const GradContext&)>;

struct GradientOptions {
  // The gradient of each y. Where there is none, it is all ones.
  Grads seeds;
  // Tensors to treat as constants.
  Values stop;
  // Asked for the gradient function of each node on the way. It returns null to use the op's own.
  std::function<GradientFunction(const Node&)> custom;
  std::string name = "gradients";
};

// The gradient of the sum of `ys` with respect to each of `xs`; nothing where there is no dependence. An op on the way
// that has no gradient gives kNotFound.
absl::StatusOr<Grads> Gradients(const Values& ys, const Values& xs, const GradientOptions& options = {});

// For the gradient of an op that broadcast `x`: sums `dy` back to the shape of `x`.
Value Unbroadcast(Value dy, Value x);

}  // namespace hr
