#include "cli/serve.h"

#include <dlfcn.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "core/machine.h"
#include "graph/plugin.h"

namespace hr::cli {
namespace {

using serving::Options;

constexpr const char* kIgnoredSwitches[] = {"flush_filesystem_caches",
                                            "remove_unused_fields_from_bundle_metagraph",
                                            "enable_profiler",
                                            "prefer_tflite_model",
                                            "xla_cpu_compilation_enabled",
                                            "xla_gpu_compilation_enabled",
                                            "skip_initialize_tpu"};
constexpr const char* kIgnoredOptions[] = {"num_load_threads",
                                           "num_unload_threads",
                                           "tensorflow_inter_op_parallelism",
                                           "platform_config_file",
                                           "thread_pool_factory_config_file",
                                           "mixed_precision",
                                           "num_tflite_pools",
                                           "num_tflite_interpreters_per_pool"};

// Adds flags under one heading. They are spelt as TF Serving's are, and of two for one option the later counts.
struct Group {
  CLI::Option* Text(const std::string& name, std::string& value, const std::string& help) const {
    // An empty value, as in --ssl_config_file=, must not take the next argument for its own.
    return Finish(command.add_option("--" + name, value, help))->expected(0, 1);
  }
  template <class T>
  void Number(const std::string& name, T& value, double least, double most, const std::string& help) const {
    Finish(command.add_option("--" + name, value, help))->check(CLI::Range(least, most).description(""));
  }
  void Switch(const std::string& name, bool& value, const std::string& help) const {
    command.add_flag("--" + name, value, help)->group(heading);
  }
  CLI::Option* Finish(CLI::Option* option) const { return option->group(heading)->take_last()->capture_default_str(); }

