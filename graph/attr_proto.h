// Attrs to and from their wire format.
#pragma once

#include "graph/attr.h"
#include "headrace/proto/graph.pb.h"

namespace hr {

// Takes a large tensor's bytes out of `proto`. Fails only if a tensor or shape is damaged.
absl::StatusOr<Attr> TakeAttr(headrace::AttrValue& proto);

// The same for a tensor of a type that Tensors can have. It gives a Tensor, or a ShortTensor.
absl::StatusOr<Attr> TakeTensor(headrace::TensorProto& proto);
// What either gave, written out in full. Nothing if it is no tensor.
absl::StatusOr<Tensor> WholeTensor(const Attr& attr);
// Fills the list for the elements' type, such as float_val.
void ListValues(const Tensor& values, headrace::TensorProto& proto);

void AttrToProto(const Attr& attr, headrace::AttrValue& proto);

absl::StatusOr<Shape> ShapeFromProto(const headrace::TensorShapeProto& proto);
void ShapeToProto(const Shape& shape, headrace::TensorShapeProto& proto);

// Turns a node into a Const of the same name.
void MakeConstant(headrace::NodeDef& node, const Tensor& value);

}  // namespace hr
