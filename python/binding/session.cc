// Sessions and their devices.
#include "session/session.h"

#include "python/binding/arrays.h"
#include "python/binding/callback.h"
#include "python/binding/gil.h"
#include "python/binding/handles.h"
#include "python/binding/numerics.h"
#include "session/profile.h"

namespace hr::python {
namespace {

// In the order of Precision.
std::vector<std::string> PrecisionNames() { return {"float32", "tf32", "float16", "bfloat16"}; }

void MakeOptions(SessionOptions* self, int threads, bool soft_placement, bool log_placement, int64_t timeout_ms,
                 std::string device, std::optional<std::vector<int>> gpus, double memory_fraction,
                 std::optional<int> precision) {
  new (self) SessionOptions{.threads = threads,
                            .allow_soft_placement = soft_placement,
                            .log_device_placement = log_placement,
                            .timeout = ToTimeout(timeout_ms),
                            .device = std::move(device),
                            .gpus = std::move(gpus),
                            .gpu_memory_fraction = memory_fraction};
  if (precision) self->gpu_precision = static_cast<Precision>(*precision);
}

nb::object InPlace(const Tensor& tensor) {
  return kSharedTypes.contains(tensor.dtype()) ? nb::cast(tensor, nb::rv_policy::copy) : FetchToNumpy(tensor);
}

template <nb::object (*kToPython)(const Tensor&)>
nb::list RunWith(const Callable& callable, const nb::list& arrays, int64_t timeout_ms, RunOptions& options) {
  absl::InlinedVector<Tensor, 8> feeds;
  for (const nb::handle array : arrays) feeds.push_back(BorrowFeed(array));
  absl::StatusOr<std::vector<Tensor>> results = [&] {
    WithoutGil released;
    options.timeout = ToTimeout(timeout_ms);
    options.interrupted = [&] { return released.Interrupted(); };
    options.check_numerics = checks_numerics;
    return callable(feeds, options);
  }();
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  nb::list list;
  for (const Tensor& tensor : Unwrap(std::move(results))) list.append(kToPython(tensor));
  return list;
}

template <nb::object (*kToPython)(const Tensor&)>
nb::list Run(const Callable& callable, const nb::list& arrays, int64_t timeout_ms) {
  RunOptions options;
  return RunWith<kToPython>(callable, arrays, timeout_ms, options);
}

// `watch` takes a node's name and its outputs, and says whether to go on.
absl::Status Show(nb::handle watch, const Node& node, absl::Span<const Tensor> outputs) {
  std::vector<Tensor> copies(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    HR_ASSIGN_OR_RETURN(copies[i], outputs[i] ? outputs[i].Clone() : Tensor());
  }
  return CallPython([&] {
    nb::list arrays;
    for (const Tensor& copy : copies) arrays.append(copy ? ToNumpy(copy) : nb::none());
    return nb::cast<bool>(watch(node.name(), arrays)) ? absl::OkStatus() : absl::CancelledError("The trace was closed");
  });
}

nb::list RunObserved(const Callable& callable, const nb::list& arrays, int64_t timeout_ms, bool on_device,
                     Profile* profile, nb::handle watch) {
  RunOptions options = {.profile = profile};
  if (!watch.is_none()) options.watch = std::bind_front(Show, watch);
  return (on_device ? RunWith<InPlace> : RunWith<ToNumpy>)(callable, arrays, timeout_ms, options);
}

ValueRef Refer(const Output& output) { return ToValue(output); }
NodeRef ReferToNode(NodeHandle handle) { return handle.node; }

nb::object Explain(Session& session, const std::vector<Output>& fed, const nb::list& arrays,
                   const std::vector<Output>& fetches, const std::vector<NodeHandle>& targets) {
  std::vector<Feed> feeds;
  for (const nb::handle array : arrays) feeds.push_back({Refer(fed.at(feeds.size())), BorrowFeed(array)});
  return ToText(
      Unwrap(Unlocked([&] { return session.Explain(feeds, Map(fetches, Refer), Map(targets, ReferToNode)); })));
}

bool ArePlainArrays(const nb::list& values, const nb::list& dtypes) {
  bool plain = values.size() == dtypes.size();
  for (size_t i = 0; plain && i < values.size(); ++i) plain = IsPlainArray(values[i], dtypes[i]);
  return plain;
}

void BindSession(nb::module_& module) {
  module.def("are_plain_arrays", ArePlainArrays);
  module.def("check_numerics", [](bool on) { return std::exchange(checks_numerics, on); });
  module.def("precisions", PrecisionNames);
  module.def("list_devices", [] { return Unwrap(Unlocked(ListDevices)); });
  nb::class_<DeviceInfo>(module, "DeviceInfo")
      .def_ro("name", &DeviceInfo::name)
      .def_ro("type", &DeviceInfo::type)
      .def_ro("description", &DeviceInfo::description)
      .def_ro("memory_bytes", &DeviceInfo::memory_bytes)
      .def_ro("compute_capability", &DeviceInfo::compute_capability)
      .def_ro("is_virtual", &DeviceInfo::is_virtual);
  nb::class_<SessionOptions>(module, "SessionOptions")
      .def("__init__", MakeOptions, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg().none());
  nb::class_<Callable>(module, "Callable")
      .def("run", Run<ToNumpy>)
      .def("run_on_device", Run<InPlace>)
      .def("run_observed", RunObserved, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none());
  nb::class_<Session>(module, "Session")
      .def(
          "__init__",
          [](Session* self, const Graph& graph, SessionOptions options, const std::string& target) {
            options.target = target;
            new (self) Session(graph, options);
          },
          nb::keep_alive<1, 2>())
      .def("list_devices",
           [](const Session& session) { return Unwrap(Unlocked([&] { return session.ListDevices(); })); })
      .def(
          "make_callable",
          [](Session& session, const std::vector<Output>& feeds, const std::vector<Output>& fetches,
             const std::vector<NodeHandle>& targets, bool on_device) {
            return Unwrap(session.MakeCallable(Map(feeds, Refer), Map(fetches, Refer), Map(targets, ReferToNode),
                                               on_device ? Results::kWhereComputed : Results::kOnHost));
          },
          nb::keep_alive<0, 1>())
      .def("explain", Explain)
      .def("close", &Session::Close);
}

const Binding kSession(BindSession);

}  // namespace
}  // namespace hr::python
