// The inside of loops and branches.
//
// A region's nodes are nodes of the one graph, marked with their region. They read the tensors of enclosing regions
// directly. The While or If that owns the region lists those among its inputs, after its loop variables or condition,
// so that whoever walks the graph finds them.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "graph/graph.h"

namespace hr {

struct Region {
  Region* parent = nullptr;     // null for the top level
  const Node* owner = nullptr;  // null while it is being built
  Values args;                  // a loop's variables, each the output of an _Arg node
  Values results;
  std::vector<const Node*> effects;  // these run although no result needs them

  // A region of a gradient may also read the region that it mirrors, through this function.
  const Region* mirrors = nullptr;
  std::function<Value(Value)> recall;
};

// What a While (condition, body) or an If (true, false) consists of.
struct Flow {
  bool repeats = false;
  std::array<Region, 2> regions;
  bool lists_effects = false;  // if so, waiting for it needs the regions' effects, and not their results
  int declared = 0;            // the outputs that the user asked for; later ones were added for gradients

  absl::flat_hash_map<Value, int> saved;  // the output through which an inner value reaches a gradient
  std::optional<int> trips;               // the output that counts iterations

  Region& condition() { return regions[0]; }
  Region& body() { return regions[1]; }
};

// Whether a file's op is a While or an If.
inline bool IsFlow(std::string_view op) {
  return op == "While" || op == "StatelessWhile" || op == "If" || op == "StatelessIf";
}
// Null if the node is not one, or if its functions could not be imported.
Flow* FlowOf(const Node& node);
// Null at the top level.
Region* RegionOf(const Node& node);
// Which loop variable a node stands for; nothing if it is not an _Arg.
std::optional<int> ArgIndex(const Node& node);

// The shape that a loop variable was declared to keep. The body may know more.
inline const Shape& Invariant(Value arg) { return arg.node->attr<Shape>("shape"); }
// All that holds for a tensor of either shape.
Shape Either(const Shape& a, const Shape& b);

// Whether `inner` is `outer` or lies within it.
bool Encloses(const Region* outer, const Region* inner);

// The nodes of a region that its results and effects need, inputs first, and what those use from outside.
struct RegionContents {
  std::vector<const Node*> nodes;
  Values captures;
  std::vector<const Node*> controls;
};
RegionContents ContentsOf(const Region& region);

// The parts of FlowBuilder. AddArgs adds a variable to both regions of a loop, and returns the body's.
NodeSpec ArgSpec(int index, DType dtype, const Shape& invariant);
Value AddArgs(Graph& graph, Flow& flow, DType dtype, const Shape& shape);
internal::TensorInfo OutputInfo(Flow& flow, int i);
// Checks the results of the regions. `spec` has a While's initial values or an If's condition, and gets what the
// regions use from outside, and its attrs.
absl::Status CompleteFlow(const std::shared_ptr<Flow>& flow, NodeSpec& spec);

// Builds a While or an If in the thread's current region. Fill its regions under Within(), and set their results.
class FlowBuilder {
 public:
  FlowBuilder(Graph& graph, bool repeats);

  Flow& flow() { return *flow_; }
  // Adds a loop variable, at any time before Finish. Returns what stands for it in the body.
  Value AddVariable(Value initial, const Shape& invariant);

  // `inputs` are the condition of an If, and nothing for a While. Returns the outputs.
  Values Finish(const std::string& name, Values inputs = {});

 private:
  absl::StatusOr<const Node*> Close(const std::string& name, Values inputs);

  Graph& graph_;
  std::shared_ptr<Flow> flow_;
  Values initial_;
};

}  // namespace hr
