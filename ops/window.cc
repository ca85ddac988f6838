#include "ops/window.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "core/memory.h"
#include "graph/editor.h"

namespace hr::ops {
namespace {

// Keeps the products of these attrs from overflowing.
constexpr int64_t kLargestAttr = (int64_t{1} << 31) - 1;

int FirstSpatialAxis(const Node& node) { return ChannelAxis(node) == 1 ? 2 : 1; }

// Before and after each axis of the input.
absl::StatusOr<Ints> ExplicitPaddings(const Node& node, int rank) {
  if (node.attr<std::string>("padding") != "EXPLICIT") return Ints(2 * rank, 0);
  const Ints& paddings = node.attr<Ints>("explicit_paddings");
  bool valid = paddings.size() == 2 * rank;
  for (int i = 0; valid && i < 2 * rank; ++i) {
    const int spatial = i / 2 - FirstSpatialAxis(node);
    valid = paddings[i] >= 0 && paddings[i] <= (spatial >= 0 && spatial < rank - 2 ? kLargestAttr : 0);
  }
  HR_REQUIRE(valid, "attr 'explicit_paddings' is [", absl::StrJoin(paddings, ", "), "], but must be ", 2 * rank,
             " sizes, with 0 for the batch and the channels");
  return paddings;
}

}  // namespace

void DeclareWindow(Op& op, int spatial_axes) { DeclarePadding(op.Required<Ints>("strides"), spatial_axes); }

void DeclarePadding(Op& op, int spatial_axes) {
  op.Choice("padding", {"SAME", "VALID"});
  OpRecord::Of(op).attrs.back().has_default = false;
  if (spatial_axes == 2) op.Choice("data_format", {"NHWC", "NCHW"});
  if (spatial_axes == 3) op.Choice("data_format", {"NDHWC", "NCDHW"});
}

void AllowsExplicitPadding(Op& op) {
  std::ranges::find(OpRecord::Of(op).attrs, "padding", &AttrRecord::name)->choices.emplace_back("EXPLICIT");
  op.Optional("explicit_paddings", Ints());
}

Attrs WindowAttrs(const Node& node) {
  Attrs attrs;
  for (const char* name : {"ksize", "strides", "dilations", "padding", "explicit_paddings", "data_format"}) {
    if (AttrsOf(node).contains(name) && OpOf(node)->FindAttr(name) != nullptr) attrs[name] = *node.FindAttr(name);
  }
  return attrs;
}

void TransposesAll(Op& op, const Formatted& formatted) {
  op.LowerIf(HasChannelsFirst, [formatted](Rewrite& r) {
    Values inputs = r.node().inputs();
    for (const int64_t i : formatted.lists) {
      Values numbers = BuildAll("Unpack", {inputs[i]}, {{"num", std::ssize(r.attr<std::string>("data_format"))}});
      std::rotate(numbers.begin() + 1, numbers.begin() + 2, numbers.end());
      inputs[i] = Stack(numbers);
    }
    for (const int64_t i : absl::MakeSpan(formatted.images).subspan(1)) inputs[i] = Build("_ChannelsLast", {inputs[i]});
    Values outputs = WithChannelsLast(r, std::move(inputs), static_cast<int>(formatted.images[0]));
    if (!formatted.gives_image) outputs[0] = Build("_ChannelsLast", {outputs[0]});  // cancels that last transposition
    return outputs;
  });
}

int ChannelAxis(const Node& node) {
  return OpOf(node)->FindAttr("data_format") != nullptr && HasChannelsFirst(node) ? 1 : -1;
}

absl::StatusOr<Shape> SpatialPart(const Node& node, std::string_view what, const Ints& list, int rank) {
  const Shape all(list);
  HR_REQUIRE(all.rank() == rank && std::ranges::min(list) >= 1 && std::ranges::max(list) <= kLargestAttr &&
                 all[0] == 1 && all[ChannelAxis(node)] == 1,
             what, " is [", absl::StrJoin(list, ", "), "], but must be ", rank,
             " positive numbers, with 1 for the batch and the channels");
  return all.Sub(FirstSpatialAxis(node), FirstSpatialAxis(node) + rank - 2);
}

absl::StatusOr<Shape> SpatialAttr(const Node& node, std::string_view name, int rank) {
  return SpatialPart(node, absl::StrCat("attr '", name, "'"), node.attr<Ints>(name), rank);
}

absl::StatusOr<Shape> SpelledSizes(const ShapeContext& c, int input, int rank) {
  HR_REQUIRE(c.input(input).CouldBe({rank}), "'", InputArg(c.node(), input).name, "' must hold ", rank,
             " sizes, but has shape ", c.input(input));
  HR_ASSIGN_OR_RETURN(Shape shape, c.SpelledShape(input));
  return shape.has_rank() ? shape : Shape::OfRank(rank);
}

absl::Status RequireResult(const ShapeContext& c, int input, const Shape& result) {
  HR_REQUIRE(result.CouldBe(c.input(input)), "the windows give a result of shape ", result, ", but '",
             InputArg(c.node(), input).name, "' has shape ", c.input(input));
  return absl::OkStatus();
}

absl::StatusOr<Windowed> SlideWindow(const Node& node, const Shape& input, const Shape& window) {
  HR_ASSIGN_OR_RETURN(const Shape strides, SpatialAttr(node, "strides", input.rank()));
  return SlideWindow(node, input, window, strides);
}

absl::StatusOr<Windowed> SlideWindow(const Node& node, const Shape& input, const Shape& window, const Shape& strides) {
  const int rank = input.rank();
  HR_ASSIGN_OR_RETURN(const Ints paddings, ExplicitPaddings(node, rank));
  Shape dilations(Ints(rank - 2, 1));
  if (OpOf(node)->FindAttr("dilations") != nullptr) {
    HR_ASSIGN_OR_RETURN(dilations, SpatialAttr(node, "dilations", rank));
  }

  Windowed result = {input, {.batch = input[0], .channels = input[ChannelAxis(node)]}};
  for (int i = 0; i < rank - 2; ++i) {
    const int axis = FirstSpatialAxis(node) + i;
    HR_REQUIRE(window[i] != 0 && window[i] <= kLargestAttr, "the window has the size ", window);
    cpu::Slide& slide = result.sliding.axes[i + 5 - rank];
    slide = {input[axis], -1, window[i], strides[i], dilations[i], paddings[2 * axis]};
    const int64_t reach = (slide.window - 1) * slide.dilation + 1;
    if (slide.input >= 0 && node.attr<std::string>("padding") == "SAME") {
      slide.output = CeilDiv(slide.input, slide.stride);
      // An odd padding has its larger half after the input.
      slide.padding = std::max<int64_t>((slide.output - 1) * slide.stride + reach - slide.input, 0) / 2;
    } else if (slide.input >= 0 && slide.window > 0) {
      const int64_t span = slide.input + slide.padding + paddings[2 * axis + 1] - reach + slide.stride;
      HR_REQUIRE(span > -slide.stride, "a window that reaches over ", reach, " elements does not fit axis ", axis,
                 " of shape ", input);
      slide.output = span / slide.stride;
    }
    const bool keeps_size =
        slide.stride == 1 && (node.attr<std::string>("padding") == "SAME" ||
                              (slide.window > 0 && slide.padding + paddings[2 * axis + 1] == reach - 1));
    result.output.Set(axis, keeps_size ? input.dim(axis) : slide.output);
  }
  return result;
}

}  // namespace hr::ops
