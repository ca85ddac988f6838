// Layer normalisation and attention, which graphs spell as many small ops and cuDNN does whole.
#include <optional>

#include "ops/common.h"
#include "ops/gpu/primitives.h"

namespace hr::gpu {
namespace {

using Pair = std::pair<Value, Value>;

bool Is(Value x, std::string_view op) { return x.node->op_name() == op; }
Value Input(Value x, int i) { return x.node->inputs()[i]; }

// The operands in both orders, if `x` is a sum or a product.
std::vector<Pair> Either(Value x, bool sum) {
  if (sum ? !Is(x, "Add") && !Is(x, "AddV2") : !Is(x, "Mul")) return {};
  return {{Input(x, 0), Input(x, 1)}, {Input(x, 1), Input(x, 0)}};
}
std::vector<Pair> Terms(Value x) { return Either(x, true); }
std::vector<Pair> Factors(Value x) { return Either(x, false); }

std::optional<float> NumberOf(Value x) {
  const TensorInfo& info = InfoOf(x);
  return info.has_value() && info.shape.rank() == 0 ? std::optional(*info.value.data<float>()) : std::nullopt;
}

// Whether it is the mean of each row of something, in a shape that broadcasts.
bool IsRowMean(Value x) {
  if (!Is(x, "Mean") || !x.node->attr<bool>("keep_dims") || !InfoOf(Input(x, 1)).has_value()) return false;
  const Ints axes = ToInts(InfoOf(Input(x, 1)).value);
  return axes == Ints{-1} || axes == Ints{x.shape().rank() - 1};
}

// rsqrt(variance + epsilon), for the rows of `x`.
struct Moments {
  Value x, mean;
  float epsilon;
  std::vector<const Node*> parts;

  bool Centres(Value value) const { return Is(value, "Sub") && Input(value, 0) == x && Input(value, 1) == mean; }

  std::optional<Idiom> With(Value scale, Value offset, std::initializer_list<Value> others) const {
    const Shape row = {x.shape().dim(-1)};
    if (!row.known() || scale.shape() != row || offset.shape() != row) return std::nullopt;
    Idiom idiom = {{"_LayerNorm", {x, scale, offset}, {{"epsilon", epsilon}}}, parts};
    for (const Value other : others) idiom.parts.push_back(other.node);
    return idiom;
  }
};

std::optional<Moments> FindMoments(Value factor) {
  for (const auto& [variance, small] : Is(factor, "Rsqrt") ? Terms(Input(factor, 0)) : std::vector<Pair>()) {
    const std::optional<float> epsilon = NumberOf(small);
    if (!epsilon || !IsRowMean(variance)) continue;
    const Value squares = Input(variance, 0), difference = Is(squares, "Square") ? Input(squares, 0) : squares;
    if (!Is(difference, difference == squares ? "SquaredDifference" : "Sub")) continue;
    const Value x = Input(difference, 0), mean = Input(difference, 1);
    if (!IsRowMean(mean) || Input(mean, 0) != x) continue;
    return Moments{x,
                   mean,
                   *epsilon,
                   {factor.node, Input(factor, 0).node, variance.node, squares.node, difference.node, mean.node}};
  }
  return std::nullopt;
}

// (x - mean) * factor * scale + offset
std::optional<Idiom> FindPlainNorm(Value scaled, Value offset) {
  for (const auto& [normal, scale] : Factors(scaled)) {
    for (const auto& [centred, factor] : Factors(normal)) {
      const std::optional<Moments> moments = FindMoments(factor);
      if (moments && moments->Centres(centred)) return moments->With(scale, offset, {scaled, normal, centred});
    }
  }
  return std::nullopt;
}

// x * gain + (offset - mean * gain), with gain = factor * scale, as nn.batch_normalization has it
std::optional<Idiom> FindFoldedNorm(Value scaled, Value shift) {
  for (const auto& [x, gain] : Is(shift, "Sub") ? Factors(scaled) : std::vector<Pair>()) {
    for (const auto& [factor, scale] : Factors(gain)) {
      const std::optional<Moments> moments = FindMoments(factor);
      if (moments && moments->x == x && std::ranges::count(Factors(Input(shift, 1)), Pair(moments->mean, gain)) > 0)
        return moments->With(scale, Input(shift, 0), {scaled, gain, shift, Input(shift, 1)});
    }
  }
  return std::nullopt;
}

std::optional<Idiom> FindLayerNorm(const Node& last, Precision) {
  if (last.num_outputs() != 1 || last.output().dtype() != kFloat) return std::nullopt;
  for (const auto& [scaled, rest] : Terms(last.output())) {
    if (std::optional<Idiom> idiom = FindPlainNorm(scaled, rest)) return idiom;
    if (std::optional<Idiom> idiom = FindFoldedNorm(scaled, rest)) return idiom;
  }
  return std::nullopt;
}

const RegisteredOp kLayerNorm =
    Op("_LayerNorm", "x: float32, scale: float32, offset: float32 -> y: float32")
        .Required<float>("epsilon")
        .With(StandsFor(FindLayerNorm))
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_REQUIRE(c.input(1).CouldBe({c.input(0).dim(-1)}) && c.input(2).CouldBe(c.input(1)), "rows of shape ",
                     c.input(0), " cannot be scaled by ", c.input(1), " and shifted by ", c.input(2));
          return c.input(0);
        })
        .Cpu([](PrepareContext& c) {
          const int64_t width = c.output()[-1];
          const LayerNorm job = {
              .epsilon = c.attr<float>("epsilon"), .rows = c.output().num_elements() / width, .width = width};
          return Launches(c).Add(job, {In(0), In(1), In(2), Out()}).Finish();
        });

