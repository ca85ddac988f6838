#include "graph/attr_proto.h"

#include <algorithm>
#include <iterator>

#include "core/elements.h"
#include "graph/sources.h"

namespace hr {
namespace {

using headrace::AttrValue;
using headrace::TensorProto;
using headrace::TensorShapeProto;
using internal::OpaqueAttr;
using internal::ShortTensor;

// Calls `fn(list, stored)` with the list that holds elements of `dtype`. Each element fills as many items as it
// needs, and `stored` is the type that an item has in memory.
template <class Fn>
auto WithList(TensorProto& proto, DType dtype, Fn fn) {
  switch (dtype) {
    case kFloat:
      return fn(*proto.mutable_float_val(), kFloat);
    case kDouble:
      return fn(*proto.mutable_double_val(), kDouble);
    case kComplex64:
      return fn(*proto.mutable_scomplex_val(), kFloat);
    case kComplex128:
      return fn(*proto.mutable_dcomplex_val(), kDouble);
    case kHalf:
    case kBfloat16:
      return fn(*proto.mutable_half_val(), kUint16);
    case kInt64:
      return fn(*proto.mutable_int64_val(), kInt64);
    case kUint32:
      return fn(*proto.mutable_uint32_val(), kUint32);
    case kUint64:
      return fn(*proto.mutable_uint64_val(), kUint64);
    case kBool:
      return fn(*proto.mutable_bool_val(), kBool);
    default:
      return fn(*proto.mutable_int_val(), dtype);
  }
}

// The first `most` listed values, as a vector.
absl::StatusOr<Tensor> ListedValues(TensorProto& proto, DType dtype, int64_t most) {
  if (dtype == kString) {
    HR_ASSIGN_OR_RETURN(Tensor values, Tensor::Allocate(dtype, {std::min<int64_t>(most, proto.string_val_size())}));
    std::copy_n(std::make_move_iterator(proto.mutable_string_val()->begin()), values.num_elements(),
                values.data<std::string>());
    return values;
  }
  return WithList(proto, dtype,
                  [&]<class T>(google::protobuf::RepeatedField<T>& list, DType stored) -> absl::StatusOr<Tensor> {
                    const int items = SizeOf(dtype) / SizeOf(stored);
                    const Shape shape = {std::min<int64_t>(most, list.size() / items)};
                    if (constexpr int kWorthKeeping = 1024; kDTypeOf<T> == stored && list.size() >= kWorthKeeping) {
                      const auto kept = std::make_shared<google::protobuf::RepeatedField<T>>(std::move(list));
                      return Tensor::Borrow(dtype, shape, kept->data(), kept);
                    }
                    HR_ASSIGN_OR_RETURN(Tensor values, Tensor::Allocate(dtype, shape));
                    FindConverter(kDTypeOf<T>, stored)(list.data(), values.raw(), values.num_elements() * items);
                    return values;
                  });
}

// Packed strings are all their lengths, as varints, and then all their bytes.
absl::StatusOr<Tensor> UnpackStrings(std::string_view content, const Shape& shape) {
  HR_REQUIRE(shape.num_elements() <= std::ssize(content), "a tensor of strings is damaged");
  HR_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(kString, shape));
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(content.data()), std::ssize(content));
  std::vector<int> lengths(shape.num_elements());
  for (int& length : lengths) HR_REQUIRE(stream.ReadVarintSizeAsInt(&length), "a tensor of strings is damaged");
  for (size_t i = 0; i < lengths.size(); ++i) {
    HR_REQUIRE(stream.ReadString(tensor.data<std::string>() + i, lengths[i]), "a tensor of strings is damaged");
  }
  return tensor;
}

