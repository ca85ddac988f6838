// What `headrace serve` was told. Fields that have a flag of TF Serving's are named after it: see docs/serving.md.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/precision.h"

namespace hr::serving {

struct Options {
  // The first of these that is set gives the models.
  std::string model_config_file;
  std::string model_base_path;
  std::string path;  // one model, or a folder of versions

  std::string model_name;
  std::vector<std::string> saved_model_tags;
  bool trust = false;
  double model_config_file_poll_wait_seconds = 0;
  double file_system_poll_wait_seconds = 1;
  int max_num_load_retries = 5;
  int64_t load_retry_interval_micros = 60'000'000;
  int64_t load_timeout_in_ms = 600'000;
  bool allow_version_labels_for_unavailable_models = false;
  bool enable_model_warmup = true;
  int num_request_iterations_for_warmup = 0;

  std::string host = "127.0.0.1";
  int port = 8500;
  std::optional<int> rest_api_port;
  std::string grpc_socket_path;
  std::string grpc_channel_arguments;
  std::string ssl_config_file;
  std::string monitoring_config_file;
  bool rest_api_enable_cors_support = false;
  bool enable_serialization_as_tensor_content = false;
  bool enable_signature_method_name_check = false;

  int grpc_max_threads = 0;  // 0 means 4 for each core
  int rest_api_num_threads = 0;
  int max_queued_requests = 1024;
  int64_t max_request_bytes = int64_t{64} << 20;
  int64_t rest_api_timeout_in_ms = 30'000;
  int64_t client_timeout_in_ms = 10'000;
  int64_t drain_timeout_in_ms = 25'000;

  bool enable_batching = false;
  bool enable_per_model_batching_parameters = false;
  std::string batching_parameters_file;

  std::string tensorflow_session_config_file;
  int tensorflow_intra_op_parallelism = 0;
  double per_process_gpu_memory_fraction = 0;
  std::string device;
  std::optional<Precision> gpu_precision;
};

}  // namespace hr::serving

// The entry point of libheadrace_serving.so. It ends the process: with status 0 once a signal has drained the server,
// and with 1 if the server cannot start. No other thread may have been started before it.
extern "C" [[noreturn]] __attribute__((visibility("default"))) void headrace_serve(const hr::serving::Options& options);