bool IsProduct(Value x) { return Is(x, "_BatchProduct") && !x.node->attr<bool>("adj_x"); }

// Q K^T, perhaps times or over a number.
std::optional<Idiom> FindScores(Value scores, Value values) {
  Value product = scores;
  float scale = 1;
  for (const auto& [x, y] :
       Is(scores, "RealDiv") ? std::vector{Pair(Input(scores, 0), Input(scores, 1))} : Factors(scores)) {
    if (const std::optional<float> number = NumberOf(y)) {
      product = x;
      scale = Is(scores, "Mul") ? *number : 1 / *number;
    }
  }
  if (!IsProduct(product)) return std::nullopt;
  const Dim depth = Input(product, 0).shape().dim(-1);
  if (depth.size() <= 0 || depth.size() != values.shape().dim(-1).size()) return std::nullopt;
  const Attrs attrs = {{"scale", scale}, {"adj_y", product.node->attr<bool>("adj_y")}};
  return Idiom{{"_Attention", {Input(product, 0), Input(product, 1), values}, attrs}, {scores.node, product.node}};
}

// cuDNN's attention exists only in the half precisions.
std::optional<Idiom> FindAttention(const Node& last, Precision precision) {
  if (precision < Precision::kFloat16 || last.num_outputs() != 1) return std::nullopt;
  const Value result = last.output();
  if (!IsProduct(result) || last.attr<bool>("adj_y") || result.dtype() != kFloat || !result.shape().has_rank() ||
      result.shape().rank() > 4 || !Is(Input(result, 0), "Softmax")) {
    return std::nullopt;
  }
  const Value weights = Input(result, 0), logits = Input(weights, 0);
  std::optional<Idiom> idiom = FindScores(logits, Input(result, 1));
  for (const auto& [scores, mask] : Terms(logits)) {
    if (idiom) break;
    idiom = FindScores(scores, Input(result, 1));
    if (idiom) idiom->spec.inputs.push_back(mask);
  }
  if (idiom) idiom->parts.insert(idiom->parts.end(), {weights.node, logits.node});
  return idiom;
}

// That of the scores, with the batch axes of the values too.
absl::StatusOr<Shape> ScoresShape(const NodeContext& c) {
  const Shape &q = c.input(0), &k = c.input(1), &v = c.input(2);
  const bool adjoint = c.attr<bool>("adj_y");
  std::optional<Shape> shape = Broadcast(Shape(q).Set(-1, 1), k.Sub(0, -2).Append({1, k.dim(adjoint ? -2 : -1)}));
  if (shape && c.num_inputs() > 3) shape = Broadcast(*shape, c.input(3));
  if (shape) shape = Broadcast(*shape, v.Sub(0, -2).Append({1, 1}));
  HR_REQUIRE(shape && q.dim(-1).CouldBe(k.dim(adjoint ? -1 : -2)) && q.dim(-1).CouldBe(v.dim(-1)) &&
                 shape->dim(-1).CouldBe(v.dim(-2)),
             "queries of shape ", q, ", keys of shape ", k, " and values of shape ", v,
             " do not fit each other or the mask");
  return *shape;
}

// The input itself if it needs no broadcasting and no turning.
Arg Expanded(Launches& launches, int input, const Shape& wanted, bool turned = false) {
  const Shape& shape = launches.context().input(input);
  if (!turned && shape.num_elements() == wanted.num_elements()) return In(input);
  Ints strides = BroadcastStrides(shape, wanted.rank());
  if (turned) std::swap(strides.back(), strides.end()[-2]);
  const Arg copy = launches.Scratch(wanted.num_elements(), kFloat);
  AddCopy(launches, kFloat, wanted.sizes(), In(input), {strides}, copy, {Strides(wanted)});
  return copy;
}

absl::StatusOr<Kernel> PrepareAttention(PrepareContext& c) {
  Shape scores = ScoresShape(c).value();
  while (scores.rank() < 4) scores.Insert(0, 1);
  Attention job = {.precision = QueueOf(c)->options().precision,
                   .masked = c.num_inputs() > 3,
                   .scale = c.attr<float>("scale"),
                   .batch = scores[0],
                   .heads = scores[1],
                   .queries = scores[2],
                   .keys = scores[3],
                   .depth = c.output()[-1]};
  Launches launches(c);
  if (job.keys == 0) {
    AddZeros(launches, kFloat, job.count(), Out());
    return launches.Finish();
  }
  Arg mask = kNull;
  if (job.masked) {
    const Shape whole_rows = c.input(3).Sub(0, std::max(c.input(3).rank() - 1, 0)).Append(job.keys);
    mask = Expanded(launches, 3, whole_rows);
    std::copy_n(BroadcastStrides(whole_rows, 4).begin(), 3, job.mask_strides);
  }
  const Shape per_key = {job.batch, job.heads, job.keys, job.depth};
  const Arg queries = Expanded(launches, 0, Shape(per_key).Set(2, job.queries));
  const Arg keys = Expanded(launches, 1, per_key, !c.attr<bool>("adj_y")), values = Expanded(launches, 2, per_key);
  return launches.Add(job, {queries, keys, values, mask, Out()}).Finish();
}

// Its operands are the queries, the keys, the values, and perhaps a mask to add to the scores.
const RegisteredOp kAttention = Op("_Attention", "operands: N * float32 -> result: float32")
                                    .Required<float>("scale")
                                    .Required<bool>("adj_y")
                                    .With(StandsFor(FindAttention))
                                    .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                      HR_ASSIGN_OR_RETURN(Shape shape, ScoresShape(c));
                                      return shape.Set(-1, c.input(2).dim(-1));
                                    })
                                    .Cpu(PrepareAttention);

}  // namespace
}  // namespace hr::gpu
