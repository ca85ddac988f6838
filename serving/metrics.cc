#include "serving/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace hr::serving {
namespace {

using prometheus::Counter;
using prometheus::Histogram;
using prometheus::Labels;

constexpr std::array<const char*, 4> kApis = {"Predict", "Classify", "Regress", "MultiInference"};
constexpr int kCodes = 17;

prometheus::Registry& Registry() {
  static auto* registry = new prometheus::Registry;
  return *registry;
}

std::string Inherited(std::string_view name) { return absl::StrCat(":tensorflow:serving:", name); }

Counter& NewCounter(const std::string& name, const char* help, const Labels& labels = {}) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(Registry()).Add(labels);
}

// Each bound is a fixed multiple of the one before.
struct Buckets {
  double first;
  double factor;
  int count;
};
constexpr Buckets kLatencies = {10, 1.8, 33}, kWaits = {100, 1.2, 52}, kSizes = {1, 2, 15};

Histogram& NewHistogram(std::string_view name, const char* help, Buckets buckets, const Labels& labels = {}) {
  Histogram::BucketBoundaries bounds = {buckets.first};
  while (bounds.size() < buckets.count) bounds.push_back(bounds.back() * buckets.factor);
  return prometheus::BuildHistogram().Name(Inherited(name)).Help(help).Register(Registry()).Add(labels, bounds);
}

// Finding a series by its labels takes longer than a small model does. Threads that race here find the same one.
template <class Series, class Find>
Series& Remembered(std::atomic<Series*>& place, Find find) {
  if (place.load() == nullptr) place = find();
  return *place.load();
}

std::string NameOf(absl::StatusCode code) { return absl::StatusCodeToString(code); }

}  // namespace

class ModelMetrics {
 public:
  std::string name;
  std::array<std::atomic<Counter*>, kCodes> requests = {};
  std::array<std::array<std::atomic<Histogram*>, 2>, kApis.size()> request_times = {};  // gRPC, then REST
  std::array<std::atomic<Histogram*>, kApis.size()> run_times = {};
  std::atomic<Histogram*> example_counts = nullptr;
  std::atomic<Counter*> examples = nullptr;
};

ModelMetrics& MetricsOf(const std::string& model) {
  static std::mutex mutex;
  static auto* models = new std::map<std::string, ModelMetrics>;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = models->try_emplace(model);
  if (is_new) entry->second.name = model;
  return entry->second;
}

void CountRequest(const Caller& caller, absl::StatusCode code) {
  ModelMetrics& model = caller.metrics != nullptr ? *caller.metrics : MetricsOf("");
  if (static_cast<int>(code) >= kCodes) code = absl::StatusCode::kUnknown;
  Remembered(model.requests[static_cast<int>(code)], [&] {
    return &NewCounter(Inherited("request_count"), "Requests", {{"model_name", model.name}, {"status", NameOf(code)}});
  }).Increment();
  if (code != absl::StatusCode::kOk) return;
  const int api = static_cast<int>(caller.api);
  Remembered(model.request_times[api][caller.is_rest], [&] {
    const Labels labels = {{"model_name", model.name},
                           {"API", caller.is_rest ? absl::AsciiStrToLower(kApis[api]) : kApis[api]},
                           {"entrypoint", caller.is_rest ? "REST" : "GRPC"}};
    return &NewHistogram("request_latency", "Microseconds for a request that succeeded", kLatencies, labels);
  }).Observe(absl::ToDoubleMicroseconds(absl::Now() - caller.start));
}

void CountRun(ModelMetrics& model, Api api, absl::Duration time) {
  Remembered(model.run_times[static_cast<int>(api)], [&] {
    const Labels labels = {{"model_name", model.name}, {"API", kApis[static_cast<int>(api)]}, {"runtime", "TF1"}};
    return &NewHistogram("runtime_latency", "Microseconds in the engine", kLatencies, labels);
  }).Observe(absl::ToDoubleMicroseconds(time));
}

void CountExamples(ModelMetrics& model, int64_t examples) {
  Remembered(model.example_counts, [&] {
    return &NewHistogram("request_example_counts", "Examples in a request", kSizes, {{"model", model.name}});
  }).Observe(static_cast<double>(examples));
  Remembered(model.examples, [&] {
    return &NewCounter(Inherited("request_example_count_total"), "Examples", {{"model", model.name}});
  }).Increment(static_cast<double>(examples));
}

void CountQueueing(const std::string& pool, absl::Duration time) {
  thread_local std::map<std::string, Histogram*> known;
  Histogram*& waits = known[pool];
  if (waits == nullptr) {
    waits = &NewHistogram("batching_session:queuing_latency", "Microseconds that a request waited for its batch",
                          kWaits, {{"thread_pool_name", pool}});
  }
  waits->Observe(absl::ToDoubleMicroseconds(time));
}

void CountBatch(int64_t rows, int64_t padded_rows) {
  static Counter& runs = NewCounter(Inherited("batching_session:wrapped_run_count"), "Batches");
  static Histogram& given = NewHistogram("batching_session:input_batch_size", "Rows in a batch", kSizes);
  static Histogram& padded = NewHistogram("batching_session:processed_batch_size", "Rows with the padding", kSizes);
  runs.Increment();
  given.Observe(static_cast<double>(rows));
  padded.Observe(static_cast<double>(padded_rows));
  if (padded_rows == rows) return;
  NewHistogram("batching_session:padding_size", "Rows of padding, where there was some", kSizes,
               {{"execution_batch_size", absl::StrCat(padded_rows)}})
      .Observe(static_cast<double>(padded_rows - rows));
}

void CountWarmUp(const std::string& base_path, const absl::Status& status, int records, absl::Duration time) {
  const Labels labels = {{"model_path", base_path}, {"status", NameOf(status.code())}};
  NewHistogram("model_warmup_latency", "Microseconds for a warm-up", kLatencies, labels)
      .Observe(absl::ToDoubleMicroseconds(time));
  NewCounter(Inherited("model_warmup_records_read"), "Records read from warm-up files", labels).Increment(records);
}

void CountLoad(const std::string& model, const absl::Status& status) {
  NewCounter("headrace_model_loads_total", "Attempts to load a version",
             {{"model_name", model}, {"status", NameOf(status.code())}})
      .Increment();
}

void SetLiveVersions(const std::string& model, size_t count) {
  auto& family = prometheus::BuildGauge().Name("headrace_live_versions").Help("Versions served").Register(Registry());
  family.Add({{"model_name", model}}).Set(static_cast<double>(count));
}

std::string MetricsText() { return prometheus::TextSerializer().Serialize(Registry().Collect()); }

}  // namespace hr::serving
