#include "serving/warm_up.h"

#include <algorithm>
#include <filesystem>

#include "core/io/tfrecord.h"
#include "serving/batch.h"
#include "serving/log.h"
#include "serving/messages.h"
#include "serving/metrics.h"
#include "session/made_up_feeds.h"
#include "session/open_model.h"

namespace hr::serving {
namespace {

constexpr int kMostRecords = 1000;
constexpr int kRunsUntilPacked = 3;  // from then on, the packed copies of weights are kept
// Made-up inputs may send a loop a long way.
constexpr absl::Duration kLongestTry = absl::Seconds(10);

template <class Response, class Request>
absl::Status Replay(const SharedServable& servable, Request& request, const Caller& caller) {
  HR_ASSIGN_OR_RETURN(const Query query, QueryOf(servable, request));
  HR_ASSIGN_OR_RETURN(const NamedTensors results, query.Run(caller));
  Response response;
  return Fill(query, results, response);
}

absl::Status ReplayRecord(const SharedServable& servable, const std::string& record, const Caller& caller) {
  pb::PredictionLog log;
  HR_REQUIRE(log.ParseFromString(record), "it is not a PredictionLog");
  if (log.has_predict_log())
    return Replay<pb::PredictResponse>(servable, *log.mutable_predict_log()->mutable_request(), caller);
  if (log.has_classify_log()) return Replay<pb::ClassificationResponse>(servable, log.classify_log().request(), caller);
  if (log.has_regress_log()) return Replay<pb::RegressionResponse>(servable, log.regress_log().request(), caller);
  HR_REQUIRE(log.has_multi_inference_log(), "it holds no request of a kind that is served");
  pb::MultiInferenceResponse response;
  return RunTasks(servable, log.multi_inference_log().request(), caller, response);
}

absl::Status ReplayFile(const SharedServable& servable, const std::string& path, int& records) {
  const Options& options = servable->options;
  HR_RETURN_IF_ERROR(OpenModel::Of(servable->model).stored.access.CheckRead(path));
  HR_ASSIGN_OR_RETURN(const auto reader, RecordReader::Open(path));
  const Caller caller = {.deadline = absl::Now() + absl::Milliseconds(options.load_timeout_in_ms)};
  while (true) {
    HR_ASSIGN_OR_RETURN(const std::optional<std::string> record, reader->Next());
    if (!record) return absl::OkStatus();
    HR_REQUIRE(++records <= kMostRecords, path, ": it has more than ", kMostRecords, " records");
    for (int i = 0; i < std::max(options.num_request_iterations_for_warmup, 1); ++i)
      HR_RETURN_IF_ERROR(Annotate(ReplayRecord(servable, *record, caller), absl::StrCat(path, ": record ", records)));
  }
}

// Leaves the query without a signature if it must not be run.
absl::StatusOr<Query> MadeUpQuery(const SharedServable& servable, const NamedSignature& signature) {
  const Graph& graph = servable->model.graph();
  std::vector<FeedSpec> feeds;
  Values fetches;
  for (const auto& [name, spec] : signature.second.inputs) {
    HR_ASSIGN_OR_RETURN(const Value value, graph.FindValue(spec.tensor));
    feeds.push_back({value, spec.dtype, spec.shape});
    if (std::ranges::count(feeds, value, &FeedSpec::value) > 1) return Query();
  }
  for (const auto& [name, spec] : signature.second.outputs) {
    const absl::StatusOr<Value> value = graph.FindValue(spec.tensor);
    if (!value.ok() && graph.FindNode(spec.tensor).ok()) return Query();  // a step of training, say
    HR_ASSIGN_OR_RETURN(fetches.emplace_back(), value);
  }
  HR_ASSIGN_OR_RETURN(Subgraph needed, Prune(feeds, fetches, {}));
  HR_ASSIGN_OR_RETURN(needed, Sequence(std::move(needed)));
  if (ChangesState(needed)) return Query();
  HR_ASSIGN_OR_RETURN(const std::vector<Tensor> tensors, MakeUpFeeds(feeds, 0, fetches, {}));
  Query query = {servable, &signature};
  for (size_t i = 0; const auto& [name, spec] : signature.second.inputs) {
    if (!spec.default_value) query.inputs[name] = tensors[i];
    ++i;
  }
  return query;
}

// Whether a run could fail in this way for the sake of its inputs, and succeed with others.
bool MayBlameInputs(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsOutOfRange(status) || absl::IsResourceExhausted(status) ||
         absl::IsDeadlineExceeded(status) || absl::IsDataLoss(status) || absl::IsNotFound(status) ||
         absl::IsPermissionDenied(status);
}

absl::Status Try(const std::shared_ptr<Servable>& servable, const NamedSignature& signature) {
  HR_ASSIGN_OR_RETURN(Query query, MadeUpQuery(servable, signature));
  if (query.signature == nullptr) return absl::OkStatus();
  const Caller caller = {.deadline = absl::Now() + kLongestTry};
  absl::Status status;
  for (int i = 0; i < kRunsUntilPacked && status.ok(); ++i) status = query.Run(caller).status();
  if (MayBlameInputs(status)) {
    Log(servable->Label(), ": signature '", signature.first, "' stays cold, as it refuses made-up inputs. ",
        "A warm-up file would help. ", status.message());
    return absl::OkStatus();
  }
  HR_RETURN_IF_ERROR(status);
  if (servable->batching) FindPlaceInBatch(query);  // says at once if it cannot be batched
  if (servable->example_signature == nullptr || signature.first == kDefaultSignature) {
    servable->example_signature = &signature;
    servable->example = std::move(query.inputs);
  }
  return absl::OkStatus();
}

// Models often carry signatures that nobody calls, so only the default one, or the last hope, has to work.
absl::Status TryAll(const std::shared_ptr<Servable>& servable) {
  size_t working = servable->model.signatures().size();
  for (const NamedSignature& signature : servable->model.signatures()) {
    const absl::Status status = Annotate(Try(servable, signature), absl::StrCat("signature '", signature.first, "'"));
    if (status.ok()) continue;
    if (--working == 0 || signature.first == kDefaultSignature) return status;
    Log("warning: ", servable->Label(), ": ", status.message());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status WarmUp(const std::shared_ptr<Servable>& servable, const std::string& base_path) {
  if (!servable->options.enable_model_warmup) return absl::OkStatus();
  const absl::Time start = absl::Now();
  const std::string path = OpenModel::Of(servable->model).stored.folder + "/assets.extra/tf_serving_warmup_requests";
  int records = 0;
  std::error_code ignored;
  absl::Status status = std::filesystem::exists(path, ignored) ? ReplayFile(servable, path, records) : absl::OkStatus();
  if (status.ok() && records == 0) status = TryAll(servable);
  CountWarmUp(base_path, status, records, absl::Now() - start);
  return status;
}

}  // namespace hr::serving
