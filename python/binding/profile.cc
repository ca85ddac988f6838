#include "session/profile.h"

#include "python/binding/handles.h"

namespace hr::python {
namespace {

nb::list ListSteps(const Profile& profile) {
  nb::list steps;
  for (const Profile::Step& step : profile.steps) {
    steps.append(nb::make_tuple(step.ops, Map(step.nodes, ToText), ToText(step.declared_at), step.device, step.shapes,
                                step.calls, step.flops, step.bytes));
  }
  return steps;
}

nb::list ListSpans(const Profile& profile) {
  nb::list spans;
  for (const auto& [step, thread, start, duration] : profile.spans)
    spans.append(nb::make_tuple(step, thread, absl::ToUnixNanos(start), absl::ToInt64Nanoseconds(duration)));
  return spans;
}

const Binding kProfile([](nb::module_& module) {
  nb::class_<Profile>(module, "Profile")
      .def(nb::init<>())
      .def_prop_ro("steps", ListSteps)
      .def_prop_ro("spans", ListSpans)
      .def("table", [](const Profile& profile, int rows) { return ToText(profile.Table(rows)); })
      .def("trace", &Profile::Trace);
});

}  // namespace
}  // namespace hr::python
