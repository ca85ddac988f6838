#include <optional>

#include "ops/gpu/primitives.h"

namespace hr::gpu {
namespace {

using Instruction = PointwiseProgram::Instruction;

// An epilogue that cuBLASLt applies itself.
struct Finisher {
  int bias = -1;  // an input
  bool relu = false;
};

std::optional<Finisher> FindFinisher(PrepareContext& c) {
  const Preparation& preparation = Preparation::Of(c);
  if (preparation.program == nullptr || c.output_type() != kFloat) return std::nullopt;
  const std::vector<Instruction>& code = preparation.program->code;
  const auto arg = [&](const Instruction* of, int i) { return &code[of->args[i]]; };
  const auto is_own = [&](const Instruction* x) {
    return x->fn == Fn::kOperand && x->operand == preparation.operands.size();
  };

  Finisher finisher;
  const Instruction* last = &code.back();
  finisher.relu = last->fn == Fn::kMax && arg(last, 1)->fn == Fn::kNumber && arg(last, 1)->number == 0;
  if (finisher.relu) last = arg(last, 0);
  if (last->fn != Fn::kAdd) return is_own(last) ? std::optional(finisher) : std::nullopt;
  const int own = is_own(arg(last, 0)) ? 0 : 1;
  const Instruction* bias = arg(last, 1 - own);
  if (!is_own(arg(last, own)) || bias->fn != Fn::kOperand || is_own(bias)) return std::nullopt;
  const Shape& shape = preparation.operands[bias->operand]->shape;
  if (shape.rank() == 0 || shape[-1] != c.output()[-1] || shape.num_elements() != shape[-1]) return std::nullopt;
  finisher.bias = bias->operand;
  return finisher;
}

// A row-major matrix is the column-major one of its transpose. A batch that is only partly broadcast is copied.
Product::Matrix Operand(Launches& launches, int input, bool flipped, const Shape& batch, Arg& arg) {
  const PrepareContext& c = launches.context();
  const Shape& shape = c.input(input);
  const int64_t size = shape[-2] * shape[-1], matrices = shape.Sub(0, -2).num_elements();
  arg = In(input);
  if (matrices != 1 && matrices != batch.num_elements()) {
    const Shape whole = Shape(batch).Append(shape.Sub(shape.rank() - 2));
    arg = launches.Scratch(whole.num_elements(), c.output_type());
    AddCopy(launches, c.output_type(), whole.sizes(), In(input), {BroadcastStrides(shape, whole.rank())}, arg,
            {Strides(whole)});
  }
  return {flipped, shape[-1], shape[-2], matrices == 1 ? 0 : size};
}

DType TypeBeforeCast(Value value) {
  return value.node->op_name() == "Cast" ? value.node->inputs()[0].dtype() : value.dtype();
}

}  // namespace

Precision PrecisionOf(PrepareContext& c, int first, int second) {
  if (c.output_type() != kFloat) return Precision::kFloat32;
  const DType source = TypeBeforeCast(c.node().inputs()[first]);
  if (!kHalves.contains(source) || source != TypeBeforeCast(c.node().inputs()[second]))
    return QueueOf(c)->options().precision;
  return source == kHalf ? Precision::kFloat16 : Precision::kBfloat16;
}

// Row-major, the result is x y. Column-major, the same memory says that its transpose is y' x'.
absl::StatusOr<Kernel> PrepareProduct(PrepareContext& c, bool flip_a, bool flip_b) {
  const Shape batch = c.output().Sub(0, -2);
  Launches launches(c);
  Product product = {.dtype = c.output_type(),
                     .precision = PrecisionOf(c, 0, 1),
                     .batch = batch.num_elements(),
                     .m = c.output()[-1],
                     .n = c.output()[-2],
                     .k = c.input(0)[flip_a ? -2 : -1]};
  if (product.k == 0) {
    AddZeros(launches, product.dtype, product.count(), Out());
    AddProgram(launches);
    return launches.Finish();
  }
  Arg a, b;
  product.a = Operand(launches, 1, flip_b, batch, a);
  product.b = Operand(launches, 0, flip_a, batch, b);
  if (product.a.batch_stride == 0 && !flip_a) {  // shared weights take all the rows at once
    product.n = product.b.columns *= std::exchange(product.batch, 1);
    product.b.batch_stride = 0;
  }
  const std::optional<Finisher> finisher = FindFinisher(c);
  product.bias = finisher && finisher->bias >= 0;
  product.relu = finisher && finisher->relu;
  launches.Add(product, {a, b, finisher && product.bias ? In(finisher->bias) : kNull, Out()});
  if (!finisher) AddProgram(launches);
  return launches.Finish();
}

}  // namespace hr::gpu
