// Graphs and SavedModels, through to a run.
#include "graph/graph_def.h"
#include "headrace/proto/saved_model.pb.h"
#include "session/made_up_feeds.h"
#include "session/model.h"
#include "tests/fuzz/target.h"

namespace hr::fuzz {
namespace {

// (a GraphDef, binary or text)
absl::Status RunGraph(const Parts& parts) {
  Graph graph;
  HR_RETURN_IF_ERROR(ReadGraph(graph, WriteScratch("graph", parts[0])).status());
  absl::Status status = ExportGraphDef(graph, GraphFormat::kBinary).status();
  // The plain path gives each tensor a block of its own, whose ends the sanitizer watches.
  for (const bool optimize : {false, true}) {
    SessionOptions options = Guarded();
    options.optimize = optimize;
    Session session(graph, options);
    status.Update(RunEnds(graph, session));
  }
  return status;
}

absl::Status CallSignature(const Model& model, const std::string& name, const Signature& signature) {
  NamedTensors inputs;
  for (const auto& [key, spec] : signature.inputs) {
    HR_ASSIGN_OR_RETURN(const Value value, model.graph().FindValue(spec.tensor));
    HR_ASSIGN_OR_RETURN(const std::vector<Tensor> made, MakeUpFeeds({{value, spec.dtype, spec.shape}}, 0, {}, {}));
    inputs[key] = made[0];
  }
  return model.Call(name, inputs).status();
}

// (saved_model.pb, the index of its variables, their data)
absl::Status CallSavedModel(const Parts& parts) {
  HR_REQUIRE(parts.size() == 3, "it needs three parts");
  WriteScratch("saved_model.pb", parts[0]);
  WriteScratch("variables/variables.index", parts[1]);
  WriteScratch("variables/variables.data-00000-of-00001", parts[2]);
  HR_ASSIGN_OR_RETURN(const Model model, Model::Load(Scratch(), {.trusted = false, .session = Guarded()}));
  absl::Status status;
  for (int left = 3; const auto& [name, signature] : model.signatures()) {
    if (left-- > 0) status.Update(CallSignature(model, name, signature));
  }
  return status;
}

const RegisteredTarget kGraph("graph", {RunGraph, FirstPartIs<headrace::GraphDef>});
const RegisteredTarget kSavedModel("saved_model", {CallSavedModel, FirstPartIs<headrace::SavedModel>});

}  // namespace
}  // namespace hr::fuzz
