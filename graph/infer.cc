#include "graph/infer.h"

#include "core/dim_names.h"
#include "core/elements.h"
#include "graph/op_record.h"
#include "graph/prepare.h"

namespace hr {
namespace {

bool IsGap(int64_t element) { return element >= kUnknownElement && element <= kUnknownElement + DimNames::kMost; }

bool IsSmall(const TensorInfo& info) {
  constexpr int64_t kMostElements = 32;
  return info.shape.num_elements() <= kMostElements && info.shape.known() && info.dtype != kString &&
         SizeOf(info.dtype) > 0;
}

// Keeps every stride and byte count within an int64, even those of an empty tensor.
bool IsAddressable(const Shape& shape) {
  int64_t extent = 1;
  for (const int64_t size : shape.sizes()) {
    if (size > 1 && __builtin_mul_overflow(extent, size, &extent)) return false;
  }
  return extent < int64_t{1} << 58;
}

absl::Status CheckShapes(absl::Span<const TensorInfo> outputs) {
  for (const TensorInfo& output : outputs) {
    const Shape& shape = output.shape;
    HR_REQUIRE(shape.rank() <= Shape::kMaxRank, "a result would have rank ", shape.rank(), "; the limit is ",
               Shape::kMaxRank);
    if (IsAddressable(shape)) continue;
    return absl::ResourceExhaustedError(absl::StrCat("out of memory: no machine can hold a tensor of shape ", shape));
  }
  return absl::OkStatus();
}

// An op that only moves elements about is run on its gaps too, and they land where they belong.
void EvaluateSmall(const Node& node, absl::Span<const TensorInfo* const> inputs, absl::Span<TensorInfo> outputs) {
  const OpRecord& op = *OpOf(node);
  // Only an op that rearranges can do without some of the values.
  const auto valued = std::ranges::count_if(inputs, [](auto* input) { return static_cast<bool>(input->value); });
  if (valued < std::ssize(inputs) && (valued == 0 || !op.rearranges)) return;
  if (op.stateful || op.holds_outputs || outputs.empty() || outputs[0].value || !std::ranges::all_of(outputs, IsSmall))
    return;
  std::vector<Tensor> arguments;
  bool gaps = false;
  for (int i = 0; const TensorInfo* input : inputs) {
    const bool decides = InputArg(node, i++).decides;
    if (!IsSmall(*input)) return;
    if (!input->has_value() && (!op.rearranges || decides || !kIndexTypes.contains(input->dtype))) return;
    gaps |= !input->has_value();
    const Ints unknown(input->value ? 0 : input->shape.num_elements(), kUnknownElement);
    arguments.push_back(input->value ? input->value : FromInts(input->dtype, input->shape, unknown));
  }
  if (FindLowering(node) != nullptr || (gaps && !kIndexTypes.contains(outputs[0].dtype))) return;
  // An error is left for the run to find, if the node turns out to be needed.
  Stop never;
  absl::StatusOr<std::vector<Tensor>> results = Evaluate(node, arguments, never);
  for (size_t i = 0; results.ok() && i < outputs.size(); ++i) {
    outputs[i].partial = gaps && std::ranges::any_of(ToInts((*results)[i]), IsGap);
    outputs[i].value = std::move((*results)[i]);
  }
}

}  // namespace

absl::Status Infer(const Node& node, absl::Span<const TensorInfo* const> inputs, absl::Span<TensorInfo> outputs,
                   bool evaluate) {
  ShapeContext context(node, inputs, outputs);
  absl::Status status = OpOf(node)->shape_rule ? OpOf(node)->shape_rule(context) : absl::OkStatus();
  if (status.ok()) status = CheckShapes(outputs);
  if (!status.ok()) {
    for (TensorInfo& output : outputs) output = {.dtype = output.dtype};
  } else if (evaluate) {
    EvaluateSmall(node, inputs, outputs);
  }
  return status;
}

absl::StatusOr<std::optional<Ints>> PartialInts::Read(const ShapeContext& c, int input) {
  const TensorInfo& info = c.info(input);
  if (!info.shape.known()) return std::nullopt;
  HR_REQUIRE(info.shape.num_elements() <= Shape::kMaxRank, "'", InputArg(c.node(), input).name, "' has ",
             info.shape.num_elements(), " elements, and no tensor has so many dimensions");
  Ints elements = info.value ? ToInts(info.value) : Ints(info.shape.num_elements(), kUnknownElement);
  if (info.partial) std::ranges::replace_if(elements, IsGap, kUnknownElement);
  return elements;
}

Shape PartialInts::WithNames(const ShapeContext& c, int input, Shape shape) {
  if (!c.info(input).partial) return shape;
  for (int axis = 0; const int64_t element : ToInts(c.info(input).value)) {
    if (IsGap(element)) shape.Set(axis, DimNames::FromNumber(element - kUnknownElement));
    ++axis;
  }
  return shape;
}

absl::Status PartialInts::WriteSizes(ShapeContext& c, int output, const Shape& shape, const Shape& sizes) {
  Ints elements = sizes.sizes();
  for (int axis = 0; int64_t& size : elements) {
    HR_REQUIRE(c.output_type(output) == kInt64 || size <= std::numeric_limits<int32_t>::max(), "the size ", size,
               " does not fit in an int32");
    if (size < 0) size = kUnknownElement + DimNames::NumberOf(sizes.dim(axis));
    ++axis;
  }
  c.set_value(output, FromInts(c.output_type(output), shape, elements));
  c.outputs_[output].partial = !sizes.known();
  return absl::OkStatus();
}

}  // namespace hr
