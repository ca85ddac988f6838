// Makes the nodes of a raised graph. Each is a copy of one of the user's, in whose name its errors are reported.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/editor.h"
#include "graph/region.h"

namespace hr {

class Sketch {
 public:
  // The node as it is, without its edges.
  Node& Copy(const Node& origin, Region* region);
  // Another op. Its outputs are for the caller to give.
  Node& Add(const Node& origin, Region* region, NodeSpec spec);
  // These have one output.
  Node& Identity(const Node& origin, Region* region, Value input, TensorInfo info);
  Value Constant(const Node& origin, Region* region, Tensor value);
  // What stands for a dead value, which nobody reads; and one that fails the run.
  Value Absent(const Node& origin, Region* region, DType dtype);
  Value Failure(const Node& origin, Region* region, DType dtype, const std::string& message);

  // A While or an If that is run for its effects and for the outputs that are read, and no others.
  Node& Flow(const Node& origin, Region* region, bool repeats);

  size_t size() const { return parts_.size(); }
  std::vector<std::shared_ptr<void>> Finish() && { return std::move(parts_); }

 private:
  Value WithOutput(Node& node, TensorInfo info);

  std::vector<std::shared_ptr<void>> parts_;
};

}  // namespace hr
