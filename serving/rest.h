// The REST front end: TF Serving's routes, and those for operators.
#pragma once

#include <memory>
#include <string>

#include "serving/executor.h"
#include "serving/http.h"
#include "serving/service.h"

namespace hr::serving {

// Thread-safe. It must last as long as the process.
class Rest {
 public:
  // An empty `metrics_route` means none.
  Rest(Service& service, std::string metrics_route);

  int slots() const { return executor_.slots(); }
  void Handle(const std::shared_ptr<HttpExchange>& exchange);

 private:
  using Exchange = std::shared_ptr<HttpExchange>;

  absl::StatusOr<HttpResponse> Get(std::string_view path);
  absl::StatusOr<std::string> GetOfModel(const pb::ModelSpec& spec, std::string_view what);
  absl::StatusOr<std::string> ListModels();
  void Post(const Exchange& exchange, std::string_view path);
  absl::Status Predict(const Exchange& exchange, const pb::ModelSpec& spec);
  template <class Request, class Response>
  absl::Status InferExamples(const Exchange& exchange, const pb::ModelSpec& spec);

  void Respond(HttpExchange& exchange, absl::StatusOr<HttpResponse> response) const;
  // The same for an inference, which is counted.
  void Finish(HttpExchange& exchange, absl::StatusOr<std::string> json) const;

  Service& service_;
  std::string metrics_route_;
  Executor executor_;
};

// A shell command that gets an answer from the model, at `origin`, such as "http://127.0.0.1:8501".
std::string ExampleCommand(const Servable& servable, const std::string& origin);

}  // namespace hr::serving
