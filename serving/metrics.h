// The process's Prometheus metrics, under TF Serving's names where it has them. Everything here is thread-safe.
#pragma once

#include <cstdint>
#include <string>

#include "serving/caller.h"

namespace hr::serving {

// Lives as long as the process.
ModelMetrics& MetricsOf(const std::string& model);

// The request has been answered.
void CountRequest(const Caller& caller, absl::StatusCode code);
void CountRun(ModelMetrics& model, Api api, absl::Duration time);
void CountExamples(ModelMetrics& model, int64_t examples);

void CountQueueing(const std::string& pool, absl::Duration time);
void CountBatch(int64_t rows, int64_t padded_rows);

void CountWarmUp(const std::string& base_path, const absl::Status& status, int records, absl::Duration time);
void CountLoad(const std::string& model, const absl::Status& status);
void SetLiveVersions(const std::string& model, size_t count);

// In Prometheus's text format.
std::string MetricsText();

}  // namespace hr::serving
