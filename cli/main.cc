// The headrace program. It exits with 0 on success, 1 after an error, and 2 for a mistake in its arguments.
#include <CLI/CLI.hpp>
#include <iostream>

#include "absl/log/globals.h"
#include "cli/commands.h"
#include "graph/plugin.h"

namespace hr::cli {
namespace {

int Main(int argc, char** argv) {
  CLI::App app("Runs TensorFlow graphs.", "headrace");
  app.require_subcommand(1);
  std::vector<std::string> plugins;

  RunArguments run;
  CLI::App* run_command = app.add_subcommand("run", "Compute tensors of a frozen graph, and print them");
  run_command->add_option("MODEL", run.model, "A GraphDef, binary or text")->required();
  // CLI11 would split a value in brackets into a list, so each occurrence is taken whole.
  const auto repeated = [](CLI::App* command, const std::string& flag, const std::string& value,
                           std::vector<std::string>& values, const std::string& help) {
    command->add_option_function<std::string>(
               flag, [&](const std::string& item) { values.push_back(item); }, help)
        ->trigger_on_parse()
        ->type_name(value);
  };
  repeated(run_command, "--feed", "NAME=VALUE", run.feeds,
           "A tensor's value: a .npy file, or a literal such as [[1,2]]. Repeatable");
  repeated(run_command, "--fetch", "NAME", run.fetches,
           "A tensor to compute. Repeatable; the default is the graph's outputs");
  run_command->add_option("--out", run.out, "Also save the results, under the names given")->type_name("FILE.npz");
  run_command->add_flag("--random-feeds", run.random_feeds, "Make up the inputs that are needed and not fed");
  run_command->add_option("--threads", run.threads, "Threads to use; the default is every core")
      ->check(CLI::NonNegativeNumber);
  run_command->add_option("--timeout", run.timeout, "Fail if the run takes longer")
      ->type_name("SECONDS")
      ->check(CLI::PositiveNumber);

  CLI::App* ops_command = app.add_subcommand("ops", "List the ops that are supported");
  for (CLI::App* command : {run_command, ops_command}) {
    repeated(command, "--op-library", "FILE.so", plugins, "A plugin with custom ops. Repeatable");
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  // Protocol Buffers logs what is wrong with a file in its own terms, besides reporting it to us.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  absl::Status status;
  for (const std::string& plugin : plugins) status.Update(LoadPlugin(plugin));
  if (status.ok()) status = run_command->parsed() ? Run(run) : ListOps();
  if (!std::cout.flush()) status.Update(absl::DataLossError("Cannot write to standard output"));
  if (!status.ok()) std::cerr << "headrace: " << status.message() << "\n";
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
