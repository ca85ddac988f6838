// What TensorFlow's files leave unsaid, or say in old ways.
#pragma once

#include <string>

#include "graph/graph.h"
#include "graph/large_constants.h"
#include "headrace/proto/graph.pb.h"

namespace hr {

// A node's attrs as they are meant today, for a node whose name gets `prefix`. Tensors are moved out of `def`.
absl::StatusOr<Attrs> TakeAttrs(headrace::NodeDef& def, const LargeConstants& constants, int producer,
                                const std::string& prefix);

// For an unknown op. Many that people feed in place of, such as IteratorGetNext, list their outputs under the same
// attrs.
void GuessOutputs(Node& node);

// Takes up what set_shape told the exporter, where inference finds nothing. Other sizes in a file are often stale.
void RefineRanks(Node& node);

// For a node of a function. State that is known by its node's name keeps the name that it has there, so that all calls
// share it. Colocation is dropped, since it may name an argument.
void AdaptToInlining(const headrace::NodeDef& def, Attrs& attrs);

// Clears the names of dimensions in all its nodes. Like a function's parameters they are the file's own, and would
// clash with those of the tensors that it is joined to.
void ForgetNames(headrace::GraphDef& proto);

}  // namespace hr
