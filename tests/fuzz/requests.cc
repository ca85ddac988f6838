// The server's requests, from their bytes to those of the reply. No socket is opened.
#include "serving/json_replies.h"
#include "serving/json_requests.h"
#include "tests/fuzz/target.h"

namespace hr::fuzz {
namespace {

namespace pb = serving::pb;

serving::SharedServable Zoo() {
  static const auto* settings = new serving::Settings{.session = Guarded()};
  static const auto* zoo = new serving::SharedServable(*serving::Servable::Load(*settings, "zoo", 1, Fixture("zoo")));
  return *zoo;
}

absl::StatusOr<NamedTensors> Run(const serving::Query& query) {
  return query.Run({.deadline = absl::Now() + Guarded().timeout});
}

template <class Response, class Request>
absl::StatusOr<Response> Answer(Request& request) {
  HR_ASSIGN_OR_RETURN(const serving::Query query, serving::QueryOf(Zoo(), request));
  HR_ASSIGN_OR_RETURN(const NamedTensors results, Run(query));
  Response response;
  HR_RETURN_IF_ERROR(serving::Fill(query, results, response));
  return response;
}

template <class Response, class Request>
absl::StatusOr<std::string> AnswerExamples(std::string_view body) {
  Request request;
  HR_RETURN_IF_ERROR(serving::ReadExamplesJson(body, *request.mutable_model_spec(), *request.mutable_input()));
  HR_ASSIGN_OR_RETURN(const Response response, Answer<Response>(request));
  return serving::ResultsJson(response);
}

// (a body for any of the three verbs)
absl::Status AnswerJson(const Parts& parts) {
  if (AnswerExamples<pb::ClassificationResponse, pb::ClassificationRequest>(parts[0]).ok() ||
      AnswerExamples<pb::RegressionResponse, pb::RegressionRequest>(parts[0]).ok()) {
    return absl::OkStatus();
  }
  HR_ASSIGN_OR_RETURN(const serving::JsonQuery asked, serving::ReadPredictJson(Zoo(), parts[0]));
  HR_ASSIGN_OR_RETURN(const NamedTensors results, Run(asked.query));
  return serving::PredictionsJson(results, asked.is_by_rows).status();
}

// (a PredictRequest). The front ends refuse a request that runs out of memory.
absl::Status AnswerPredict(const Parts& parts) {
  pb::PredictRequest request;
  HR_REQUIRE(request.ParseFromString(parts[0]), "it is no request");
  return serving::OrOutOfMemory([&] { return Answer<pb::PredictResponse>(request).status(); });
}

const RegisteredTarget kRest("rest", {AnswerJson});
const RegisteredTarget kGrpc("grpc", {AnswerPredict, FirstPartIs<pb::PredictRequest>});

}  // namespace
}  // namespace hr::fuzz
