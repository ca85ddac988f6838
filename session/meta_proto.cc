#include "session/meta_proto.h"

#include "graph/attr_proto.h"

namespace hr {
namespace {

using headrace::TensorInfo;
using Infos = google::protobuf::Map<std::string, TensorInfo>;

// TensorFlow's own loader names the parts in this way.
constexpr std::string_view kIndices = "_indices";
constexpr std::string_view kValues = "_values";
constexpr std::string_view kDenseShape = "_dense_shape";

absl::Status AddSpecs(const std::string& name, const TensorInfo& info, const std::string& whole, TensorSpecs& specs) {
  constexpr int kFirstRefType = 100;
  const auto dtype = static_cast<DType>(info.dtype() % kFirstRefType);
  HR_ASSIGN_OR_RETURN(Shape shape, info.has_tensor_shape() ? ShapeFromProto(info.tensor_shape()) : Shape::Unknown());
  const auto add = [&](std::string_view suffix, TensorSpec spec) {
    const auto [place, is_new] = specs.emplace(absl::StrCat(name, suffix), std::move(spec));
    return is_new ? absl::OkStatus() : Invalid("two tensors are called '", place->first, "'");
  };
  if (info.has_coo_sparse()) {
    const TensorInfo::CooSparse& parts = info.coo_sparse();
    HR_RETURN_IF_ERROR(add(kIndices, {parts.indices_tensor_name(), kInt64, {-1, shape.rank()}, name}));
    HR_RETURN_IF_ERROR(add(kValues, {parts.values_tensor_name(), dtype, {-1}, name}));
    return add(kDenseShape, {parts.dense_shape_tensor_name(), kInt64, {shape.rank()}, name});
  }
  for (int i = 0; const TensorInfo& part : info.composite_tensor().components()) {
    HR_RETURN_IF_ERROR(AddSpecs(absl::StrCat(name, "_component_", i++), part, name, specs));
  }
  return info.has_composite_tensor() ? absl::OkStatus() : add("", {info.name(), dtype, std::move(shape), whole});
}

absl::StatusOr<Tensor> TensorFromProto(const headrace::TensorProto& proto) {
  headrace::AttrValue holder;
  *holder.mutable_tensor() = proto;
  HR_ASSIGN_OR_RETURN(const Attr attr, TakeAttr(holder));
  return WholeTensor(attr);
}

void WriteSpecs(const TensorSpecs& specs, Infos& infos) {
  for (const auto& [name, spec] : specs) {
    const auto part = [&](std::string_view suffix) {
      const auto found = specs.find(absl::StrCat(spec.part_of, suffix));
      return found != specs.end() && found->second.part_of == spec.part_of ? &found->second : nullptr;
    };
    const TensorSpec *indices = part(kIndices), *values = part(kValues), *dense_shape = part(kDenseShape);
    const bool sparse = !spec.part_of.empty() && indices != nullptr && values != nullptr && dense_shape != nullptr;
    if (sparse && &spec != values) continue;
    TensorInfo& info = infos[sparse ? spec.part_of : name];
    info.set_dtype(static_cast<headrace::DataType>(spec.dtype));
    if (sparse) {
      info.mutable_coo_sparse()->set_indices_tensor_name(indices->tensor);
      info.mutable_coo_sparse()->set_values_tensor_name(values->tensor);
      info.mutable_coo_sparse()->set_dense_shape_tensor_name(dense_shape->tensor);
      const int64_t rank = dense_shape->shape.num_elements();
      ShapeToProto(Shape::OfRank(rank > Shape::kMaxRank ? -1 : static_cast<int>(rank)), *info.mutable_tensor_shape());
    } else {
      info.set_name(spec.tensor);
      ShapeToProto(spec.shape, *info.mutable_tensor_shape());
    }
  }
}

}  // namespace

const headrace::CollectionDef& Collection(const headrace::MetaGraphDef& meta, std::string_view key) {
  const auto found = meta.collection_def().find(key);
  return found == meta.collection_def().end() ? headrace::CollectionDef::default_instance() : found->second;
}

absl::StatusOr<Signature> SignatureFromProto(const headrace::SignatureDef& proto) {
  Signature signature = {.method = proto.method_name()};
  for (const auto& [name, info] : proto.inputs()) HR_RETURN_IF_ERROR(AddSpecs(name, info, "", signature.inputs));
  for (const auto& [name, info] : proto.outputs()) HR_RETURN_IF_ERROR(AddSpecs(name, info, "", signature.outputs));
  for (const auto& [name, value] : proto.defaults()) {
    const auto input = signature.inputs.find(name);
    if (input == signature.inputs.end()) continue;
    HR_ASSIGN_OR_RETURN(input->second.default_value, TensorFromProto(value));
  }
  return signature;
}

void SignatureToProto(const Signature& signature, headrace::SignatureDef& proto) {
  proto.set_method_name(signature.method);
  WriteSpecs(signature.inputs, *proto.mutable_inputs());
  WriteSpecs(signature.outputs, *proto.mutable_outputs());
  for (const auto& [name, spec] : signature.inputs) {
    if (!spec.default_value) continue;
    headrace::AttrValue holder;
    AttrToProto(spec.default_value, holder);
    (*proto.mutable_defaults())[name] = holder.tensor();
  }
}

}  // namespace hr
