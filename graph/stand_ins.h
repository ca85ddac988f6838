// What stands for the user's values and nodes in the part of a raised graph that is being written.
#pragma once

#include <optional>

#include "graph/guards.h"
#include "graph/sketch.h"

namespace hr {

// A region of the raised graph, and what holds whenever it runs.
struct Place {
  Region* region = nullptr;
  Guard known;

  Place Side(const Node& flow, int side, std::optional<Literal> literal = {}) const {
    Place inner = {&FlowOf(flow)->regions[side], known};
    if (literal) inner.known.Add(*literal);
    return inner;
  }
};

// A stand-in is replaced as the writing moves on: by that of the other side of an If, and then by the If's result.
class StandIns {
 public:
  StandIns(const Demand& demand, const Guards& guards, Sketch& sketch)
      : demand_(demand), guards_(guards), sketch_(sketch) {}

  Value& operator[](Value value) { return values_[value]; }
  const Node*& operator[](const Node& node) { return nodes_[&node]; }
  // Makes `copy` stand for the node, and wait for what that waits for.
  void Adopt(const Node& node, Node& copy, const Place& at);

  // For a value that is alive at this place; and for one that may not be, which then fails the run.
  Value Read(Value value, const Place& at);
  Value Alive(Value value, const Place& at);
  // For those of the nodes that can be waited for from here. Any other has run already, if it runs at all.
  Nodes Controls(absl::Span<const Node* const> nodes, const Place& at) const;

  // An If whose first side is for `test`, a literal that is true. Its results are for the caller to give.
  Node& Branch(const Node& origin, Literal test, const Place& at);

  // What `then` builds if `value` is alive, and what `otherwise` builds if not. The results are taken to have `shape`.
  using Builder = absl::FunctionRef<Values(const Place&)>;
  Values IfAlive(Value value, const Place& at, Builder then, Builder otherwise, const Shape& shape);

 private:
  const Demand& demand_;
  const Guards& guards_;
  Sketch& sketch_;
  absl::flat_hash_map<Value, Value> values_;
  absl::flat_hash_map<const Node*, const Node*> nodes_;
};

}  // namespace hr
