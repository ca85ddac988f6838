// headrace export
#include "train/export.h"

#include <algorithm>
#include <iostream>

#include "cli/commands.h"
#include "cli/opening.h"
#include "graph/subgraph.h"
#include "graph/tensor_name.h"
#include "session/open_model.h"

namespace hr::cli {
namespace {

// Each argument is NAME=TENSOR, or just TENSOR. A tensor may be given by its key among `known`.
absl::StatusOr<Values> AddSpecs(const Graph& graph, const std::vector<std::string>& arguments, const TensorSpecs& known,
                                TensorSpecs& specs) {
  Values values;
  for (const std::string& argument : arguments) {
    const auto [name, tensor] =
        SplitArgument(argument, "").value_or(std::pair(std::string(ParseTensorName(argument).node), argument));
    const auto found = known.find(tensor);
    HR_ASSIGN_OR_RETURN(values.emplace_back(), graph.FindValue(found != known.end() ? found->second.tensor : tensor));
    HR_REQUIRE(specs.emplace(name, TensorSpec{.tensor = values.back().name()}).second, "'", name, "' is named twice");
  }
  return values;
}

// What the flags leave open is taken from `base`.
absl::StatusOr<Signature> Spelled(const Graph& graph, const ExportArguments& arguments, const Signature& base) {
  Signature signature;
  HR_ASSIGN_OR_RETURN(const Values inputs, AddSpecs(graph, arguments.inputs, base.inputs, signature.inputs));
  std::vector<std::string> names = arguments.outputs;
  for (const auto& [key, spec] : names.empty() ? base.outputs : TensorSpecs()) names.push_back(key + "=" + spec.tensor);
  HR_ASSIGN_OR_RETURN(const Values outputs, AddSpecs(graph, names, base.outputs, signature.outputs));
  const std::vector<const Node*> needed = NeededNodes(inputs, outputs, {});
  for (const auto& [key, spec] : base.inputs) {
    const absl::StatusOr<Value> value = graph.FindValue(spec.tensor);
    if (!value.ok() || std::ranges::count(needed, value->node) == 0 || std::ranges::count(outputs, *value) > 0)
      continue;
    // It is no input any more if it is computed from one that was named.
    const std::vector<const Node*> sources = NeededNodes({}, {*value}, {});
    if (std::ranges::none_of(inputs, [&](Value input) { return std::ranges::count(sources, input.node) > 0; }))
      signature.inputs.emplace(key, spec);
  }
  return signature;
}

absl::StatusOr<Signatures> ChooseSignatures(const Model& model, const ExportArguments& arguments, bool frozen) {
  const bool spelled = !arguments.inputs.empty() || !arguments.outputs.empty();
  const bool named = !arguments.model.signature.empty();
  if (!spelled && !named && !frozen) return InferenceSignatures(model);
  const auto base = OpenModel::Of(model).FindSignature(arguments.model.signature);
  if (!base.ok() && named) return base.status();
  if (!base.ok() && arguments.outputs.empty()) return WithoutDefaultSignature(OpenModel::Of(model));
  if (!spelled) return Signatures{**base};
  HR_ASSIGN_OR_RETURN(Signature signature,
                      Spelled(model.graph(), arguments, base.ok() ? (*base)->second : Signature()));
  return Signatures{{std::string(kDefaultSignature), std::move(signature)}};
}

}  // namespace

absl::Status Export(const ExportArguments& arguments) {
  LoadOptions options = OptionsFor(arguments.model);
  options.all_variables = !arguments.outputs.empty();
  HR_ASSIGN_OR_RETURN(const Model model, Model::Load(arguments.model.path, options));
  const bool text = arguments.out.ends_with(".pbtxt");
  const bool frozen = arguments.frozen || text || arguments.out.ends_with(".pb");
  HR_ASSIGN_OR_RETURN(const Signatures signatures, ChooseSignatures(model, arguments, frozen));
  if (frozen) {
    return ExportFrozenGraph(model, arguments.out, signatures.begin()->second,
                             text ? GraphFormat::kText : GraphFormat::kBinary);
  }
  HR_RETURN_IF_ERROR(ExportSavedModel(model, arguments.out, signatures));
  if (!arguments.model.signature.empty() || !arguments.inputs.empty() || !arguments.outputs.empty())
    return absl::OkStatus();
  for (const auto& [name, signature] : model.signatures()) {
    if (!signatures.contains(name))
      std::cerr << "headrace: left out signature '" << name << "', which is not for inference\n";
  }
  return absl::OkStatus();
}

}  // namespace hr::cli
