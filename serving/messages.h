// From a request's message to a query, and from the query's results to the response.
#pragma once

#include <memory>

#include "serving/protos.h"
#include "serving/servable.h"

namespace hr::serving {

using SharedServable = std::shared_ptr<const Servable>;

// This one takes the tensors' bytes out of the request.
absl::StatusOr<Query> QueryOf(SharedServable servable, pb::PredictRequest& request);
absl::StatusOr<Query> QueryOf(SharedServable servable, const pb::ClassificationRequest& request);
absl::StatusOr<Query> QueryOf(SharedServable servable, const pb::RegressionRequest& request);

absl::Status Fill(const Query& query, const NamedTensors& results, pb::PredictResponse& response);
absl::Status Fill(const Query& query, const NamedTensors& results, pb::ClassificationResponse& response);
absl::Status Fill(const Query& query, const NamedTensors& results, pb::RegressionResponse& response);

// The model that all its tasks name.
absl::StatusOr<pb::ModelSpec> ModelOf(const pb::MultiInferenceRequest& request);
// Runs the tasks one after another, on this thread.
absl::Status RunTasks(const SharedServable& servable, const pb::MultiInferenceRequest& request, const Caller& caller,
                      pb::MultiInferenceResponse& response);

void FillMetadata(const Servable& servable, pb::GetModelMetadataResponse& response);

}  // namespace hr::serving
