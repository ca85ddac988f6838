// The optimizers' rules, and event files.
#include <nanobind/stl/unique_ptr.h>

#include "python/binding/handles.h"
#include "python/binding/source.h"
#include "train/optimizer_rules.h"
#include "train/summary_writer.h"

namespace hr::python {
namespace {

using internal::UpdateRule;
using Outputs = std::vector<Output>;

NodeHandle Checked(const Node* node) {
  Check(node->status());
  return {node};
}

// `grad` is a dense gradient, or rows and their indices.
NodeHandle Apply(const UpdateRule& rule, const Output& variable, const Outputs& grad, const Outputs& slots,
                 const Outputs& powers, const Outputs& settings, bool use_locking) {
  const Grad gradient(ToValue(grad.at(0)), grad.size() > 1 ? ToValue(grad[1]) : Value(), Value());
  return Checked(rule.Apply(
      {ToValue(variable), gradient, Map(slots, ToValue), Map(powers, ToValue), Map(settings, ToValue), use_locking}));
}

std::vector<NodeHandle> Finish(const UpdateRule& rule, const Outputs& powers, const Outputs& settings) {
  return Map(rule.Finish(Map(powers, ToValue), Map(settings, ToValue)), Checked);
}

Outputs SumDuplicates(const Output& rows, const Output& indices) {
  const Grad summed = internal::SumDuplicates({ToValue(rows), ToValue(indices), Value()});
  Check(summed.values.status());
  return {ToOutput(summed.values), ToOutput(summed.indices)};
}

const Binding kOptimizers([](nb::module_& module) {
  nb::class_<UpdateRule>(module, "UpdateRule")
      .def_static("gradient_descent", internal::GradientDescentRule)
      .def_static("momentum", internal::MomentumRule)
      .def_static("adagrad", internal::AdagradRule)
      .def_static("adadelta", internal::AdadeltaRule)
      .def_static("rms_prop", internal::RMSPropRule)
      .def_static("adam", internal::AdamRule)
      .def_prop_ro("slots",
                   [](const UpdateRule& rule) {
                     return Map(rule.slots, [](const auto& slot) { return std::pair(slot.name, slot.start); });
                   })
      .def_prop_ro("powers",
                   [](const UpdateRule& rule) {
                     return Map(rule.powers, [](const auto& power) { return std::pair(power.name, power.setting); });
                   })
      .def("apply", Apply, kAddsNodes)
      .def("finish", Finish, kAddsNodes);
  module.def("sum_duplicates", SumDuplicates, kAddsNodes);
});

// Paths cross as bytes, since they need not be UTF-8.

const Binding kEvents([](nb::module_& module) {
  nb::class_<SummaryWriter>(module, "SummaryWriter")
      .def_static("create",
                  [](const nb::bytes& folder, const nb::bytes& suffix) {
                    return Unwrap(SummaryWriter::Create(ToString(folder), ToString(suffix)));
                  })
      .def("add_event",
           [](const SummaryWriter& writer, const nb::bytes& event) { Check(writer.AddEvent(ToString(event))); });
});

}  // namespace
}  // namespace hr::python
