#include "session/model.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "graph/subgraph.h"
#include "session/node_roles.h"
#include "session/open_model.h"

namespace hr {
namespace {

// What a signature's name stands for, looked up once.
struct Binding {
  absl::StatusOr<Value> value;
  const Node* target = nullptr;  // for an output that names a node without outputs, such as a training step
};
using Bindings = absl::flat_hash_map<const TensorSpec*, Binding>;

void Bind(const Graph& graph, const TensorSpecs& specs, Bindings& bindings) {
  for (const auto& [name, spec] : specs) {
    const Node* node = GraphEditor::Lookup(graph, spec.tensor);
    bindings[&spec] = {graph.FindValue(spec.tensor), node != nullptr && node->num_outputs() == 0 ? node : nullptr};
  }
}

// The session's request for one call.
struct Wanted {
  absl::Status AddInput(const Binding& input, const Tensor& tensor) {
    HR_RETURN_IF_ERROR(input.value.status());
    // Two keys may name one tensor. As in TensorFlow, the last counts.
    const auto same = std::ranges::find(feeds, *input.value, [](const Feed& feed) { return feed.where.handle; });
    (same != feeds.end() ? *same : feeds.emplace_back(Feed{*input.value, {}})).tensor = tensor;
    return absl::OkStatus();
  }

  absl::Status AddOutput(const std::string& name, const Binding& output) {
    if (output.target != nullptr) {
      targets.emplace_back(output.target);
      return absl::OkStatus();
    }
    HR_RETURN_IF_ERROR(output.value.status());
    fetches.emplace_back(*output.value);
    names.push_back(&name);
    return absl::OkStatus();
  }

  absl::InlinedVector<Feed, 4> feeds;
  absl::InlinedVector<ValueRef, 4> fetches;
  absl::InlinedVector<const std::string*, 4> names;  // of the fetches
  absl::InlinedVector<NodeRef, 1> targets;
};

}  // namespace

struct Model::State {
  std::unique_ptr<OpenModel> open;
  Bindings bindings;
};

absl::StatusOr<Model> Model::Load(const std::string& path, const LoadOptions& options) {
  auto state = std::make_shared<State>();
  HR_ASSIGN_OR_RETURN(state->open, OpenModel::Open(path, options));
  OpenModel& open = *state->open;
  Values fetches;
  std::vector<const Node*> targets;
  for (const auto& [name, signature] : open.signatures) {
    Bind(open.graph, signature.inputs, state->bindings);
    Bind(open.graph, signature.outputs, state->bindings);
  }
  for (const auto& [spec, binding] : state->bindings) {
    if (binding.value.ok()) fetches.push_back(*binding.value);
    if (binding.target != nullptr) targets.push_back(binding.target);
  }
  std::vector<const Node*> needed = NeededNodes({}, fetches, targets);
  // A guessed signature says little about what the caller will run.
  for (const Node* node : open.stored.signatures.empty() ? open.graph.nodes() : std::vector<const Node*>()) {
    if (IsVariable(*node)) needed.push_back(node);
  }
  HR_RETURN_IF_ERROR(open.Restore(options.all_variables ? std::nullopt : std::optional(std::move(needed))));
  return Model(std::move(state));
}

const OpenModel& OpenModel::Of(const Model& model) { return *model.state_->open; }

const Signatures& Model::signatures() const { return state_->open->signatures; }
Graph& Model::graph() const { return state_->open->graph; }
Session& Model::session() const { return *state_->open->session; }

absl::StatusOr<NamedTensors> Model::Call(std::string_view signature, const NamedTensors& inputs,
                                         absl::Span<const std::string> outputs, const RunOptions& options) const {
  HR_ASSIGN_OR_RETURN(const auto* chosen, state_->open->FindSignature(signature));
  const Signature& specs = chosen->second;
  const Bindings& bindings = state_->bindings;
  Wanted request;
  for (const auto& [name, tensor] : inputs) {
    const auto spec = specs.inputs.find(name);
    if (spec == specs.inputs.end()) return NotInSignature(*chosen, "input", name);
    HR_RETURN_IF_ERROR(request.AddInput(bindings.at(&spec->second), tensor));
  }
  for (const auto& [name, spec] : specs.inputs) {
    if (spec.default_value && !inputs.contains(name))
      HR_RETURN_IF_ERROR(request.AddInput(bindings.at(&spec), spec.default_value));
  }
  for (const std::string& name : outputs) {
    const auto spec = specs.outputs.find(name);
    if (spec == specs.outputs.end()) return NotInSignature(*chosen, "output", name);
    HR_RETURN_IF_ERROR(request.AddOutput(name, bindings.at(&spec->second)));
  }
  if (outputs.empty()) {
    for (const auto& [name, spec] : specs.outputs) HR_RETURN_IF_ERROR(request.AddOutput(name, bindings.at(&spec)));
  }

  absl::StatusOr<std::vector<Tensor>> results = session().Run(request.feeds, request.fetches, request.targets, options);
  if (!results.ok()) {
    Values fetches;
    for (const ValueRef& fetch : request.fetches) fetches.push_back(fetch.handle);
    return state_->open->Explain(results.status(), *chosen, request.feeds, fetches);
  }
  NamedTensors named;
  for (size_t i = 0; i < results->size(); ++i) named.emplace(*request.names[i], std::move((*results)[i]));
  return named;
}

}  // namespace hr
