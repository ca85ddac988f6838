// Checks a node against its op's inputs and attrs.
#pragma once

#include <vector>

#include "graph/op_record.h"

namespace hr {

// Adds the type and count attrs that follow from the inputs, and gives the type of each output. After an error,
// `outputs` is still as complete as it can be, so that the node's consumers can be checked.
absl::Status CheckSignature(const OpRecord& op, NodeSpec& node, std::vector<DType>& outputs);

// The type that an op demands of an input, given the node's attrs; kUnknownType if they leave it open.
DType DemandedType(const OpRecord& op, const Attrs& attrs, int num_inputs, int input);

}  // namespace hr
