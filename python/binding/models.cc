// Saved models. Paths cross as bytes, since they need not be UTF-8.
#include <nanobind/stl/map.h>

#include <utility>

#include "graph/large_constants.h"
#include "graph/subgraph.h"
#include "python/binding/arrays.h"
#include "python/binding/gil.h"
#include "python/binding/handles.h"
#include "python/binding/numerics.h"
#include "session/find_model.h"
#include "session/model.h"
#include "session/stored_model.h"
#include "train/export.h"

namespace hr::python {
namespace {

nb::dict Describe(const TensorSpecs& specs) {
  nb::dict described;
  for (const auto& [name, spec] : specs) {
    const nb::object fallback = spec.default_value ? ToNumpy(Unwrap(spec.default_value.Clone())) : nb::none();
    described[nb::cast(name)] =
        nb::make_tuple(spec.tensor, static_cast<int>(spec.dtype), ToSizes(spec.shape), spec.part_of, fallback);
  }
  return described;
}

nb::dict DescribeSignatures(const Model& model) {
  nb::dict described;
  for (const auto& [name, signature] : model.signatures()) {
    described[nb::cast(name)] = nb::make_tuple(Describe(signature.inputs), Describe(signature.outputs));
  }
  return described;
}

Model Load(const nb::bytes& path, std::vector<std::string> tags, bool trusted, const SessionOptions& session) {
  const LoadOptions options = {.tags = std::move(tags), .trusted = trusted, .session = session};
  const std::string where = ToString(path);
  return Unwrap(Unlocked([&] { return Model::Load(where, options); }));
}

nb::dict CallModel(const Model& model, const std::string& signature, const nb::dict& arrays) {
  NamedTensors inputs;
  for (const auto& [name, array] : arrays) inputs[nb::cast<std::string>(name)] = BorrowFeed(array);
  absl::StatusOr<NamedTensors> results = [&] {
    WithoutGil released;
    return model.Call(signature, inputs, {},
                      {.interrupted = [&] { return released.Interrupted(); }, .check_numerics = checks_numerics});
  }();
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  nb::dict outputs;
  for (const auto& [name, tensor] : Unwrap(std::move(results))) outputs[nb::cast(name)] = ToNumpy(tensor);
  return outputs;
}

// No `names` means the signatures for inference. A frozen graph takes one.
void Export(const Model& model, const nb::bytes& path, const std::vector<std::string>& names, bool frozen) {
  const std::string where = ToString(path);
  Signatures chosen;
  for (const std::string& name : names) chosen[name] = model.signatures().at(name);
  Check(Unlocked([&] {
    return frozen ? ExportFrozenGraph(model, where, chosen.at(names.at(0))) : ExportSavedModel(model, where, chosen);
  }));
}

using Original = LargeConstants::Original;

nb::bytes Content(const Original& original, const LargeConstants& constants) {
  PyObject* content = PyBytes_FromStringAndSize(nullptr, original.content_bytes);
  if (content == nullptr) throw nb::python_error();
  auto result = nb::steal<nb::bytes>(content);
  constants.ReadContent(original, PyBytes_AsString(content));
  return result;
}

// The fields of _files.stored.Stored, in their order.
nb::tuple Read(const nb::bytes& path, std::vector<std::string> tags, bool keep_devices, bool with_originals) {
  const std::string where = ToString(path);
  StoredModel model = Unwrap(Unlocked([&] { return ReadModel(where, {.tags = tags}, keep_devices); }));
  LargeConstants constants;
  std::vector<Original> originals;
  const std::string meta = Unwrap(Unlocked([&] {
    constants = with_originals ? TakeLargeConstants(model, originals) : TakeLargeConstants(model);
    return SerializeMetaGraph(model);
  }));
  const char* format = model.format == ModelFormat::kSavedModel ? "SavedModel"
                       : model.format == ModelFormat::kGraph    ? "GraphDef"
                                                                : "MetaGraphDef";
  const auto key = [](const auto& entry) { return entry.first; };
  return nb::make_tuple(ToBytes(meta), std::move(constants), std::move(originals), format, ToBytes(model.checkpoint),
                        Map(model.assets, key), model.init_op, model.table_initializers);
}

void BindModels(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static("load", Load)
      .def("signatures", DescribeSignatures)
      .def("call", CallModel)
      .def("export", Export)
      .def("graph", &Model::graph, nb::rv_policy::reference_internal)
      .def("session", &Model::session, nb::rv_policy::reference_internal);
  nb::class_<Original>(module, "Original")
      .def_ro("placeholder", &Original::placeholder)
      .def_ro("content_bytes", &Original::content_bytes)
      .def("take_attr", [](Original& self) { return ToBytes(std::exchange(self.attr, {})); })
      .def("content", Content);
  module.def("find_model", [](const nb::bytes& path) { return ToBytes(Unwrap(FindModel(ToString(path), true)).file); });
  module.def("read_model", Read);
  module.def("needed_nodes", [](const std::vector<Output>& feeds, const std::vector<Output>& fetches,
                                const std::vector<NodeHandle>& targets) {
    return Map(NeededNodes(Map(feeds, ToValue), Map(fetches, ToValue), Map(targets, ToNode)), ToHandle);
  });
}

const Binding kModels(BindModels);

}  // namespace
}  // namespace hr::python
