#include "cli/worker.h"

#include <csignal>
#include <iostream>

#include "absl/strings/str_split.h"
#include "cli/opening.h"
#include "session/environment.h"
#include "session/launchers.h"

namespace hr::cli {
namespace {

volatile std::sig_atomic_t is_signalled = 0;

std::optional<std::string> Variable(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::optional<std::string>(text) : std::nullopt;
}

absl::StatusOr<ServerOptions> FromEnvironment(const WorkerArguments& arguments) {
  if (const std::string config = TextFromEnvironment("TF_CONFIG"); !config.empty() && arguments.sizes.empty())
    return ServerOptionsFromTfConfig(config);
  std::optional<std::map<std::string, int>> sizes;
  for (const std::string& size : arguments.sizes) {
    HR_ASSIGN_OR_RETURN(const auto sides, SplitArgument(size, "--jobs takes JOB=COUNT,..."));
    if (!sizes) sizes.emplace();
    HR_REQUIRE(absl::SimpleAtoi(sides.second, &(*sizes)[sides.first]), "--jobs takes JOB=COUNT,..., and not ", size);
  }
  // Within an allocation, the ranks of mpirun inherit the variables of the one task that Slurm started on their node.
  // And srun may set MPICH's too.
  const bool is_slurm = Variable("SLURM_STEP_NUM_TASKS") && !Variable("OMPI_COMM_WORLD_RANK");
  const auto hosts = arguments.hosts.empty() ? std::nullopt : std::optional(arguments.hosts);
  HR_REQUIRE(is_slurm || Variable("OMPI_COMM_WORLD_RANK") || Variable("PMI_RANK"),
             "Describe the cluster, with --cluster or in TF_CONFIG, or start the tasks with srun or mpirun");
  HR_REQUIRE(!is_slurm || !hosts, "--hosts is for mpirun. Slurm lists the hosts itself.");
  HR_ASSIGN_OR_RETURN(const Launched launched,
                      is_slurm ? LaunchedBySlurm(Variable) : LaunchedByMpi(Variable, hosts, "--hosts"));
  return TasksOfRanks(launched, std::move(sizes), arguments.port_base);
}

absl::StatusOr<ServerOptions> OptionsOf(const WorkerArguments& arguments) {
  ServerOptions options;
  if (arguments.jobs.empty()) {
    HR_ASSIGN_OR_RETURN(options, FromEnvironment(arguments));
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
