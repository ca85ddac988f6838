// Attrs: the constant parameters of a node.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "core/tensor.h"

namespace hr {
namespace internal {

// A large constant as files store it: its first few values, the last of which repeats.
struct ShortTensor {
  Shape shape;
  Tensor values;
};

// An attr that no op of ours reads, kept so that it can be exported.
struct OpaqueAttr {
  std::string kind;        // for errors, such as "a function"
  std::string serialized;  // an AttrValue
};

// Something that the engine hangs on a node, such as the inside of a loop.
struct Attachment {
  std::shared_ptr<void> object;
};

}  // namespace internal

// A node shares a Tensor's elements, which must not change afterwards.
// More alternatives may be added: use std::get_if, and not an exhaustive visitor.
using Attr = std::variant<int64_t, float, bool, std::string, DType, Shape, Tensor, Ints, std::vector<float>,
                          std::vector<std::string>, std::vector<DType>, std::vector<Shape>, internal::ShortTensor,
                          internal::Attachment, internal::OpaqueAttr>;
using Attrs = std::map<std::string, Attr, std::less<>>;

}  // namespace hr
