#include "serving/rest.h"

#include <re2/re2.h>

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "core/io/inflate.h"
#include "core/shell_word.h"
#include "serving/json_replies.h"
#include "serving/json_requests.h"
#include "serving/metrics.h"
#include "serving/text.h"

namespace hr::serving {
namespace {

int HttpStatusOf(absl::StatusCode code) {
  // By the number of the code.
  constexpr std::array kStatuses = {200, 499, 500, 400, 504, 404, 409, 403, 429,
                                    400, 409, 400, 501, 500, 503, 500, 401};
  return static_cast<size_t>(code) < kStatuses.size() ? kStatuses[static_cast<size_t>(code)] : 500;
}

struct Route {
  pb::ModelSpec spec;
  std::string suffix;  // such as ":predict" or "/metadata"
};

absl::StatusOr<Route> ParseRoute(std::string_view path) {
  static const RE2 pattern("(?i)/v1/models/([^/:]+)(?:/versions/([0-9]+)|/labels/([^/:]+))?([:/][a-z]+)?", RE2::Latin1);
  Route route;
  std::string_view name, version, label;
  HR_REQUIRE(RE2::FullMatch(path, pattern, &name, &version, &label, &route.suffix), "Malformed request: '", path,
             "' is not /v1/models/NAME[/versions/N|/labels/L][/metadata|:predict|:classify|:regress]");
  route.spec.set_name(PercentDecoded(name));
  if (!label.empty()) route.spec.set_version_label(PercentDecoded(label));
  if (int64_t number = 0; !version.empty()) {
    HR_REQUIRE(absl::SimpleAtoi(version, &number), "The version ", version, " is too large");
    route.spec.mutable_version()->set_value(number);
  }
  return route;
}

absl::Status Decompress(HttpExchange& exchange, int64_t most_bytes) {
  const std::string encoding = absl::AsciiStrToLower(exchange.encoding);
  if (encoding.empty() || encoding == "identity") return absl::OkStatus();
  HR_REQUIRE(encoding == "gzip" || encoding == "deflate", "The Content-Encoding '", encoding,
             "' is not supported: use gzip");
  const auto check_size = [&](int64_t bytes) {
    HR_REQUIRE(bytes <= most_bytes, "it expands beyond the limit of ", most_bytes, " bytes (--max_request_bytes)");
    return absl::OkStatus();
  };
  absl::StatusOr<std::string> body = Inflate(exchange.body, encoding == "gzip", check_size);
  const absl::Status status = body.ok() ? check_size(std::ssize(*body)) : body.status();
  HR_REQUIRE(status.ok(), "Cannot decompress the body: ", status.message());
  exchange.body = *std::move(body);
  return absl::OkStatus();
}

absl::StatusOr<std::string> ExampleBody(const Servable& servable) {
  if (servable.example_signature == nullptr)
    return absl::NotFoundError("The model has not been run on made-up inputs, so there is no example");
  return PredictRequestJson(servable.example_signature->first, servable.example);
}

}  // namespace

Rest::Rest(Service& service, std::string metrics_route)
    : service_(service),
      metrics_route_(std::move(metrics_route)),
      executor_(SlotsFor(service.options().rest_api_num_threads), service.options().max_queued_requests) {}

void Rest::Handle(const Exchange& exchange) {
  const std::string& method = exchange->method;
  const std::string_view path = std::string_view(exchange->target).substr(0, exchange->target.find('?'));
  if (method == "POST") return Post(exchange, path);
  if (method == "GET" || method == "HEAD") return Respond(*exchange, OrOutOfMemory([&] { return Get(path); }));
  const bool is_preflight = method == "OPTIONS" && service_.options().rest_api_enable_cors_support &&
                            (exchange->origin.starts_with("http://") || exchange->origin.starts_with("https://"));
  if (is_preflight) return Respond(*exchange, HttpResponse{.body = "{}\n"});
  Respond(*exchange, Invalid("Malformed request: the method is ", method, ", and not GET or POST"));
}

absl::StatusOr<HttpResponse> Rest::Get(std::string_view path) {
  if (!metrics_route_.empty() && path == metrics_route_)
    return HttpResponse{.body = MetricsText(), .content_type = "text/plain; version=0.0.4; charset=utf-8"};
  if (path == "/readyz" && !service_.is_ready()) return absl::UnavailableError("The server is not ready");
  if (path == "/healthz" || path == "/readyz") return HttpResponse{.body = "ok\n", .content_type = "text/plain"};
  if (!absl::StartsWithIgnoreCase(path, "/v1/"))
    return absl::NotFoundError(absl::StrCat("There is no route '", path, "'. Try /v1/models."));
  HttpResponse response;
  if (path == "/v1/models" || path == "/v1/models/") {
    HR_ASSIGN_OR_RETURN(response.body, ListModels());
    return response;
  }
  HR_ASSIGN_OR_RETURN(const Route route, ParseRoute(path));
  HR_ASSIGN_OR_RETURN(response.body, GetOfModel(route.spec, absl::AsciiStrToLower(route.suffix)));
  return response;
}

absl::StatusOr<std::string> Rest::GetOfModel(const pb::ModelSpec& spec, std::string_view what) {
  if (what.empty()) {
    pb::GetModelStatusResponse response;
    HR_RETURN_IF_ERROR(service_.models().GetStatus(spec, response));
    return MessageJson(response);
  }
  HR_REQUIRE(what == "/metadata" || what == "/example", "Malformed request: '", what, "' cannot be had by GET");
  Caller uncounted;
  HR_ASSIGN_OR_RETURN(const SharedServable servable, service_.models().Find(spec, uncounted));
  if (what == "/example") return ExampleBody(*servable);
  pb::GetModelMetadataResponse response;
  FillMetadata(*servable, response);
  return MetadataJson(response);
}

absl::StatusOr<std::string> Rest::ListModels() {
  pb::ModelList list;
  for (const auto& [name, versions] : service_.models().List()) {
    pb::ModelList::Model& model = *list.add_models();
    model.set_name(Presentable(name));
    for (const pb::ModelVersionStatus& status : versions->Statuses()) *model.add_model_version_status() = status;
    for (const auto& [label, version] : versions->labels()) (*model.mutable_labels())[Presentable(label)] = version;
  }
  return MessageJson(list);
}

void Rest::Post(const Exchange& exchange, std::string_view path) {
  absl::StatusOr<Route> route = ParseRoute(path);
  if (!route.ok()) return Respond(*exchange, route.status());
  const std::string& verb = route->suffix;
  if (verb != ":predict" && verb != ":classify" && verb != ":regress")
    return Respond(*exchange, Invalid("Malformed request: a POST must end in :predict, :classify or :regress"));
  exchange->caller.api = verb == ":predict" ? Api::kPredict : verb == ":classify" ? Api::kClassify : Api::kRegress;
  const auto bytes = [&] { return std::ssize(exchange->body); };
  executor_.Submit(bytes, [this, exchange, spec = std::move(route->spec)](absl::Status status) {
    const auto start = [&]() -> absl::Status {
      HR_RETURN_IF_ERROR(exchange->caller.Patience());
      HR_RETURN_IF_ERROR(Decompress(*exchange, service_.options().max_request_bytes));
      if (exchange->caller.api == Api::kPredict) return Predict(exchange, spec);
      if (exchange->caller.api == Api::kRegress)
        return InferExamples<pb::RegressionRequest, pb::RegressionResponse>(exchange, spec);
      return InferExamples<pb::ClassificationRequest, pb::ClassificationResponse>(exchange, spec);
    };
    if (status.ok()) status = OrOutOfMemory(start);
    if (status.ok()) return;
    service_.models().Find(spec, exchange->caller).IgnoreError();  // so that it is counted under its model
    Finish(*exchange, status);
  });
}

absl::Status Rest::Predict(const Exchange& exchange, const pb::ModelSpec& spec) {
  HR_ASSIGN_OR_RETURN(SharedServable servable, service_.models().Find(spec, exchange->caller));
  HR_ASSIGN_OR_RETURN(JsonQuery asked, ReadPredictJson(std::move(servable), std::exchange(exchange->body, {})));
  const auto reply = [this, exchange, is_by_rows = asked.is_by_rows](const Query&,
                                                                     const absl::StatusOr<NamedTensors>& results) {
    Finish(*exchange,
           results.ok() ? OrOutOfMemory([&] { return PredictionsJson(*results, is_by_rows); }) : results.status());
  };
  service_.Run({std::move(asked.query), &exchange->caller, reply});
  return absl::OkStatus();
}

template <class Request, class Response>
absl::Status Rest::InferExamples(const Exchange& exchange, const pb::ModelSpec& spec) {
  Request request;
  *request.mutable_model_spec() = spec;
  HR_RETURN_IF_ERROR(
      ReadExamplesJson(std::exchange(exchange->body, {}), *request.mutable_model_spec(), *request.mutable_input()));
  const auto response = std::make_shared<Response>();
  service_.Infer(request, *response, exchange->caller, [this, exchange, response](const absl::Status& status) {
    Finish(*exchange, OrOutOfMemory([&]() -> absl::StatusOr<std::string> {
      HR_RETURN_IF_ERROR(status);
      return ResultsJson(*response);
    }));
  });
  return absl::OkStatus();
}

void Rest::Respond(HttpExchange& exchange, absl::StatusOr<HttpResponse> response) const {
  if (absl::IsDeadlineExceeded(response.status())) response = HttpTimeout(service_.options());
  if (!response.ok()) response = HttpError(HttpStatusOf(response.status().code()), response.status().message());
  if (service_.options().rest_api_enable_cors_support) {
    response->headers = {{"Access-Control-Allow-Origin", "*"},
                         {"Access-Control-Allow-Methods", "POST, GET"},
                         {"Access-Control-Allow-Headers", "Content-Type"}};
  }
  exchange.respond(*std::move(response));
}

void Rest::Finish(HttpExchange& exchange, absl::StatusOr<std::string> json) const {
  CountRequest(exchange.caller, json.status().code());
  if (!json.ok()) return Respond(exchange, json.status());
  Respond(exchange, HttpResponse{.body = *std::move(json)});
}

std::string ExampleCommand(const Servable& servable, const std::string& origin) {
  constexpr size_t kLongestShown = 400;
  const std::string url = absl::StrCat(origin, "/v1/models/", PercentEncoded(servable.name));
  const absl::StatusOr<std::string> body = ExampleBody(servable);
  if (!body.ok()) return absl::StrCat("curl ", url, "/metadata");
  if (body->size() <= kLongestShown) return absl::StrCat("curl ", url, ":predict -d ", ShellWord(*body));
  return absl::StrCat("curl -s ", url, "/example | curl ", url, ":predict -d @-");
}

}  // namespace hr::serving
