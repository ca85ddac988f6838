// Looking at graphs and nodes, and importing and exporting them.
#include <nanobind/stl/map.h>

#include "core/elements.h"
#include "graph/editor.h"
#include "graph/export.h"
#include "graph/graph_def.h"
#include "graph/infer.h"
#include "graph/large_constants.h"
#include "graph/region.h"
#include "python/binding/arrays.h"
#include "python/binding/gil.h"
#include "python/binding/handles.h"
#include "python/binding/source.h"
#include "session/node_roles.h"
#include "session/view/page.h"

namespace hr::python {
namespace {

nb::object KnownValue(NodeHandle self, int index) {
  const TensorInfo& info = InfoOf(self.node->output(index));
  return info.has_value() ? ToNumpy(Unwrap(info.value.Clone())) : nb::none();
}

// The shape that a vector of integers spells, as far as it is known.
Sizes SpelledSizes(NodeHandle self, int index) {
  const TensorInfo& info = InfoOf(self.node->output(index));
  if (!kIndexTypes.contains(info.dtype) || info.shape.rank() != 1 || !info.shape.known() ||
      info.shape[0] > Shape::kMaxRank)
    return std::nullopt;
  if (!info.value) return ToSizes(Shape::OfRank(info.shape[0]));
  const TensorInfo* input = &info;
  return ToSizes(PartialInts::WithNames({*self.node, {&input, 1}, {}}, 0, Shape(ToInts(info.value))));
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
      .def("shape", [](NodeHandle self, int index) { return ToSizes(self.node->output(index).shape()); })
      .def("value", KnownValue)
      .def("sizes", SpelledSizes)
      .def_prop_ro("id", [](NodeHandle self) { return IdOf(*self.node); })
      .def_prop_ro("nested", [](NodeHandle self) { return RegionOf(*self.node) != nullptr; })
      .def_prop_ro("declared_at", [](NodeHandle self) { return ToText(self.node->declared_at()); })
      .def_prop_ro("is_draw", [](NodeHandle self) { return IsDraw(*self.node); })
      .def("export", [](NodeHandle self) { return ToBytes(ExportNodeDef(*self.node)); });
}

std::vector<NodeHandle> Import(Graph& graph, const nb::bytes& graph_def, const LargeConstants& constants,
                               std::string scope, const std::map<std::string, Output>& input_map,
                               const std::vector<std::string>& wanted) {
  ImportOptions options = {.scope = std::move(scope)};
  for (const auto& [name, output] : input_map) options.input_map[name] = ToValue(output);
  const std::string_view bytes(graph_def.c_str(), graph_def.size());
  const ImportedNodes nodes = Unwrap(Unlocked([&] { return ImportLightGraphDef(graph, bytes, constants, options); }));
  return Map(wanted, [&](const std::string& name) { return ToHandle(nodes.at(name)); });
}

void BindGraph(nb::module_& module) {
  nb::class_<LargeConstants>(module, "LargeConstants")
      .def(nb::init<>())
      .def("put_back", [](const LargeConstants& constants, const nb::bytes& light) {
        return ToBytes(Unwrap(WholeGraphDef({light.c_str(), light.size()}, constants)));
      });
  nb::class_<Graph>(module, "Graph")
      .def(nb::init<>())
      .def("import_graph_def", Import, kAddsNodes)
      .def("export",
           [](const Graph& graph) {
             return ToBytes(Unwrap(Unlocked([&] { return ExportGraphDef(graph, GraphFormat::kBinary); })));
           })
      .def("page", [](const Graph& graph) { return Unlocked([&] { return GraphPage(graph, {.title = "Graph"}); }); })
      .def("unique_name", &Graph::UniqueName)
      .def("set_shape", [](Graph& graph, const Output& output,
                           const Sizes& sizes) { Check(graph.SetShape(ToValue(output), ToShape(sizes))); })
      .def("nodes", [](const Graph& graph) { return Map(graph.nodes(), ToHandle); })
      .def("find_node",
           [](const Graph& graph, std::string_view name) { return ToHandle(Unwrap(graph.FindNode(name))); })
      .def("find_value",
           [](const Graph& graph, std::string_view name) { return ToOutput(Unwrap(graph.FindValue(name))); });
}

const Binding kNode(BindNode);
const Binding kGraph(BindGraph);

}  // namespace
}  // namespace hr::python
