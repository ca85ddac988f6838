#include "cli/worker.h"

#include <csignal>
#include <iostream>

#include "absl/strings/str_split.h"
#include "cli/opening.h"
#include "session/environment.h"
#include "session/server.h"

namespace hr::cli {
namespace {

volatile std::sig_atomic_t is_signalled = 0;

absl::StatusOr<ServerOptions> OptionsOf(const WorkerArguments& arguments) {
  ServerOptions options;
  if (arguments.jobs.empty()) {
    const std::string config = TextFromEnvironment("TF_CONFIG");
    HR_REQUIRE(!config.empty(), "Describe the cluster, with --cluster or in TF_CONFIG");
    HR_ASSIGN_OR_RETURN(options, ServerOptionsFromTfConfig(config));
  }
  for (const std::string& job : arguments.jobs) {
    HR_ASSIGN_OR_RETURN(const auto sides, SplitArgument(job, "--cluster takes JOB=HOST:PORT,..."));
    std::map<int, std::string>& tasks = options.cluster[sides.first];
    for (const std::string_view address : absl::StrSplit(sides.second, ',')) tasks.emplace(tasks.size(), address);
  }
  if (!arguments.job.empty()) options.job = arguments.job;
  if (arguments.task >= 0) options.task = arguments.task;
  options.session.threads = arguments.threads;
  options.insecure = arguments.insecure;
  return options;
}

}  // namespace

absl::Status Work(const WorkerArguments& arguments) {
  if (!arguments.stop.empty()) return TellToStop(arguments.stop);
  for (const int signal : {SIGTERM, SIGINT}) std::signal(signal, [](int) { is_signalled = 1; });
  HR_ASSIGN_OR_RETURN(const ServerOptions options, OptionsOf(arguments));
  HR_ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, Server::Start(options));
  std::cout << server->target() << "\n" << std::flush;
  while (is_signalled == 0 && !server->Join(absl::Milliseconds(50))) {
  }
  return absl::OkStatus();
}

}  // namespace hr::cli
