// headrace._engine, which is private to the package. _engine.pyi describes it.

// Otherwise nanobind shares its state with other extensions, which may have another copy of libstdc++.
#define NB_DOMAIN headrace

#include "graph/plugin.h"
#include "python/binding/arrays.h"
#include "python/binding/handles.h"

namespace hr::python {
namespace {

std::vector<void (*)(nb::module_&)>& Bindings() {
  static std::vector<void (*)(nb::module_&)> bindings;
  return bindings;
}

}  // namespace

Binding::Binding(void (*bind)(nb::module_&)) noexcept { Bindings().push_back(bind); }

}  // namespace hr::python

NB_MODULE(_engine, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace hr::python;
  nb::set_leak_warnings(false);  // a graph that lives until exit is no leak
  ImportNumpy();
  for (const auto bind : Bindings()) bind(module);
  module.def("dtype_name", [](int dtype) { return hr::DTypeName(static_cast<hr::DType>(dtype)); });
  module.def("load_plugin", [](const std::string& path) { Check(hr::LoadPlugin(path)); });
}
