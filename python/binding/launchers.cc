// The cluster that a launcher's variables describe.
#include "session/launchers.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/tuple.h>

#include "python/binding/handles.h"

namespace hr::python {
namespace {

// Python's own view of the environment.
std::optional<std::string> Variable(const char* name) {
  const nb::module_ os = nb::module_::import_("os");
  const nb::object text = os.attr("environ").attr("get")(name);
  return text.is_none() ? std::nullopt : std::optional(ToString(os.attr("fsencode")(text)));
}

std::pair<int, std::vector<std::string>> Unpacked(absl::StatusOr<Launched> found) {
  Launched launched = Unwrap(std::move(found));
  return {launched.rank, std::move(launched.hosts)};
}

void BindLaunchers(nb::module_& module) {
  module.def(
      "launched_by_slurm",
      [](std::optional<int> tasks_per_node, std::optional<SlurmNodes> nodes) {
        return Unpacked(LaunchedBySlurm(Variable, tasks_per_node, std::move(nodes)));
      },
      nb::arg().none(), nb::arg().none());
  module.def(
      "launched_by_mpi",
      [](std::optional<std::vector<std::string>> hosts) {
        return Unpacked(LaunchedByMpi(Variable, std::move(hosts), "hosts="));
      },
      nb::arg().none());
  module.def(
      "tasks_of_ranks",
      [](int rank, std::vector<std::string> hosts, std::optional<std::map<std::string, int>> jobs, int64_t port_base) {
        const ServerOptions options = Unwrap(TasksOfRanks({rank, std::move(hosts)}, std::move(jobs), port_base));
        return std::tuple(options.cluster, options.job, options.task);
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

const Binding kLaunchers(BindLaunchers);

}  // namespace
}  // namespace hr::python
