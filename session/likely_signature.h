// The inputs and outputs of a graph that was saved without a signature.
#pragma once

#include "session/stored_model.h"

namespace hr {

// The outputs of the imported nodes that nothing reads, in the graph's order. Unless the graph is a frozen one, what
// trains, saves or logs it is left aside.
Values LikelyOutputs(const Graph& graph, const ImportedNodes& nodes, ModelFormat format);

// These outputs, and the placeholders that they need. A key is a tensor's name, without ":0".
Signature SignatureOf(const Values& outputs);

TensorSpec SpecOf(Value value);

}  // namespace hr
