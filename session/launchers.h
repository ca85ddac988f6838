// Finds a cluster, and this process's place in it, in the variables that srun or mpirun has set.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "session/server.h"

namespace hr {

// Gives an environment variable. If one is needed and not set, the error is kNotFound.
using Variables = absl::FunctionRef<std::optional<std::string>(const char* name)>;

struct Launched {
  int rank = 0;
  std::vector<std::string> hosts;  // by rank
};

// Each host with its number of tasks, in the order of the ranks.
using SlurmNodes = std::vector<std::pair<std::string, int>>;

// The arguments that are given take the place of Slurm's variables.
absl::StatusOr<Launched> LaunchedBySlurm(Variables variables, std::optional<int> tasks_per_node = std::nullopt,
                                         std::optional<SlurmNodes> nodes = std::nullopt);
// MPI's variables hold no addresses, so the hosts can be left out only if all ranks are on one machine. `argument` is
// how the user gives them.
absl::StatusOr<Launched> LaunchedByMpi(Variables variables, std::optional<std::vector<std::string>> hosts,
                                       std::string_view argument);

// Jobs take the ranks in the order of their names, and by default all are workers. A task's port is `port_base` plus
// its place on its host.
absl::StatusOr<ServerOptions> TasksOfRanks(const Launched& launched, std::optional<std::map<std::string, int>> jobs,
                                           int64_t port_base);

}  // namespace hr
