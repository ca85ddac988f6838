// What the server does for a request, whichever front end it came through.
#pragma once

#include <atomic>

#include "serving/batcher.h"
#include "serving/models.h"

namespace hr::serving {

// Thread-safe. It must last as long as the process.
class Service {
 public:
  explicit Service(const Settings& settings);

  const Options& options() const { return settings_.options; }
  Models& models() { return models_; }

  // Whether a load balancer should send requests here.
  bool is_ready() const { return is_ready_; }
  void set_ready(bool is_ready) { is_ready_ = is_ready; }

  // Runs it on this thread, or hands it to a batch.
  void Run(Task task);

  // Predict, Classify or Regress. `done` gets the status once the response is filled, perhaps on another thread.
  template <class Request, class Response, class Done>
  void Infer(Request& request, Response& response, Caller& caller, Done done) {
    absl::StatusOr<Query> query = OrOutOfMemory([&]() -> absl::StatusOr<Query> {
      HR_ASSIGN_OR_RETURN(SharedServable servable, models_.Find(request.model_spec(), caller));
      return QueryOf(std::move(servable), request);
    });
    if (!query.ok()) return done(query.status());
    Run({*std::move(query), &caller,
         [&response, done = std::move(done)](const Query& asked, const absl::StatusOr<NamedTensors>& results) mutable {
           done(results.ok() ? OrOutOfMemory([&] { return Fill(asked, *results, response); }) : results.status());
         }});
  }

  absl::Status MultiInference(const pb::MultiInferenceRequest& request, Caller& caller,
                              pb::MultiInferenceResponse& response);
  absl::Status GetMetadata(const pb::GetModelMetadataRequest& request, pb::GetModelMetadataResponse& response);
  // Waits until the models have been dealt with. An invalid config changes nothing.
  absl::Status Reload(const pb::ModelServerConfig& config, const Caller& caller);

 private:
  const Settings& settings_;
  Models models_;
  Batcher batcher_;
  std::atomic<bool> is_ready_ = false;
};

// How many requests a front end works on at once, given its flag.
int SlotsFor(int threads);

}  // namespace hr::serving
