// Saved models. Paths cross as bytes, since they need not be UTF-8.
#include <malloc.h>
#include <nanobind/stl/map.h>

#include "graph/large_constants.h"
#include "graph/subgraph.h"
#include "python/binding/arrays.h"
#include "python/binding/gil.h"
#include "python/binding/handles.h"
#include "session/find_model.h"
#include "session/model.h"
#include "session/stored_model.h"
#include "train/export.h"

namespace hr::python {
namespace {

nb::bytes ToBytes(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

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

Model Load(const nb::bytes& path, std::vector<std::string> tags, bool trusted, int threads, int64_t timeout_ms) {
  LoadOptions options = {.tags = std::move(tags), .trusted = trusted, .session = {.threads = threads}};
  if (timeout_ms > 0) options.session.timeout = absl::Milliseconds(timeout_ms);
  const std::string where = ToString(path);
  return Unwrap(Unlocked([&] { return Model::Load(where, options); }));
}

nb::dict CallModel(const Model& model, const std::string& signature, const nb::dict& arrays) {
  NamedTensors inputs;
  for (const auto& [name, array] : arrays) inputs[nb::cast<std::string>(name)] = BorrowArray(array);
  absl::StatusOr<NamedTensors> results = [&] {
    WithoutGil released;
    return model.Call(signature, inputs, {}, {.interrupted = [&] { return released.Interrupted(); }});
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

// The fields of _files.stored.Stored, in their order. Constants that stay in the message are only counted.
nb::tuple Read(const nb::bytes& path, std::vector<std::string> tags, bool keep_devices, bool whole) {
  const std::string where = ToString(path);
  StoredModel model = Unwrap(Unlocked([&] { return ReadModel(where, {.tags = tags}, keep_devices); }));
  LargeConstants constants;
  int64_t constant_bytes = 0;
  const std::string meta = Unwrap(Unlocked([&] {
    if (!whole) constants = TakeLargeConstants(model);
    absl::StatusOr<std::string> bytes = SerializeMetaGraph(model);
    constant_bytes = whole ? TakeLargeConstants(model).num_bytes() : constants.num_bytes();
    // Freed tensors of a middling size would stay resident, beside the two copies that Python is about to have.
    if (whole && constant_bytes > 0) malloc_trim(0);
    return bytes;
  }));
  const char* format = model.format == ModelFormat::kSavedModel ? "SavedModel"
                       : model.format == ModelFormat::kGraph    ? "GraphDef"
                                                                : "MetaGraphDef";
  const auto key = [](const auto& entry) { return entry.first; };
  return nb::make_tuple(ToBytes(meta), std::move(constants), constant_bytes, format, ToBytes(model.checkpoint),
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