  CLI::App& command;
  std::string heading;
};

constexpr double kMost = 1e12, kMostThreads = 4096, kMostPort = 65535, kMostCount = 1e9;

void AddModelFlags(const Group& g, Options& o) {
  g.Text("model_name", o.model_name, "What clients call the one model; 'default' if it is not given");
  g.Text("model_base_path", o.model_base_path, "The one model's folder of numbered versions, which is waited for");
  g.Text("model_config_file", o.model_config_file, "A text ModelServerConfig, in place of those two");
  g.Number("model_config_file_poll_wait_seconds", o.model_config_file_poll_wait_seconds, -kMost, kMost,
           "Between reads of that file; 0 reads it once");
  g.Number("file_system_poll_wait_seconds", o.file_system_poll_wait_seconds, -kMost, kMost,
           "Between looks for new versions; 0 looks once");
  g.command
      .add_option("--saved_model_tags", o.saved_model_tags, "Which MetaGraph; the default is serve, or the only one")
      ->group(g.heading)
      ->delimiter(',')
      ->allow_extra_args(false);
  g.Number("max_num_load_retries", o.max_num_load_retries, -1, kMostCount, "For a version whose files stay the same");
  g.Number("load_retry_interval_micros", o.load_retry_interval_micros, 0, kMost, "Between those");
  g.Number("load_timeout_in_ms", o.load_timeout_in_ms, 1, kMost, "For a version's init ops, and for its warm-up file");
  g.Switch("allow_version_labels_for_unavailable_models", o.allow_version_labels_for_unavailable_models,
           "A label for a version that is not live is no error");
  g.Switch("enable_model_warmup", o.enable_model_warmup, "On, unless it is given as =false");
  g.Number("num_request_iterations_for_warmup", o.num_request_iterations_for_warmup, 0, kMostCount,
           "How often each record of a warm-up file is run");
  g.Switch("trust", o.trust, "Let the models write files, and read those outside their folders");
}

void AddNetworkFlags(const Group& g, Options& o) {
  g.Text("host", o.host, "The address to listen on; 0.0.0.0 for all");
  g.Number("port", o.port, 0, kMostPort, "For gRPC; 0 for none");
  g.Number("rest_api_port", o.rest_api_port, 0, kMostPort, "For REST. By default it is 8501 with PATH, and else none");
  g.Text("grpc_socket_path", o.grpc_socket_path, "A Unix socket for gRPC");
  g.Text("grpc_channel_arguments", o.grpc_channel_arguments, "KEY=VALUE,...");
  g.Text("ssl_config_file", o.ssl_config_file, "A text SSLConfig, for gRPC");
  g.Text("monitoring_config_file", o.monitoring_config_file, "A text MonitoringConfig, to move or hide the metrics");
  g.Switch("rest_api_enable_cors_support", o.rest_api_enable_cors_support, "Let any web page call the REST port");
  g.Switch("enable_serialization_as_tensor_content", o.enable_serialization_as_tensor_content,
           "Answer Predict with tensor_content, and not float_val and its kin");
  g.Switch("enable_signature_method_name_check", o.enable_signature_method_name_check,
           "Refuse a call whose signature names another method");
}

void AddLimitFlags(const Group& g, Options& o) {
  g.Number("grpc_max_threads", o.grpc_max_threads, 0, kMostThreads, "Requests worked on at once; 0 for 4 a core");
  g.Number("rest_api_num_threads", o.rest_api_num_threads, 0, kMostThreads, "The same for REST");
  g.Number("max_queued_requests", o.max_queued_requests, 0, kMostCount, "That may wait for those, on each port");
  g.Number("max_request_bytes", o.max_request_bytes, 1, INT32_MAX, "Of a body or a message, also once it is expanded");
  g.Number("rest_api_timeout_in_ms", o.rest_api_timeout_in_ms, 0, kMost, "For a REST request's answer; 0 for none");
  g.Number("client_timeout_in_ms", o.client_timeout_in_ms, 1, kMost, "For which a client may stall");
  g.Number("drain_timeout_in_ms", o.drain_timeout_in_ms, 0, kMost, "For the requests under way at SIGTERM");
}

void AddEngineFlags(const Group& g, Options& o) {
  g.Switch("enable_batching", o.enable_batching, "Run requests together, where their rows are independent");
  g.Text("batching_parameters_file", o.batching_parameters_file, "A text BatchingParameters");
  g.Switch("enable_per_model_batching_parameters", o.enable_per_model_batching_parameters,
           "Batch only the versions that have a batching_params.pbtxt, as that says");
  g.Number("tensorflow_intra_op_parallelism,--tensorflow_session_parallelism", o.tensorflow_intra_op_parallelism, 0,
           kMostThreads, "Threads for one step; 0 for every core");
  g.Text("tensorflow_session_config_file", o.tensorflow_session_config_file, "A text ConfigProto");
  g.Number("per_process_gpu_memory_fraction", o.per_process_gpu_memory_fraction, 0, 1, "That one version may take");
}

// The help leaves out a group without a heading.
void AddHiddenFlags(CLI::App& command, ServeArguments& arguments) {
  const auto note = [&](const std::string& name) {
    return [&arguments, name](const auto&) { arguments.ignored.push_back(name); };
  };
  for (const std::string name : kIgnoredSwitches) command.add_flag_function("--" + name, note(name))->group("");
  for (const std::string name : kIgnoredOptions)
    command.add_option_function<std::string>("--" + name, note(name))->group("")->take_last()->expected(0, 1);
  command.add_flag("--enable_grpc_healthcheck_service")->group("");  // it is always on
  command.add_flag("--use_alts_credentials", arguments.wants_alts)->group("");
}

}  // namespace

CLI::App* AddServe(CLI::App& app, ServeArguments& arguments) {
  CLI::App& command = *app.add_subcommand("serve", "Serve models to TF Serving's clients, over gRPC and REST");
  command.allow_extras();
  command.add_option("PATH", arguments.options.path, "A SavedModel, a folder of numbered versions, or a frozen graph");
  command.add_flag("--version", arguments.wants_version, "Say what this server is");
  AddModelFlags({command, "Models"}, arguments.options);
  AddNetworkFlags({command, "Network"}, arguments.options);
  AddLimitFlags({command, "Limits"}, arguments.options);
  AddEngineFlags({command, "Engine"}, arguments.options);
  AddHiddenFlags(command, arguments);
  return &command;
}

absl::Status Serve(const ServeArguments& arguments, const std::vector<std::string>& unknown) {
  if (arguments.wants_version) {
    std::cout << "TensorFlow ModelServer: headrace serve\nTensorFlow Library: Headrace, plugin version "
              << kPluginVersion << "\n";
    return absl::OkStatus();
  }
  const Options& options = arguments.options;
  HR_REQUIRE(!arguments.wants_alts, "ALTS is not supported: use --ssl_config_file");
  HR_REQUIRE(options.path.empty() || (options.model_base_path.empty() && options.model_config_file.empty()), "'",
             options.path, "' is taken as a PATH, which cannot go with --model_base_path or --model_config_file");
  for (const std::string& name : arguments.ignored) std::cerr << "headrace: warning: --" << name << " has no effect\n";
  for (const std::string& argument : unknown)
    std::cerr << "headrace: warning: " << argument << " is unknown, and ignored. See --help.\n";

  // It brings gRPC, which the other subcommands should not wait for.
  const std::string path = BesideEngine("libheadrace_serving.so");
  HR_RETURN_IF_ERROR(LoadPlugin(path));
  void* entry = dlsym(dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD), "headrace_serve");
  HR_REQUIRE(entry != nullptr, path, " is not the model server");
  reinterpret_cast<decltype(&headrace_serve)>(entry)(options);
  return absl::OkStatus();
}

}  // namespace hr::cli
