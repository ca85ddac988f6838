// Tensors as serialized TensorProtos, for code that does not see protobuf's headers.
#pragma once

#include <string>
#include <string_view>

#include "core/tensor.h"

namespace hr {

absl::StatusOr<Tensor> ParseTensorProto(std::string_view bytes);

// The same bytes as TensorFlow writes. Fails beyond the 2 GiB that a message can hold.
absl::StatusOr<std::string> SerializeTensorProto(const Tensor& tensor);

}  // namespace hr
