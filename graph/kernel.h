// What an op's shape rule and kernel see. A step has two phases: it is prepared once for its shapes, and the
// closure that results is then run many times, by many threads at once.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "graph/graph.h"

namespace hr {

class DeviceWork;
class Stop;
struct Observer;
struct Preparation;

// A node, with what is known of its inputs and outputs. A negative input index counts from the end.
class NodeContext {
 public:
  NodeContext(const Node& node, absl::Span<const internal::TensorInfo* const> inputs,
              absl::Span<internal::TensorInfo> outputs)
      : node_(node), inputs_(inputs), outputs_(outputs) {}

  const Node& node() const { return node_; }
  template <class T>
  const T& attr(std::string_view name) const {
    return node_.attr<T>(name);
  }

  int num_inputs() const { return static_cast<int>(node_.inputs().size()); }
  int num_outputs() const { return static_cast<int>(outputs_.size()); }
  const Shape& input(int i) const { return info(i).shape; }
  DType input_type(int i) const { return info(i).dtype; }
  const Shape& output(int i = 0) const { return outputs_[i].shape; }
  DType output_type(int i = 0) const { return outputs_[i].dtype; }

  // The input's value, if it is known. When a step is prepared, that holds for constants and for the inputs named
  // in Op::DecidedBy, and the closure will meet no other value.
  const Tensor* value(int i) const { return info(i).has_value() ? &info(i).value : nullptr; }
  // The same, for an input of integers.
  std::optional<Ints> ints(int i) const;

 protected:
  const internal::TensorInfo& info(int i) const { return *inputs_[i < 0 ? i + num_inputs() : i]; }

  const Node& node_;
  absl::Span<const internal::TensorInfo* const> inputs_;
  absl::Span<internal::TensorInfo> outputs_;
};

// A shape rule is its op's only validator. It runs on partly known shapes when the graph is built, and again on
// wholly known ones before the kernel is prepared.
class ShapeContext : public NodeContext {
 public:
  using NodeContext::NodeContext;

  // The input's shape with this rank, or an error that names the input.
  absl::StatusOr<Shape> WithRank(int i, int rank) const;
  absl::Status RequireRank(int i, int rank) const { return WithRank(i, rank).status(); }
  absl::Status RequireMinRank(int i, int rank) const;

  // The shape that an input's elements spell, as far as they are known. A negative size is an error.
  absl::StatusOr<Shape> SpelledShape(int i) const;

  void set_output(int i, Shape shape) { outputs_[i].shape = std::move(shape); }
  // An output whose value is set here needs no kernel.
  void set_value(int i, Tensor value);
  // The output is this input: all that is known of one holds for the other.
  void Forward(int input, int output) { outputs_[output] = info(input); }

 private:
  friend struct PartialInts;
};

class PrepareContext : public NodeContext {
 public:
  PrepareContext(const NodeContext& node, Preparation& preparation) : NodeContext(node), preparation_(preparation) {}

  // The most workers that ParallelFor will use.
  int threads() const;

  // Sets aside working memory for each run, and returns its offset for RunContext::scratch.
  int64_t Reserve(Dim bytes);

  // The output is the input's own elements, from element `offset` on. Either all outputs are views, and the kernel
  // is null, or none is.
  void View(int output, int input, int64_t offset = 0);

 private:
  friend struct Preparation;

  Preparation& preparation_;
};

namespace internal {
struct RunState {
  void** data = nullptr;      // by slot
  Tensor* tensors = nullptr;  // by slot, for those that own their memory
  const int* inputs = nullptr;
  const int* outputs = nullptr;
  char* scratch = nullptr;
  int threads = 1;
  Stop* stop = nullptr;
  DeviceWork* devices = nullptr;
  Observer* observer = nullptr;  // null unless the run is being debugged or timed
};
}  // namespace internal

// The buffers of one run of one step. They are aligned for their element type, and no more.
class RunContext {
 public:
  explicit RunContext(const internal::RunState& state) : state_(state) {}

  template <class T = void>
  const T* input(int i) const {
    return static_cast<const T*>(state_.data[state_.inputs[i]]);
  }
  template <class T = void>
  T* output(int i = 0) const {
    return static_cast<T*>(state_.data[state_.outputs[i]]);
  }
  template <class T = void>
  T* scratch(int64_t offset) const {
    return reinterpret_cast<T*>(state_.scratch + offset);
  }

  // For an output whose shape depends on the data, and which the shape rule therefore left open.
  absl::Status AllocateOutput(int i, DType dtype, Shape shape);

  // Calls `fn` on ranges that cover [0, count). `cost` is a rough count of cycles per item: little work stays on this
  // thread. No two calls share a `worker` at a time. If the run is stopped, some ranges are left out.
  void ParallelFor(int64_t count, int64_t cost, absl::FunctionRef<void(int64_t begin, int64_t end, int worker)> fn);

  // Whether the run was cancelled or is overdue. A long loop outside ParallelFor should ask every millisecond or so,
  // and return if so.
  bool Stopped();

 private:
  friend struct Preparation;

  const internal::RunState& state_;
};

// It checks only what depends on the data, such as an index. It is not called if all its outputs are empty.
using Kernel = absl::AnyInvocable<absl::Status(RunContext&) const>;

}  // namespace hr
