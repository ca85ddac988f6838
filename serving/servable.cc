#include "serving/servable.h"

#include <algorithm>
#include <filesystem>

#include "serving/metrics.h"
#include "session/open_model.h"

namespace hr::serving {
namespace {

// TensorFlow does not compare a feed with its declared shape, and clients have come to rely on that: they send batches
// to inputs that were declared for one example, and vectors for columns. The other sizes stay, as plans gain by them.
void LoosenInputs(const Model& model) {
  const auto lock = GraphEditor::LockToEdit(model.graph());
  for (const auto& [name, signature] : model.signatures()) {
    for (const auto& [key, spec] : signature.inputs) {
      const absl::StatusOr<Value> value = model.graph().FindValue(spec.tensor);
      if (!value.ok()) continue;
      Shape& shape = GraphEditor::Outputs(GraphEditor::Published(*value->node))[value->index].shape;
      shape = shape.rank() < 1 || shape.Sub(1).num_elements() == 1 ? Shape::Unknown() : Shape(shape).Set(0, Dim());
    }
  }
}

absl::StatusOr<std::optional<Batching>> BatchingOf(const Settings& settings, const std::string& folder) {
  if (!settings.options.enable_batching) return std::nullopt;
  if (!settings.options.enable_per_model_batching_parameters) return settings.batching;
  for (const char* name : {"/batching_params.pbtxt", "/assets.extra/batching_params.pbtxt"}) {
    if (std::error_code ignored; !std::filesystem::is_regular_file(folder + name, ignored)) continue;
    if (!settings.options.trust) HR_RETURN_IF_ERROR(FileAccess(folder).CheckRead(folder + name));
    return ReadBatching(folder + name);
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Servable>> Servable::Load(const Settings& settings, const std::string& name,
                                                         int64_t version, const std::string& path) {
  const Options& options = settings.options;
  HR_ASSIGN_OR_RETURN(
      Model model,
      Model::Load(path, {.tags = options.saved_model_tags, .trusted = options.trust, .session = settings.session}));
  if (model.signatures().empty()) return OpenModel::Of(model).FindSignature("").status();
  LoosenInputs(model);
  HR_ASSIGN_OR_RETURN(std::optional<Batching> batching, BatchingOf(settings, OpenModel::Of(model).stored.folder));
  return std::shared_ptr<Servable>(
      new Servable{options, MetricsOf(name), name, version, std::move(model), std::move(batching)});
}

absl::StatusOr<const NamedSignature*> Servable::FindSignature(std::string_view signature) const {
  absl::StatusOr<const NamedSignature*> found = OpenModel::Of(model).FindSignature(signature);
  return found.ok() ? found : Invalid(found.status().message());
}

std::string Servable::Label() const { return absl::StrCat("model '", name, "' version ", version); }

absl::StatusOr<NamedTensors> Query::Run(const Caller& caller) const {
  HR_RETURN_IF_ERROR(caller.Patience());
  const absl::Time start = absl::Now();
  const RunOptions limits = {.timeout = std::min(caller.deadline - start, kNoTimeout),
                             .cancellation = &caller.cancellation};
  absl::StatusOr<NamedTensors> results =
      OrOutOfMemory([&] { return servable->model.Call(signature->first, inputs, outputs, limits); });
  if (caller.metrics != nullptr) CountRun(*caller.metrics, caller.api, absl::Now() - start);
  if (absl::IsCancelled(results.status())) HR_RETURN_IF_ERROR(caller.Patience());
  return results;
}

absl::Status FilterOutputs(std::vector<std::string> filter, Query& query) {
  std::ranges::sort(filter);
  for (size_t i = 0; i < filter.size(); ++i) {
    if (!query.signature->second.outputs.contains(filter[i]))
      return NotInSignature(*query.signature, "output", filter[i]);
    HR_REQUIRE(i == 0 || filter[i] != filter[i - 1], "output_filter names '", filter[i], "' twice");
  }
  query.outputs = std::move(filter);
  return absl::OkStatus();
}

}  // namespace hr::serving
