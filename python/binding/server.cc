// The tasks of a cluster.
#include "session/server.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/unique_ptr.h>

#include "python/binding/gil.h"
#include "python/binding/handles.h"

namespace hr::python {
namespace {

std::unique_ptr<Server> Start(const ClusterSpec& cluster, const std::string& job, int task,
                              const SessionOptions& session) {
  return Unwrap(Unlocked([&] { return Server::Start({cluster, job, task, session}); }));
}

void BindServer(nb::module_& module) {
  nb::class_<Server>(module, "Server")
      .def_static("start", Start)
      .def_prop_ro("target", &Server::target)
      .def("join",
           [](Server& server, double seconds) { return Unlocked([&] { return server.Join(absl::Seconds(seconds)); }); })
      .def("stop", [](Server& server) { Unlocked([&] { server.Stop(); }); });
  module.def("tell_to_stop", [](const std::string& target) { Check(Unlocked([&] { return TellToStop(target); })); });
}

const Binding kServer(BindServer);

}  // namespace
}  // namespace hr::python
