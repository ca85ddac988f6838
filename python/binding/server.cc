// The tasks of a cluster, and the loop with which a chief serves its replicas.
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

void Reset(const std::string& target, const std::vector<std::string>& containers,
           const std::vector<std::string>& device_filters, int64_t timeout_ms) {
  Check(Unlocked([&] { return ResetCluster(target, {containers, device_filters, ToTimeout(timeout_ms)}); }));
}

// Until it fails or is cancelled.
void Repeat(const Callable& callable, const Cancellation& cancellation) {
  Check(Unlocked([&] {
    absl::Status status;
    while (status.ok() && !cancellation.cancelled()) status = callable({}, {.cancellation = &cancellation}).status();
    return status;
  }));
}

void BindServer(nb::module_& module) {
  nb::class_<Server>(module, "Server")
      .def_static("start", Start)
      .def_prop_ro("target", &Server::target)
      .def("join",
           [](Server& server, double seconds) { return Unlocked([&] { return server.Join(absl::Seconds(seconds)); }); })
      .def("stop", [](Server& server) { Unlocked([&] { server.Stop(); }); });
  module.def("tell_to_stop", [](const std::string& target) { Check(Unlocked([&] { return TellToStop(target); })); });
  module.def("reset_cluster", Reset);
  nb::class_<Cancellation>(module, "Cancellation").def(nb::init<>()).def("cancel", &Cancellation::Cancel);
  module.def("repeat", Repeat);
}

const Binding kServer(BindServer);

}  // namespace
}  // namespace hr::python
