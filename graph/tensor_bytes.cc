#include "graph/tensor_bytes.h"

#include <limits>

#include "graph/attr_proto.h"

namespace hr {

constexpr size_t kLargestMessage = std::numeric_limits<int>::max();

absl::StatusOr<Tensor> ParseTensorProto(std::string_view bytes) {
  headrace::TensorProto proto;
  HR_REQUIRE(bytes.size() <= kLargestMessage && proto.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())),
             "the bytes are not a serialized TensorProto");
  const auto dtype = static_cast<DType>(proto.dtype());
  HR_REQUIRE(SizeOf(dtype) > 0, "tensors of ", dtype, " are not supported");
  HR_ASSIGN_OR_RETURN(const Attr attr, TakeTensor(proto));
  return WholeTensor(attr);
}

absl::StatusOr<std::string> SerializeTensorProto(const Tensor& tensor) {
  headrace::TensorProto proto;
  proto.set_dtype(static_cast<headrace::DataType>(tensor.dtype()));
  headrace::TensorShapeProto& shape = *proto.mutable_tensor_shape();
  for (const int64_t size : tensor.shape().sizes()) shape.add_dim()->set_size(size);
  if (tensor.dtype() == kString) {
    for (const std::string& value : tensor.values<std::string>()) proto.add_string_val(value);
  } else if (tensor.num_elements() > 0) {
    proto.set_tensor_content(static_cast<const char*>(tensor.raw()), tensor.num_bytes());
  }
  HR_REQUIRE(proto.ByteSizeLong() <= kLargestMessage, "a serialized tensor cannot be larger than 2 GiB");
  return proto.SerializeAsString();
}

}  // namespace hr
