// Where a node comes from, and the lines that errors have about it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "graph/graph.h"

namespace hr {

// Immutable, and shared by the nodes of one call.
struct Source {
  // Gives such as "train.py:31: y = tf.matmul(x, w)", or nothing. It may be slow.
  std::function<std::string()> line;
  // For a node of a backward pass, the line is that of the forward node, and this is the order of the derivative.
  int order = 0;
};
using SharedSource = std::shared_ptr<const Source>;

SharedSource SourceAt(std::string line, int order = 0);
// For the nodes that differentiate `forward`.
SharedSource SourceOfGradient(const Node& forward);

// While it lives, the nodes that this thread makes have this source, which may be null. Without one, they have the C++
// line that called the engine. The innermost counts.
class DeclaredAt {
 public:
  explicit DeclaredAt(SharedSource source);
  DeclaredAt(const DeclaredAt&) = delete;
  ~DeclaredAt();

  static SharedSource Current();
  // The same, but null in place of a C++ line.
  static SharedSource Given();

 private:
  SharedSource source_;
  const DeclaredAt* outer_;
};

int OrderOf(const Node& node);
// A line for an error: "declared at ...", or "gradient of the node declared at ...". Empty if nothing is known.
std::string Provenance(const Node& node);

// Such as "float32[2, 3], int32[]".
std::string Listed(absl::Span<const internal::TensorInfo* const> tensors);
// An error with a line about the inputs of its node, and about its device. Only the first such line is added, since
// those of the enclosing loops would say nothing.
absl::Status WithInputs(const absl::Status& status, absl::Span<const internal::TensorInfo* const> inputs,
                        std::string_view device);
// An error that gets no such line.
absl::Status WithoutInputs(absl::Status status);

// The same for a node of a program that is being made, which has only a request for a device. Its error waits for
// WithDevice, and until then gives that request. Other errors give nothing, and pass WithDevice unchanged.
absl::Status BeforePlacing(const absl::Status& status, absl::Span<const internal::TensorInfo* const> inputs,
                           std::string_view request);
std::optional<std::string> AwaitedDevice(const absl::Status& status);
absl::Status WithDevice(const absl::Status& status, std::string_view device);

// One pass through the inside of a loop or a branch.
struct Turn {
  const Node* flow;
  bool repeats;
  int64_t number;  // the iteration, or the condition

  // An error from inside, with a line that says so.
  absl::Status Note(const absl::Status& status) const;
};

}  // namespace hr
