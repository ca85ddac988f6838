#include "serving/config.h"

#include <algorithm>
#include <filesystem>
#include <limits>
#include <mutex>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"
#include "graph/read.h"
#include "headrace/proto/config.pb.h"
#include "serving/log.h"
#include "serving/version_files.h"
#include "session/find_model.h"

namespace hr::serving {
namespace {

struct Complaints : google::protobuf::io::ErrorCollector {
  void RecordError(int line, int, std::string_view message) override {
    if (error.empty()) error = absl::StrCat("line ", line + 1, ": ", message);
  }
  void RecordWarning(int line, int, std::string_view message) override {
    warnings.push_back(absl::StrCat("line ", line + 1, ": ", message));
  }

  std::string error;
  std::vector<std::string> warnings;
};

absl::Status CheckLocal(const std::string& path) {
  const size_t scheme = path.find("://");
  HR_REQUIRE(scheme == path.npos || path.find('/') < scheme, "'", path, "' is not a local path, and only those are ",
             "read. Mount the bucket (with gcsfuse or mountpoint-s3, say), or copy it to a folder before starting.");
  return absl::OkStatus();
}

// A misspelt field must not change what is served or to whom. In files that only tune, it gets a warning.
enum class UnknownFields : uint8_t { kRefused, kSkipped };

template <class Message>
absl::StatusOr<Message> ReadConfig(const std::string& path, UnknownFields unknown) {
  Message message;
  if (path.empty()) return message;
  HR_RETURN_IF_ERROR(CheckLocal(path));
  HR_ASSIGN_OR_RETURN(const std::string text, ReadPlainText(path));
  Complaints complaints;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&complaints);
  parser.AllowUnknownField(unknown == UnknownFields::kSkipped);
  parser.SetRecursionLimit(100);
  HR_REQUIRE(parser.ParseFromString(text, &message), path, ": it is not a text ", Message::descriptor()->name(), ": ",
             complaints.error);
  for (const std::string& warning : complaints.warnings) Log("warning: ", path, ": ", warning, " It is ignored.");
  return message;
}

absl::StatusOr<ModelSetup> SetupOf(const pb::ModelConfig& config) {
  HR_RETURN_IF_ERROR(CheckLocal(config.base_path()));
  HR_REQUIRE(config.base_path().starts_with('/'), "base_path must be absolute, but is '", config.base_path(), "'");
  const bool is_typed = config.model_type() != pb::ModelConfig::MODEL_TYPE_UNSPECIFIED;
  HR_REQUIRE(is_typed == config.model_platform().empty(), "it needs exactly one of model_platform and model_type");
  HR_REQUIRE(config.model_type() == pb::ModelConfig::TENSORFLOW || config.model_platform() == "tensorflow",
             "the only model_platform is 'tensorflow'");
  ModelSetup setup = {.name = config.name(),
                      .base_path = config.base_path(),
                      .labels = {config.version_labels().begin(), config.version_labels().end()}};
  const pb::ServableVersionPolicy& policy = config.model_version_policy();
  setup.most = policy.has_all() || policy.has_specific() ? std::numeric_limits<size_t>::max()
                                                         : std::max(policy.latest().num_versions(), 1U);
  if (policy.has_specific()) {
    HR_REQUIRE(policy.specific().versions_size() > 0, "its policy 'specific' lists no versions");
    setup.specific.emplace(policy.specific().versions().begin(), policy.specific().versions().end());
  }
  return setup;
}

absl::StatusOr<ModelSetup> SetupOfPath(const std::string& path, bool is_base_path) {
  HR_RETURN_IF_ERROR(CheckLocal(path));
  std::error_code error;
  ModelSetup setup = {.base_path = std::filesystem::absolute(path, error)};
  if (is_base_path || !ListVersions(path).value_or(VersionPaths()).empty()) return setup;
  if (std::filesystem::is_directory(path, error) && std::filesystem::is_empty(path, error)) return setup;
  HR_RETURN_IF_ERROR(FindModel(path, /*trusted=*/true).status());
  setup.is_versioned = false;
  return setup;
}

}  // namespace

absl::StatusOr<std::vector<ModelSetup>> SetupsOf(const pb::ModelServerConfig& config) {
  HR_REQUIRE(config.has_model_config_list(), "The config has no model_config_list");
  std::vector<ModelSetup> setups;
  std::set<std::string_view> names;
  for (const pb::ModelConfig& model : config.model_config_list().config()) {
    HR_REQUIRE(!model.name().empty(), "A model in the config has no name");
    HR_REQUIRE(names.insert(model.name()).second, "The model '", model.name(), "' is listed twice");
    absl::StatusOr<ModelSetup> setup = SetupOf(model);
    HR_RETURN_IF_ERROR(Annotate(setup.status(), absl::StrCat("Model '", model.name(), "'")));
    setups.push_back(*std::move(setup));
    if (static std::once_flag warned; model.has_logging_config())
      std::call_once(warned, [] { Log("warning: logging_config is ignored: requests are not logged"); });
  }
  return setups;
}

