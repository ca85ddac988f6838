// Writes a loaded model for inference alone: what its outputs need, with the present values of its variables, and
// without optimizer state or devices. TensorFlow reads the result.
//
// Of a TensorSpec, only `tensor` must be given. Any tensor outside a loop may be an input. A placeholder that the
// outputs need becomes an input too, under its own name. For outputs that the model's own signatures do not need, load
// it with LoadOptions::all_variables.
//
// These add nodes to the model's graph. If they fail, what was at the path is still there, whole.
#pragma once

#include <string>

#include "graph/graph_def.h"
#include "session/model.h"

namespace hr {

// The model's default signature, and the others that write to no variable. If that leaves none, all of them.
Signatures InferenceSignatures(const Model& model);

// A SavedModel with the tag "serve", and with the tables, init op and assets that it needs. No `signatures` means
// InferenceSignatures. The folder must be new or empty, or hold nothing but a SavedModel, which is replaced.
absl::Status ExportSavedModel(const Model& model, const std::string& folder, const Signatures& signatures = {});

// One GraphDef, in which the variables are constants, and the signature's keys are the names of nodes. An output whose
// key is also an input's gets the suffix "_1". Tables are filled by the node "init_all_tables". A model that writes to
// its variables, or needs assets or saved tables, cannot be frozen.
absl::Status ExportFrozenGraph(const Model& model, const std::string& path, const Signature& signature,
                               GraphFormat format = GraphFormat::kBinary);

}  // namespace hr
