// What a lowering sees: one node, and a way to build others in its place. The functions of graph/build.h add to it too.
#pragma once

#include <string>

#include "graph/graph.h"

namespace hr {

class Rewrite {
 public:
  // It has been checked, and its inputs have already been rewritten.
  virtual const Node& node() const = 0;
  Value input(int i) const { return node().inputs()[i]; }
  template <class T>
  const T& attr(std::string_view name) const {
    return node().attr<T>(name);
  }

  // Adds a node, which is lowered in turn, and returns its outputs. An error in it fails the run in the name of
  // node(), so a lowering need not check.
  virtual Values AddAll(std::string op, Values inputs, Attrs attrs) = 0;
  Value Add(std::string op, Values inputs, Attrs attrs = {}) {
    return AddAll(std::move(op), std::move(inputs), std::move(attrs)).at(0);
  }
  Value Constant(Tensor value) { return Add("Const", {}, {{"dtype", value.dtype()}, {"value", std::move(value)}}); }

 protected:
  ~Rewrite() = default;
};

}  // namespace hr
