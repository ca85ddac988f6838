// Sessions and their devices.
#include "session/session.h"

#include "python/binding/arrays.h"
#include "python/binding/gil.h"
#include "python/binding/handles.h"

namespace hr::python {
namespace {

absl::Duration Timeout(int64_t milliseconds) {
  return milliseconds > 0 ? absl::Milliseconds(milliseconds) : absl::InfiniteDuration();
}

// In the order of Precision.
std::vector<std::string> PrecisionNames() { return {"float32", "tf32", "float16", "bfloat16"}; }

void MakeOptions(SessionOptions* self, int threads, bool soft_placement, bool log_placement, int64_t timeout_ms,
                 std::string device, std::optional<std::vector<int>> gpus, double memory_fraction,
                 std::optional<int> precision) {
  new (self) SessionOptions{.threads = threads,
                            .allow_soft_placement = soft_placement,
                            .log_device_placement = log_placement,
                            .timeout = Timeout(timeout_ms),
                            .device = std::move(device),
                            .gpus = std::move(gpus),
                            .gpu_memory_fraction = memory_fraction};
  if (precision) self->gpu_precision = static_cast<Precision>(*precision);
}

nb::object InPlace(const Tensor& tensor) {
  return kSharedTypes.contains(tensor.dtype()) ? nb::cast(tensor, nb::rv_policy::copy) : FetchToNumpy(tensor);
}

template <nb::object (*kToPython)(const Tensor&)>
nb::list RunCallable(const Callable& callable, const nb::list& arrays, int64_t timeout_ms) {
  absl::InlinedVector<Tensor, 8> feeds;
  for (const nb::handle array : arrays) feeds.push_back(BorrowFeed(array));
  absl::StatusOr<std::vector<Tensor>> results = [&] {
    WithoutGil released;
    return callable(feeds, {.timeout = Timeout(timeout_ms), .interrupted = [&] { return released.Interrupted(); }});
  }();
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  nb::list list;
  for (const Tensor& tensor : Unwrap(std::move(results))) list.append(kToPython(tensor));
  return list;
}

bool ArePlainArrays(const nb::list& values, const nb::list& dtypes) {
  bool plain = values.size() == dtypes.size();
  for (size_t i = 0; plain && i < values.size(); ++i) plain = IsPlainArray(values[i], dtypes[i]);
  return plain;
}

void BindSession(nb::module_& module) {
  module.def("are_plain_arrays", ArePlainArrays);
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
  nb::class_<Callable>(module, "Callable").def("run", RunCallable<ToNumpy>).def("run_on_device", RunCallable<InPlace>);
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
            const auto refer = [](const Output& output) { return ValueRef(ToValue(output)); };
            return Unwrap(session.MakeCallable(Map(feeds, refer), Map(fetches, refer),
                                               Map(targets, [](NodeHandle target) { return NodeRef(target.node); }),
                                               on_device ? Results::kWhereComputed : Results::kOnHost));
          },
          nb::keep_alive<0, 1>())
      .def("close", &Session::Close);
}

const Binding kSession(BindSession);

}  // namespace
}  // namespace hr::python
