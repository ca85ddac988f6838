// headrace._engine, which is private to the package. _engine.pyi describes it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "headrace.h"
#include "python/binding/arrays.h"
#include "python/binding/errors.h"
#include "python/binding/gil.h"

namespace hr::python {
namespace {

// A node's handle does not keep its graph alive; the package's Operation does.
struct NodeHandle {
  const Node* node;
};
using Output = std::pair<NodeHandle, int>;

Output ToOutput(Value value) { return {{value.node}, value.index}; }
Value ToValue(const Output& output) { return output.first.node->output(output.second); }

template <class Range, class Fn>
auto Map(const Range& range, Fn fn) {
  std::vector<std::decay_t<decltype(fn(*range.begin()))>> results;
  results.reserve(range.size());
  for (const auto& item : range) results.push_back(fn(item));
  return results;
}

NodeHandle ToHandle(const Node* node) { return {node}; }

absl::Duration Timeout(int64_t milliseconds) {
  return milliseconds > 0 ? absl::Milliseconds(milliseconds) : absl::InfiniteDuration();
}

void BindNode(nb::module_& module) {
  nb::class_<NodeHandle>(module, "Node")
      .def_prop_ro("name", [](NodeHandle self) { return self.node->name(); })
      .def_prop_ro("op", [](NodeHandle self) { return self.node->op_name(); })
      .def_prop_ro("device", [](NodeHandle self) { return self.node->device(); })
      .def_prop_ro("inputs", [](NodeHandle self) { return Map(self.node->inputs(), ToOutput); })
      .def_prop_ro("control_inputs", [](NodeHandle self) { return Map(self.node->control_inputs(), ToHandle); })
      .def_prop_ro("num_outputs", [](NodeHandle self) { return self.node->num_outputs(); })
      .def("dtype", [](NodeHandle self, int index) { return static_cast<int>(self.node->output(index).dtype()); })
      .def("shape", [](NodeHandle self, int index) {
        const Shape& shape = self.node->output(index).shape();
        return shape.has_rank() ? std::optional(Map(shape.sizes(), std::identity())) : std::nullopt;
      });
}

std::vector<NodeHandle> Import(Graph& graph, const nb::bytes& graph_def, std::string scope,
                               const std::map<std::string, Output>& input_map, const std::vector<std::string>& wanted) {
  ImportOptions options = {.scope = std::move(scope)};
  for (const auto& [name, output] : input_map) options.input_map[name] = ToValue(output);
  const std::string_view bytes(graph_def.c_str(), graph_def.size());
  const ImportedNodes nodes =
      Unwrap(Unlocked([&] { return ImportGraphDef(graph, bytes, GraphFormat::kBinary, options); }));
  return Map(wanted, [&](const std::string& name) { return ToHandle(nodes.at(name)); });
}

void BindGraph(nb::module_& module) {
  nb::class_<Graph>(module, "Graph")
      .def(nb::init<>())
      .def("import_graph_def", Import)
      .def("export",
           [](const Graph& graph) {
             const std::string bytes = Unwrap(Unlocked([&] { return ExportGraphDef(graph, GraphFormat::kBinary); }));
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("nodes", [](const Graph& graph) { return Map(graph.nodes(), ToHandle); })
      .def("find_node",
           [](const Graph& graph, std::string_view name) { return ToHandle(Unwrap(graph.FindNode(name))); })
      .def("find_value",
           [](const Graph& graph, std::string_view name) { return ToOutput(Unwrap(graph.FindValue(name))); });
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

void BindSession(nb::module_& module) {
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

}  // namespace
}  // namespace hr::python

NB_MODULE(_engine, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace hr::python;
  nb::set_leak_warnings(false);  // a graph that lives until exit is no leak
  ImportNumpy();
  BindNode(module);
  BindGraph(module);
  BindSession(module);
  module.def("dtype_name", [](int dtype) { return hr::DTypeName(static_cast<hr::DType>(dtype)); });
  module.def("load_plugin", [](const std::string& path) { Check(hr::LoadPlugin(path)); });
}
