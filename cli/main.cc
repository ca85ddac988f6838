// The headrace program. It exits with 0 on success, 1 after an error, and 2 for a mistake in its arguments.
#include <CLI/CLI.hpp>
#include <filesystem>
#include <functional>
#include <iostream>
#include <map>

#include "absl/log/globals.h"
#include "absl/strings/match.h"
#include "cli/commands.h"
#include "cli/compat.h"
#include "cli/launch.h"
#include "cli/serve.h"
#include "cli/worker.h"
#include "graph/plugin.h"

namespace hr::cli {
namespace {

// CLI11 would split a value in brackets into a list, so each occurrence is taken whole.
void AddRepeated(CLI::App* command, const std::string& flag, const std::string& value, std::vector<std::string>& values,
                 const std::string& help) {
  command->add_option_function<std::string>(
             flag, [&](const std::string& item) { values.push_back(item); }, help)
      ->trigger_on_parse()
      ->type_name(value);
}

void AddModel(CLI::App* command, ModelArguments& model, const std::string& signature_help) {
  command->add_option("MODEL", model.path, "A SavedModel, a checkpoint with its MetaGraph, or a frozen graph")
      ->required();
  command->add_option("--signature", model.signature, signature_help)->type_name("NAME");
  command->add_option("--tags", model.tags, "Which MetaGraph of a SavedModel; the default is serve, or the only one")
      ->type_name("TAG,...")
      ->delimiter(',')
      ->allow_extra_args(false);
  command->add_flag("--trust", model.trust, "Let the model write files, and read those outside its folder");
}

// "gpu" and "gpu:1" are short for "/gpu:0" and "/gpu:1".
std::string WholeDeviceName(const std::string& name) {
  if (name.empty() || name.starts_with('/')) return name;
  return "/" + name + (absl::StrContains(name, ':') ? "" : ":0");
}

void AddDevice(CLI::App* command, std::string& device, std::optional<Precision>& precision) {
  static const std::map<std::string, Precision> kPrecisions = {{"float32", Precision::kFloat32},
                                                               {"tf32", Precision::kTf32},
                                                               {"float16", Precision::kFloat16},
                                                               {"bfloat16", Precision::kBfloat16}};
  command
      ->add_option_function<std::string>(
          "--device", [&](const std::string& name) { device = WholeDeviceName(name); },
          "cpu, gpu, gpu:1 or the like; the default is the first GPU, if there is one")
      ->type_name("DEVICE");
  command
      ->add_option_function<std::string>(
          "--gpu-precision", [&](const std::string& name) { precision = kPrecisions.at(name); },
          "To what a GPU may round the operands of products and convolutions; the default is float32")
      ->check(CLI::IsMember(kPrecisions));
}

// A subcommand with the model, feed and fetch flags.
CLI::App* AddRequest(CLI::App& app, const std::string& name, const std::string& help, RequestArguments& request) {
  CLI::App* command = app.add_subcommand(name, help);
  AddModel(command, request.model, "The signature to call; the default is serving_default, or the only one");
  AddRepeated(
      command, "--feed", "NAME=VALUE", request.feeds,
      "An input's value: a literal such as [[1,2]], a .npy, JPEG or PNG file, or @FILE for its bytes. Repeatable");
  AddRepeated(command, "--fetch", "NAME", request.fetches,
              "An output or a tensor to compute. Repeatable; the default is all the outputs");
  command->add_flag("--random-feeds", request.random_feeds, "Make up the inputs that are needed and not fed");
  command->add_option("--threads", request.threads, "Threads to use; the default is every core")
      ->check(CLI::NonNegativeNumber);
  command->add_option("--timeout", request.timeout, "Fail if the run takes longer")
      ->type_name("SECONDS")
      ->check(CLI::PositiveNumber);
  AddDevice(command, request.device, request.precision);
  return command;
}

void AddTarget(CLI::App* command, RequestArguments& request) {
  command->add_option("--target", request.target, "Run on the cluster of this task, which needs --trust")
      ->type_name("grpc://HOST:PORT");
}

CLI::App* AddRun(CLI::App& app, RunArguments& run) {
  CLI::App* command = AddRequest(app, "run", "Compute a model's outputs, and print them", run.request);
  command->add_option("--out", run.out, "Also save the results, under the names given")->type_name("FILE.npz");
  command->add_flag("--check-numerics", run.check_numerics, "Fail at the first node that makes a NaN or an infinity");
  AddTarget(command, run.request);
  return command;
}

CLI::App* AddExplain(CLI::App& app, RequestArguments& request) {
  CLI::App* command =
      AddRequest(app, "explain", "Say what a run would prune, fold and fuse, and where it would run", request);
  AddTarget(command, request);
  return command;
}

CLI::App* AddProfile(CLI::App& app, ProfileArguments& profile) {
  CLI::App* command = AddRequest(app, "profile", "Time a model's steps, and list the costliest", profile.request);
  command->add_option("--runs", profile.runs, "How many to time; the default is 20, or as many as fit in 5 seconds")
      ->check(CLI::PositiveNumber);
  command->add_option("--rows", profile.rows, "How many steps to list")
      ->capture_default_str()
      ->check(CLI::PositiveNumber);
  command->add_option("--trace,--out", profile.trace, "Also write a trace that Perfetto opens")->type_name("FILE.json");
  AddTarget(command, profile.request);
  return command;
}

CLI::App* AddCheck(CLI::App& app, CheckArguments& check) {
  CLI::App* command = AddRequest(
      app, "check", "Compare a run with the plain path or another device, and name the first node that differs",
      check.request);
  command
      ->add_option_function<std::string>(
          "--against", [&](const std::string& name) { check.against = WholeDeviceName(name); },
          "The device to compare with; the default is the plain path on the same one")
      ->type_name("DEVICE");
  command->add_option("--tolerance", check.tolerance, "How far floats may differ, as a share of a tensor's largest")
      ->capture_default_str()
      ->check(CLI::NonNegativeNumber);
  return command;
}

CLI::App* AddInspect(CLI::App& app, InspectArguments& inspect) {
  CLI::App* command = AddRequest(
      app, "inspect", "Say what a model or a checkpoint holds, and what keeps it from running", inspect.request);
  command->add_flag("--json", inspect.json, "Print one JSON object, for scripts");
  return command;
}

CLI::App* AddView(CLI::App& app, ViewArguments& view) {
  CLI::App* command =
      AddRequest(app, "view", "Draw a model's graph as a web page; with feeds, also time it", view.request);
  command->add_option("--out", view.out, "The page to write")->type_name("FILE.html")->required();
  return command;
}

CLI::App* AddExport(CLI::App& app, ExportArguments& arguments) {
  CLI::App* command = app.add_subcommand("export", "Write a model for inference alone");
  AddModel(command, arguments.model, "The one signature to keep");
  command->add_option("OUT", arguments.out, "A SavedModel's folder, or a frozen graph if it ends in .pb or .pbtxt")
      ->required();
  AddRepeated(command, "--input", "NAME=TENSOR", arguments.inputs, "An input, and the name that it gets. Repeatable");
  AddRepeated(command, "--output", "NAME=TENSOR", arguments.outputs,
              "An output, and the name that it gets. Repeatable");
  command->add_flag("--frozen", arguments.frozen, "Write a frozen graph, whatever OUT is called");
  return command;
}

CLI::App* AddWorker(CLI::App& app, WorkerArguments& worker) {
  CLI::App* command = app.add_subcommand("worker", "Run one task of a cluster");
  AddRepeated(command, "--cluster", "JOB=HOST:PORT,...", worker.jobs,
              "A job and its tasks. Repeatable; the default is TF_CONFIG, or the ranks of srun or mpirun");
  command
      ->add_option("--jobs", worker.sizes,
                   "Under srun or mpirun: how many ranks each job takes; the default is that all are workers")
      ->type_name("JOB=COUNT,...")
      ->delimiter(',')
      ->excludes("--cluster");
  command->add_option("--hosts", worker.hosts, "Under mpirun across machines: the host of each rank")
      ->type_name("HOST,...")
      ->delimiter(',')
      ->excludes("--cluster");
  command->add_option("--port-base", worker.port_base, "Under srun or mpirun: the first port on each host")
      ->capture_default_str()
      ->excludes("--cluster");
  command->add_option("--job", worker.job, "This task's job");
  command->add_option("--task", worker.task, "This task's index in it")->check(CLI::NonNegativeNumber);
  command->add_option("--threads", worker.threads, "For one step; the default is every core")
      ->check(CLI::PositiveNumber);
  command->add_flag("--insecure", worker.insecure, "Listen beyond loopback with neither a token nor TLS");
  command->add_option("--stop", worker.stop, "Run nothing, but tell the task there to exit")
      ->type_name("grpc://HOST:PORT");
  return command;
}

CLI::App* AddLaunch(CLI::App& app, LaunchArguments& launch) {
  CLI::App* command = app.add_subcommand("launch", "Start a cluster on this machine, for development");
  command->add_option("--workers", launch.workers, "How many workers")->required()->check(CLI::Range(1, kMostTasks));
  command->add_option("--ps", launch.ps, "How many parameter servers. With it, tasks get TF_CONFIG, and else mpirun")
      ->check(CLI::Range(0, kMostTasks));
  command->footer("After these come -- and the COMMAND that each task runs, with its arguments.");
  return command;
}

CLI::App* AddOps(CLI::App& app, bool& markdown) {
  CLI::App* command = app.add_subcommand("ops", "List the ops that are supported");
  command->add_flag("--markdown", markdown, "Print a table of their types, gradients and devices");
  return command;
}

int Main(int argc, char** argv) {
  CLI::App app("Runs TensorFlow's models.", "headrace");
  app.require_subcommand(1);
  RunArguments run;
  InspectArguments inspect;
  RequestArguments explain;
  ProfileArguments profile;
  CheckArguments check;
  ViewArguments view;
  ExportArguments exported;
  ServeArguments served;
  WorkerArguments worker;
  bool markdown = false;
  // Those that use the registry, and so take plugins.
  const std::pair<CLI::App*, std::function<absl::Status()>> commands[] = {
      {AddRun(app, run), [&] { return Run(run); }},
      {AddInspect(app, inspect), [&] { return Inspect(inspect); }},
      {AddExplain(app, explain), [&] { return Explain(explain); }},
      {AddProfile(app, profile), [&] { return ProfileModel(profile); }},
      {AddCheck(app, check), [&] { return Check(check); }},
      {AddView(app, view), [&] { return View(view); }},
      {AddExport(app, exported), [&] { return Export(exported); }},
      {AddServe(app, served), [&] { return Serve(served, app.get_subcommand("serve")->remaining()); }},
      {AddWorker(app, worker), [&] { return Work(worker); }},
      {AddOps(app, markdown), [&] { return ListOps(markdown); }},
  };
  AddDevice(app.get_subcommand("serve"), served.options.device, served.options.gpu_precision);
  std::vector<std::string> plugins;
  for (const auto& [command, action] : commands)
    AddRepeated(command, "--op-library", "FILE.so", plugins, "A plugin with custom ops. Repeatable");
  CLI::App* devices_command = app.add_subcommand("devices", "List the devices, or say why there is no GPU");
  LaunchArguments launch;
  CLI::App* launch_command = AddLaunch(app, launch);
  std::vector<std::string> sources;
  CLI::App* compat_command = app.add_subcommand("compat", "List the tf. names in Python code that Headrace lacks");
  compat_command->add_option("PATH", sources, "Files, notebooks or folders. None of the code is run")->required();

  // Under TF Serving's name, it is that program.
  std::vector<const char*> arguments(argv, argv + argc);
  if (argc > 0 && std::filesystem::path(argv[0]).filename() == "tensorflow_model_server")
    arguments.insert(arguments.begin() + 1, "serve");
  if (argc > 1 && std::string_view(arguments[1]) == "launch") launch.command = TakeCommand(arguments);
  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (launch_command->parsed()) return Launch(launch);
  if (compat_command->parsed()) return SurveyNames(sources);

  // Protocol Buffers logs what is wrong with a file in its own terms, besides reporting it to us.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  absl::Status status;
  for (const std::string& plugin : plugins) status.Update(LoadPlugin(plugin));
  for (const auto& [command, action] : commands) {
    if (status.ok() && command->parsed()) status = action();
  }
  if (devices_command->parsed()) status = PrintDevices();
  if (!std::cout.flush()) status.Update(absl::DataLossError("Cannot write to standard output"));
  if (!status.ok()) std::cerr << "headrace: " << status.message() << "\n";
  if (absl::IsPermissionDenied(status) && absl::StrContains(status.message(), "is not trusted"))
    std::cerr << "headrace: if you trust the model, add --trust\n";
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace hr::cli

int main(int argc, char** argv) {
  try {
    return hr::cli::Main(argc, argv);
  } catch (const std::bad_alloc&) {
    std::cerr << "headrace: out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << "headrace: " << error.what() << "\n";
  }
  return 1;
}
