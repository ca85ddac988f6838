// Sessions.
#include "session/session.h"

#include "python/binding/arrays.h"
#include "python/binding/gil.h"
#include "python/binding/handles.h"

namespace hr::python {
namespace {

absl::Duration Timeout(int64_t milliseconds) {
  return milliseconds > 0 ? absl::Milliseconds(milliseconds) : absl::InfiniteDuration();
}

nb::list RunCallable(const Callable& callable, const nb::list& arrays, int64_t timeout_ms) {
  absl::InlinedVector<Tensor, 8> feeds;
  for (const nb::handle array : arrays) feeds.push_back(BorrowArray(array));
  absl::StatusOr<std::vector<Tensor>> results = [&] {
    WithoutGil released;
    return callable(feeds, {.timeout = Timeout(timeout_ms), .interrupted = [&] { return released.Interrupted(); }});
  }();
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  nb::list list;
  for (const Tensor& tensor : Unwrap(std::move(results))) list.append(ToNumpy(tensor));
  return list;
}

bool ArePlainArrays(const nb::list& values, const nb::list& dtypes) {
  bool plain = values.size() == dtypes.size();
  for (size_t i = 0; plain && i < values.size(); ++i) plain = IsPlainArray(values[i], dtypes[i]);
  return plain;
}

void BindSession(nb::module_& module) {
  module.def("are_plain_arrays", ArePlainArrays);
  nb::class_<Callable>(module, "Callable").def("run", RunCallable);
  nb::class_<Session>(module, "Session")
      .def(
          "__init__",
          [](Session* self, const Graph& graph, int threads, bool soft_placement, bool log_placement,
             int64_t timeout_ms) {
            new (self) Session(graph, {threads, soft_placement, log_placement, Timeout(timeout_ms)});
          },
          nb::keep_alive<1, 2>())
      .def(
          "make_callable",
          [](Session& session, const std::vector<Output>& feeds, const std::vector<Output>& fetches,
             const std::vector<NodeHandle>& targets) {
            const auto refer = [](const Output& output) { return ValueRef(ToValue(output)); };
            return Unwrap(session.MakeCallable(Map(feeds, refer), Map(fetches, refer),
                                               Map(targets, [](NodeHandle target) { return NodeRef(target.node); })));
          },
          nb::keep_alive<0, 1>())
      .def("close", &Session::Close);
}

const Binding kSession(BindSession);

}  // namespace
}  // namespace hr::python
