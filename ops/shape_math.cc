#include "ops/shape_math.h"

#include <optional>
#include <string>

namespace hr::ops {

Value RankOf(Value x) {
  return x.shape().has_rank() ? Constant(Tensor::Scalar<int32_t>(x.shape().rank())) : Build("Size", {ShapeOf(x)});
}

Value AxisOf(Value x, Value axis) {
  const std::optional<Ints> known = StaticInts(axis);
  if (known && known->size() == 1 && ((*known)[0] >= 0 || x.shape().has_rank())) {
    return Constant(FromInts(kInt32, {}, {(*known)[0] + ((*known)[0] < 0 ? x.shape().rank() : 0)}));
  }
  return Build("FloorMod", {Reshape(Cast(axis, kInt32), Ints()), RankOf(x)});
}

Value Iota(const Operand& count) { return Build("Range", {0, count, 1}); }

Value Places(Value shape) { return Reshape(Iota(Product(shape)), shape); }

Value Stretch(Value vector, const Operand& begin, const Operand& end) {
  return Build("StridedSlice", {vector, Stack({begin}), Stack({end}), {1}});
}

Value Product(Value vector) { return Build("Prod", {vector, 0}); }

Value Flat(Value x) { return x.shape().rank() == 1 ? x : Reshape(x, {-1}); }

Attrs AttrsNamed(const Node& node, std::initializer_list<std::string_view> names) {
  Attrs attrs;
  for (const std::string_view name : names) {
    if (const Attr* attr = node.FindAttr(name)) attrs[std::string(name)] = *attr;
  }
  return attrs;
}

Value FillGradient(Value dy, Value mask, Value fill) {
  return Reshape(Sum(Select(Equal(mask, 0), 0, dy)), ShapeOf(fill));
}

}  // namespace hr::ops