absl::StatusOr<std::vector<ModelSetup>> ReadSetups(const Options& options) {
  if (const std::string& path = options.model_config_file; !path.empty()) {
    HR_ASSIGN_OR_RETURN(const auto config, ReadConfig<pb::ModelServerConfig>(path, UnknownFields::kRefused));
    absl::StatusOr<std::vector<ModelSetup>> setups = SetupsOf(config);
    HR_RETURN_IF_ERROR(Annotate(setups.status(), path));
    return setups;
  }
  const bool is_base_path = !options.model_base_path.empty();
  HR_ASSIGN_OR_RETURN(ModelSetup setup,
                      SetupOfPath(is_base_path ? options.model_base_path : options.path, is_base_path));
  setup.name = options.model_name.empty() ? "default" : options.model_name;
  return std::vector{std::move(setup)};
}

absl::StatusOr<Batching> ReadBatching(const std::string& path) {
  HR_ASSIGN_OR_RETURN(const auto given, ReadConfig<pb::BatchingParameters>(path, UnknownFields::kSkipped));
  Batching batching = {.timeout = absl::Microseconds(given.batch_timeout_micros().value()),
                       .allowed_sizes = {given.allowed_batch_sizes().begin(), given.allowed_batch_sizes().end()}};
  if (given.has_max_batch_size()) batching.most_rows = given.max_batch_size().value();
  if (given.enable_large_batch_splitting().value() && given.has_max_execution_batch_size())
    batching.most_rows = given.max_execution_batch_size().value();
  if (given.has_thread_pool_name()) batching.pool_name = given.thread_pool_name().value();
  const int64_t batches = given.has_max_enqueued_batches() ? given.max_enqueued_batches().value() : 10;
  const int64_t threads = given.num_batch_threads().value();
  HR_REQUIRE(batching.most_rows > 0 && batches > 0, path, ": the batch size and max_enqueued_batches must be positive");
  HR_REQUIRE(batching.timeout >= absl::ZeroDuration(), path, ": batch_timeout_micros is negative");
  HR_REQUIRE(threads >= 0 && threads <= 1024, path, ": num_batch_threads must be from 0 to 1024");
  const Ints& sizes = batching.allowed_sizes;
  HR_REQUIRE(sizes.empty() || (sizes[0] > 0 && std::ranges::is_sorted(sizes) && sizes.back() == batching.most_rows),
             path, ": allowed_batch_sizes must ascend, and end with the largest batch size, ", batching.most_rows);
  batching.most_waiting_rows = (Dim(batches) * batching.most_rows).size();
  batching.threads = static_cast<int>(threads);
  if (given.pad_variable_length_inputs()) {
    Log("warning: ", path, ": pad_variable_length_inputs is ignored, since padding changes answers. ",
        "Requests of different lengths go into different batches.");
  }
  return batching;
}

absl::StatusOr<std::string> ReadMetricsRoute(const std::string& path) {
  HR_ASSIGN_OR_RETURN(const auto given, ReadConfig<pb::MonitoringConfig>(path, UnknownFields::kSkipped));
  if (!path.empty() && !given.prometheus_config().enable()) return "";
  const std::string& route = given.prometheus_config().path();
  HR_REQUIRE(route.empty() || route.starts_with('/'), path, ": the path must start with a slash");
  return route.empty() ? "/monitoring/prometheus/metrics" : route;
}

absl::StatusOr<std::optional<pb::SSLConfig>> ReadTls(const std::string& path) {
  if (path.empty()) return std::nullopt;
  HR_ASSIGN_OR_RETURN(auto tls, ReadConfig<pb::SSLConfig>(path, UnknownFields::kRefused));
  HR_REQUIRE(!tls.server_key().empty() && !tls.server_cert().empty(), path, ": it needs server_key and server_cert");
  HR_REQUIRE(!tls.client_verify() || !tls.custom_ca().empty(), path, ": client_verify needs custom_ca");
  return tls;
}

absl::StatusOr<SessionOptions> ReadSessionOptions(const Options& options) {
  const std::string& path = options.tensorflow_session_config_file;
  HR_ASSIGN_OR_RETURN(const auto given, ReadConfig<headrace::ConfigProto>(path, UnknownFields::kSkipped));
  SessionOptions session = {.threads = given.intra_op_parallelism_threads(),
                            .log_device_placement = given.log_device_placement(),
                            .timeout = absl::Milliseconds(options.load_timeout_in_ms),
                            .device = options.device,
                            .gpu_precision = options.gpu_precision};
  if (options.tensorflow_intra_op_parallelism > 0) session.threads = options.tensorflow_intra_op_parallelism;
  for (const double fraction :
       {given.gpu_options().per_process_gpu_memory_fraction(), options.per_process_gpu_memory_fraction}) {
    if (fraction > 0) session.gpu_memory_fraction = fraction;
  }
  for (const std::string_view item :
       absl::StrSplit(given.gpu_options().visible_device_list(), ',', absl::SkipWhitespace())) {
    if (!session.gpus) session.gpus.emplace();
    HR_REQUIRE(absl::SimpleAtoi(item, &session.gpus->emplace_back()), path, ": visible_device_list holds '", item, "'");
  }
  if (const auto gpus = given.device_count().find("GPU"); gpus != given.device_count().end() && gpus->second == 0)
    session.gpus.emplace();
  return session;
}

}  // namespace hr::serving