absl::StatusOr<Tensor> TakeContent(TensorProto& proto, DType dtype, const Shape& shape) {
  if (dtype == kString) return UnpackStrings(proto.tensor_content(), shape);
  const Dim bytes = Dim(shape.num_elements()) * SizeOf(dtype);
  HR_REQUIRE(bytes.size() == proto.tensor_content().size(), "a tensor of ", dtype, shape, " needs ", bytes,
             " bytes, but has ", proto.tensor_content().size());
  const auto content = std::make_shared<std::string>(std::move(*proto.mutable_tensor_content()));
  Tensor tensor = Tensor::Borrow(dtype, shape, content->data(), content);
  NormalizeBools(tensor);
  return tensor;
}

absl::StatusOr<Attr> ListFromProto(const AttrValue& proto) {
  const AttrValue::ListValue& list = proto.list();
  if (list.s_size() > 0) return std::vector<std::string>(list.s().begin(), list.s().end());
  if (list.f_size() > 0) return std::vector<float>(list.f().begin(), list.f().end());
  if (list.type_size() > 0) {
    std::vector<DType> dtypes;
    for (const int dtype : list.type()) dtypes.push_back(static_cast<DType>(dtype));
    return dtypes;
  }
  if (list.shape_size() > 0) {
    std::vector<Shape> shapes;
    for (const TensorShapeProto& shape : list.shape()) {
      HR_ASSIGN_OR_RETURN(shapes.emplace_back(), ShapeFromProto(shape));
    }
    return shapes;
  }
  if (list.b_size() + list.tensor_size() + list.func_size() > 0) {
    return OpaqueAttr{"a list of bools, tensors or functions", proto.SerializeAsString()};
  }
  return Ints(list.i().begin(), list.i().end());
}

struct AttrWriter {
  void operator()(int64_t value) const { proto.set_i(value); }
  void operator()(float value) const { proto.set_f(value); }
  void operator()(bool value) const { proto.set_b(value); }
  void operator()(const std::string& value) const { proto.set_s(value); }
  void operator()(DType value) const { proto.set_type(static_cast<headrace::DataType>(value)); }
  void operator()(const Shape& value) const { ShapeToProto(value, *proto.mutable_shape()); }
  void operator()(const Ints& values) const { List().mutable_i()->Assign(values.begin(), values.end()); }
  void operator()(const std::vector<float>& values) const { List().mutable_f()->Assign(values.begin(), values.end()); }
  void operator()(const std::vector<std::string>& values) const {
    List().mutable_s()->Assign(values.begin(), values.end());
  }
  void operator()(const std::vector<DType>& values) const {
    List().mutable_type()->Assign(values.begin(), values.end());
  }
  void operator()(const std::vector<Shape>& values) const {
    AttrValue::ListValue& list = List();
    for (const Shape& shape : values) ShapeToProto(shape, *list.add_shape());
  }
  void operator()(const Tensor& value) const {
    TensorProto& tensor = Head(value.dtype(), value.shape());
    if (value.dtype() == kString || value.num_elements() <= 1) return ListValues(value, tensor);
    tensor.set_tensor_content(static_cast<const char*>(value.raw()), value.num_bytes());
  }
  void operator()(const ShortTensor& value) const { ListValues(value.values, Head(value.values.dtype(), value.shape)); }
  void operator()(const internal::Attachment&) const {}
  void operator()(const OpaqueAttr& value) const { HR_CHECK(proto.ParseFromString(value.serialized)); }

  AttrValue::ListValue& List() const { return *proto.mutable_list(); }
  TensorProto& Head(DType dtype, const Shape& shape) const {
    proto.mutable_tensor()->set_dtype(static_cast<headrace::DataType>(dtype));
    ShapeToProto(shape, *proto.mutable_tensor()->mutable_tensor_shape());
    return *proto.mutable_tensor();
  }

  AttrValue& proto;
};

}  // namespace

absl::StatusOr<Shape> ShapeFromProto(const TensorShapeProto& proto) {
  if (proto.unknown_rank()) return Shape::Unknown();
  HR_REQUIRE(proto.dim_size() <= Shape::kMaxRank, "a shape has ", proto.dim_size(), " dimensions");
  Shape shape;
  for (const auto& dim : proto.dim()) {
    HR_REQUIRE(dim.size() >= -1, "a shape has the size ", dim.size());
    shape.Append(dim.size() < 0 && !dim.name().empty() ? Dim::Named(dim.name()) : dim.size());
  }
  return shape;
}

