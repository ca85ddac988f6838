#include "serving/service.h"

#include "core/machine.h"
#include "serving/log.h"

namespace hr::serving {

Service::Service(const Settings& settings) : settings_(settings), models_(settings) {
  if (settings.options.enable_batching)
    batcher_.Start(settings.batching.threads > 0 ? settings.batching.threads : UsableCores());
}

void Service::Run(Task task) {
  if (std::optional<Place> place = FindPlaceInBatch(task.query))
    return batcher_.Add(std::move(task), *std::move(place));
  task.done(task.query, task.query.Run(*task.caller));
}

absl::Status Service::MultiInference(const pb::MultiInferenceRequest& request, Caller& caller,
                                     pb::MultiInferenceResponse& response) {
  HR_ASSIGN_OR_RETURN(const pb::ModelSpec spec, ModelOf(request));
  HR_ASSIGN_OR_RETURN(const SharedServable servable, models_.Find(spec, caller));
  return OrOutOfMemory([&] { return RunTasks(servable, request, caller, response); });
}

absl::Status Service::GetMetadata(const pb::GetModelMetadataRequest& request, pb::GetModelMetadataResponse& response) {
  HR_REQUIRE(request.metadata_field_size() > 0, "The request has no metadata_field: ask for 'signature_def'");
  for (const std::string& field : request.metadata_field())
    HR_REQUIRE(field == "signature_def", "The only metadata_field is 'signature_def', and not '", field, "'");
  Caller uncounted;
  HR_ASSIGN_OR_RETURN(const SharedServable servable, models_.Find(request.model_spec(), uncounted));
  FillMetadata(*servable, response);
  return absl::OkStatus();
}

absl::Status Service::Reload(const pb::ModelServerConfig& config, const Caller& caller) {
  HR_RETURN_IF_ERROR(caller.Patience());
  HR_ASSIGN_OR_RETURN(const std::vector<ModelSetup> setups, SetupsOf(config));
  Log("a client has sent a config with ", setups.size(), setups.size() == 1 ? " model" : " models");
  models_.Configure(setups);
  while (true) {
    if (const std::optional<absl::Status> outcome = models_.Outcome()) return *outcome;
    HR_RETURN_IF_ERROR(caller.Patience());
    absl::SleepFor(absl::Milliseconds(2));
  }
}

int SlotsFor(int threads) { return threads > 0 ? threads : 4 * UsableCores(); }

}  // namespace hr::serving
