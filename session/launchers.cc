#include "session/launchers.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"
#include "session/slurm_lists.h"

namespace hr {
namespace {

template <class Parse>
auto Read(Variables variables, const char* name, std::string_view launcher, Parse parse) -> decltype(parse("")) {
  const std::optional<std::string> text = variables(name);
  if (!text) return absl::NotFoundError(absl::StrCat(name, " is not set. Start this process with ", launcher, "."));
  auto value = parse(*text);
  HR_RETURN_IF_ERROR(Annotate(value.status(), absl::StrCat(name, "='", *text, "' is malformed")));
  return value;
}

absl::StatusOr<std::pair<int, int64_t>> RankAndSize(Variables variables, const char* rank_name, const char* size_name,
                                                    std::string_view launcher) {
  HR_ASSIGN_OR_RETURN(const int64_t rank, Read(variables, rank_name, launcher, ParseNatural));
  HR_ASSIGN_OR_RETURN(const int64_t size, Read(variables, size_name, launcher, ParseNatural));
  HR_REQUIRE(rank < size, rank_name, "=", rank, " must be less than ", size_name, "=", size);
  HR_REQUIRE(size <= kLongestList, size_name, "=", size, " must be at most ", kLongestList);
  return std::pair(static_cast<int>(rank), size);
}

absl::StatusOr<SlurmNodes> ReadNodes(Variables variables, std::optional<int> tasks_per_node) {
  HR_ASSIGN_OR_RETURN(const auto hosts, Read(variables, "SLURM_STEP_NODELIST", "srun", ExpandHosts));
  std::vector<int> counts(hosts.size(), tasks_per_node.value_or(0));
  if (!tasks_per_node) {
    HR_ASSIGN_OR_RETURN(counts, Read(variables, "SLURM_STEP_TASKS_PER_NODE", "srun", ExpandCounts));
  }
  HR_REQUIRE(counts.size() == hosts.size(), "SLURM_STEP_NODELIST has ", hosts.size(),
             " nodes, but SLURM_STEP_TASKS_PER_NODE has ", counts.size());
  SlurmNodes nodes;
  for (size_t i = 0; i < hosts.size(); ++i) nodes.emplace_back(hosts[i], counts[i]);
  return nodes;
}

}  // namespace

absl::StatusOr<Launched> LaunchedBySlurm(Variables variables, std::optional<int> tasks_per_node,
                                         std::optional<SlurmNodes> nodes) {
  HR_ASSIGN_OR_RETURN(const auto place, RankAndSize(variables, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "srun"));
  const auto [rank, size] = place;
  if (!nodes) {
    HR_ASSIGN_OR_RETURN(nodes, ReadNodes(variables, tasks_per_node));
  }
  int64_t total = 0;
  for (const auto& [host, count] : *nodes) {
    HR_REQUIRE(count >= 0, host, " cannot have ", count, " tasks");
    total += count;
  }
  HR_REQUIRE(total == size, "The nodes have ", total, " tasks in all, but SLURM_STEP_NUM_TASKS=", size);
  std::vector<std::string> hosts;
  for (const auto& [host, count] : *nodes) hosts.insert(hosts.end(), count, host);
  if (variables("SLURM_LOCALID")) {
    HR_ASSIGN_OR_RETURN(const int64_t told, Read(variables, "SLURM_LOCALID", "srun", ParseNatural));
    const int64_t local = std::count(hosts.begin(), hosts.begin() + rank, hosts[rank]);
    HR_REQUIRE(told == local, "SLURM_LOCALID says that rank ", rank, " is not task ", local, " of ", hosts[rank],
               ". Use srun --distribution=block.");
  }
  return Launched{rank, std::move(hosts)};
}

absl::StatusOr<Launched> LaunchedByMpi(Variables variables, std::optional<std::vector<std::string>> hosts,
                                       std::string_view argument) {
  // The rank, the number of ranks, and the number on this machine: of Open MPI, and of MPICH and those built on it.
  constexpr std::array kOpenMpi = {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"};
  constexpr std::array kMpich = {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"};
  const auto [rank_name, size_name, local_name] = !variables(kOpenMpi[0]) && variables(kMpich[0]) ? kMpich : kOpenMpi;
  HR_ASSIGN_OR_RETURN(const auto place, RankAndSize(variables, rank_name, size_name, "mpirun"));
  const auto [rank, size] = place;
  if (!hosts) {
    int64_t local = 1;
    if (size > 1 && variables(local_name)) {
      HR_ASSIGN_OR_RETURN(local, Read(variables, local_name, "mpirun", ParseNatural));
    }
    HR_REQUIRE(local == size, "The ", size, " ranks may be on several machines, so pass ", argument,
               ", with one for each rank");
    hosts.emplace(size, "localhost");
  }
  HR_REQUIRE(std::ssize(*hosts) == size, argument, " must list one host for each of the ", size, " ranks, not ",
             hosts->size());
  return Launched{rank, *std::move(hosts)};
}

absl::StatusOr<ServerOptions> TasksOfRanks(const Launched& launched, std::optional<std::map<std::string, int>> jobs,
                                           int64_t port_base) {
  const std::vector<std::string>& hosts = launched.hosts;
  if (!jobs) jobs = {{{"worker", static_cast<int>(hosts.size())}}};
  const std::string listed = absl::StrJoin(*jobs, ", ", absl::PairFormatter("="));
  int64_t total = 0;
  for (const auto& [job, count] : *jobs) {
    HR_REQUIRE(count >= 0, "The jobs must have numbers of tasks, and not ", listed);
    total += count;
  }
  HR_REQUIRE(total == std::ssize(hosts), "The jobs ", listed, " have ", total, " tasks, but ", hosts.size(),
             " were started");
  ServerOptions options;
  std::map<std::string_view, int> taken;
  for (int rank = 0; const auto& [job, count] : *jobs) {
    std::map<int, std::string>& addresses = options.cluster[job];
    for (int task = 0; task < count; ++task, ++rank) {
      const int place = taken[hosts[rank]]++;
      HR_REQUIRE(port_base > 0 && port_base <= 65535 - place, "The port base ", port_base,
                 " does not give each task a port from 1 to 65535");
      addresses[task] = absl::StrCat(hosts[rank], ":", port_base + place);
      if (rank == launched.rank) std::tie(options.job, options.task) = std::pair(job, task);
    }
  }
  return options;
}

}  // namespace hr