void ShapeToProto(const Shape& shape, TensorShapeProto& proto) {
  proto.set_unknown_rank(!shape.has_rank());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    TensorShapeProto::Dim& dim = *proto.add_dim();
    dim.set_size(shape[axis]);
    if (shape.dim(axis).named()) dim.set_name(shape.dim(axis).name());
  }
}

void ListValues(const Tensor& values, TensorProto& proto) {
  if (values.dtype() == kString) {
    for (const std::string& value : values.values<std::string>()) proto.add_string_val(value);
    return;
  }
  WithList(proto, values.dtype(), [&]<class T>(google::protobuf::RepeatedField<T>& list, DType stored) {
    list.Resize(static_cast<int>(values.num_bytes() / SizeOf(stored)), T());
    FindConverter(stored, kDTypeOf<T>)(values.raw(), list.mutable_data(), list.size());
  });
}

absl::StatusOr<Attr> TakeTensor(TensorProto& proto) {
  const auto dtype = static_cast<DType>(proto.dtype());
  HR_ASSIGN_OR_RETURN(Shape shape, ShapeFromProto(proto.tensor_shape()));
  HR_REQUIRE(shape.known(), "a tensor has the incomplete shape ", shape);
  if (!proto.tensor_content().empty()) return TakeContent(proto, dtype, shape);

  HR_ASSIGN_OR_RETURN(Tensor values, ListedValues(proto, dtype, shape.num_elements()));
  if (values.num_elements() == shape.num_elements()) return values.View(shape);
  // A few bytes of a file can ask for terabytes, which nobody may ever fetch.
  constexpr int64_t kLargestExpanded = 1024;
  ShortTensor brief = {std::move(shape), std::move(values)};
  if (brief.shape.num_elements() > kLargestExpanded) return brief;
  HR_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, brief.shape));
  Expand(brief, tensor.raw());
  return tensor;
}

absl::StatusOr<Attr> TakeAttr(AttrValue& proto) {
  switch (proto.value_case()) {
    case AttrValue::kI:
      return Attr(proto.i());
    case AttrValue::kF:
      return Attr(proto.f());
    case AttrValue::kB:
      return Attr(proto.b());
    case AttrValue::kS:
      return Attr(proto.s());
    case AttrValue::kType:
      return Attr(static_cast<DType>(proto.type()));
    case AttrValue::kShape:
      return ShapeFromProto(proto.shape());
    case AttrValue::kList:
      return ListFromProto(proto);
    case AttrValue::kTensor:
      if (const auto dtype = static_cast<DType>(proto.tensor().dtype()); SizeOf(dtype) == 0) {
        return OpaqueAttr{absl::StrCat("a tensor of ", dtype, ", which is not supported"), proto.SerializeAsString()};
      }
      return TakeTensor(*proto.mutable_tensor());
    default:
      return OpaqueAttr{proto.has_func() ? "a function" : "empty", proto.SerializeAsString()};
  }
}

absl::StatusOr<Tensor> WholeTensor(const Attr& attr) {
  const auto* brief = std::get_if<internal::ShortTensor>(&attr);
  if (brief == nullptr) return std::holds_alternative<Tensor>(attr) ? std::get<Tensor>(attr) : Tensor();
  HR_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(brief->values.dtype(), brief->shape));
  Expand(*brief, tensor.raw());
  return tensor;
}

void AttrToProto(const Attr& attr, AttrValue& proto) { std::visit(AttrWriter{proto}, attr); }

void MakeConstant(headrace::NodeDef& node, const Tensor& value) {
  node.set_op("Const");
  node.clear_input();
  node.clear_attr();
  AttrToProto(value.dtype(), (*node.mutable_attr())["dtype"]);
  AttrToProto(value, (*node.mutable_attr())["value"]);
}

}  // namespace hr
