#include "graph/import_quirks.h"

#include "graph/attr_proto.h"
#include "graph/editor.h"
#include "graph/op_record.h"

namespace hr {

absl::StatusOr<Attrs> TakeAttrs(headrace::NodeDef& def, const LargeConstants& constants, int producer,
                                const std::string& prefix) {
  // Until this version, a placeholder could not be declared a scalar: `shape: []` meant an unknown rank.
  constexpr int kLastProducerWithoutScalars = 21;
  Attrs attrs;
  for (auto& [name, proto] : *def.mutable_attr()) {
    const Attr* large = constants.Find(proto);
    absl::StatusOr<Attr> attr = large != nullptr ? *large : TakeAttr(proto);
    if (!attr.ok()) return Annotate(attr.status(), absl::StrCat(def.op(), " '", def.name(), "': attr '", name, "'"));
    if (auto* shape = std::get_if<Shape>(&*attr); shape != nullptr && def.op() == "Placeholder" && shape->rank() == 0 &&
                                                  producer <= kLastProducerWithoutScalars) {
      *shape = Shape::Unknown();
    }
    if (auto* groups = std::get_if<std::vector<std::string>>(&*attr); groups != nullptr && name == "_class") {
      for (std::string& group : *groups) {
        if (group.starts_with("loc:@")) group.insert(5, prefix);
      }
    }
    attrs.emplace(name, *std::move(attr));
  }
  return attrs;
}

void AdaptToInlining(const headrace::NodeDef& def, Attrs& attrs) {
  attrs.erase("_class");
  const OpRecord* op = FindOp(def.op());
  if (op == nullptr || op->FindAttr("shared_name") == nullptr) return;
  const auto* given = std::get_if<std::string>(&attrs.try_emplace("shared_name", std::string()).first->second);
  const auto by_name = attrs.find("use_node_name_sharing");
  const bool* shares = by_name != attrs.end() ? std::get_if<bool>(&by_name->second) : nullptr;
  if (given != nullptr && given->empty() && (op->declares_variable || (shares != nullptr && *shares))) {
    attrs["shared_name"] = def.name();
  }
}

void RefineRanks(Node& node) {
  const auto* shapes = std::get_if<std::vector<Shape>>(node.FindAttr("_output_shapes"));
  if (shapes == nullptr || shapes->size() != node.num_outputs() || !node.status().ok() || OpOf(node)->must_be_fed)
    return;
  for (int i = 0; TensorInfo& output : GraphEditor::Outputs(node)) {
    if (!output.shape.has_rank()) output.shape = (*shapes)[i];
    ++i;
  }
}

void GuessOutputs(Node& node) {
  auto& outputs = GraphEditor::Outputs(node);
  outputs.resize(1);
  for (const std::string_view name : {"output_types", "component_types"}) {
    const auto* dtypes = std::get_if<std::vector<DType>>(node.FindAttr(name));
    if (dtypes == nullptr || node.inputs().empty() || node.op_name().find("Dataset") != std::string::npos) continue;
    outputs.resize(dtypes->size());
    for (size_t i = 0; i < dtypes->size(); ++i) outputs[i].dtype = (*dtypes)[i];
  }
}

void ForgetNames(headrace::GraphDef& proto) {
  const auto clear = [](headrace::TensorShapeProto& shape) {
    for (auto& dim : *shape.mutable_dim()) dim.clear_name();
  };
  const auto forget = [&](headrace::NodeDef& def) {
    for (auto& [name, attr] : *def.mutable_attr()) {
      if (attr.has_shape()) clear(*attr.mutable_shape());
      if (attr.has_list()) std::ranges::for_each(*attr.mutable_list()->mutable_shape(), clear);
    }
  };
  std::ranges::for_each(*proto.mutable_node(), forget);
  for (int i = 0; i < proto.library().function_size(); ++i)
    std::ranges::for_each(*proto.mutable_library()->mutable_function(i)->mutable_node_def(), forget);
}

}  // namespace hr
