// Pooling, and its gradients.
#include <algorithm>
#include <cmath>

#include "ops/composite.h"
#include "ops/gpu/primitives.h"
#include "ops/window.h"

namespace hr::ops {
namespace {

// How an op takes its window.
enum class Form : uint8_t {
  kImage,    // in attrs
  kVolume,   // the same, with three spatial axes
  kTensors,  // for images, with the size and the strides in the last two inputs
};

int RankOf(Form form) { return form == Form::kVolume ? 5 : 4; }

// A pool's op, or with a `role` such as "Grad", that of a gradient.
std::string NameOf(std::string_view pool, Form form, std::string_view role = "") {
  return absl::StrCat(pool, form == Form::kVolume ? "3D" : "", role, form == Form::kTensors ? "V2" : "");
}

absl::StatusOr<Windowed> SlidePool(const NodeContext& c, Form form, const Shape& image) {
  if (form != Form::kTensors) {
    HR_ASSIGN_OR_RETURN(const Shape window, SpatialAttr(c.node(), "ksize", image.rank()));
    return SlideWindow(c.node(), image, window);
  }
  HR_REQUIRE(c.input(-2).CouldBe({4}) && c.input(-1).CouldBe({4}), "'ksize' and 'strides' must each hold 4 numbers");
  const std::optional<Ints> sizes = c.ints(-2), steps = c.ints(-1);
  if (!sizes || !steps) {
    const int channels = ChannelAxis(c.node());
    return Windowed{Shape::OfRank(4).Set(0, image.dim(0)).Set(channels, image.dim(channels))};
  }
  HR_ASSIGN_OR_RETURN(const Shape window, SpatialPart(c.node(), "'ksize'", *sizes, 4));
  HR_ASSIGN_OR_RETURN(const Shape strides, SpatialPart(c.node(), "'strides'", *steps, 4));
  return SlideWindow(c.node(), image, window, strides);
}

// A MaxPool may take the greatest of each few channels in place of pixels. This gives their number, or else 1.
int64_t PooledChannels(const Node& node) {
  if (node.op_name() != "MaxPool") return 1;
  const Ints& sizes = node.attr<Ints>("ksize");
  if (sizes.size() != 4 || sizes != node.attr<Ints>("strides") || std::ranges::count(sizes, 1) != 3) return 1;
  return node.attr<std::string>("padding") == "EXPLICIT" ? 1 : std::max<int64_t>(Shape(sizes)[ChannelAxis(node)], 1);
}

absl::StatusOr<Shape> ChannelPoolShape(const Node& node, Shape image) {
  const Dim channels = image.dim(ChannelAxis(node));
  HR_REQUIRE(!channels.known() || channels.size() % PooledChannels(node) == 0, "a window of ", PooledChannels(node),
             " channels does not divide the ", channels, " of the input");
  return image.Set(ChannelAxis(node), channels / PooledChannels(node));
}

Values PoolChannels(Rewrite& r) {
  const Value shape = ShapeOf(r.input(0));
  const Value count = Cast(Constant(Tensor::Scalar(PooledChannels(r.node()))), kInt32);
  const Value groups = Stack({At(shape, 0), At(shape, 1), At(shape, 2), At(shape, 3) / count, count});
  return {Build("Max", {Reshape(r.input(0), groups), 4})};
}

// `inputs` leaves out those that give the window.
Op PoolOp(const std::string& name, Form form, std::string_view inputs, DTypeSet types, Formatted formatted) {
  Op op(name, absl::StrCat(inputs, form == Form::kTensors ? ", ksize: int32, strides: int32" : "", " -> output: T"));
  op.Type("T", types, kFloat);
  if (form == Form::kTensors) {
    DeclarePadding(op.DecidedBy({"ksize", "strides"}), 2);
    formatted.lists = {std::ssize(formatted.images), std::ssize(formatted.images) + 1};
  } else {
    DeclareWindow(op.Required<Ints>("ksize"), RankOf(form) - 2);
  }
  TransposesAll(op, formatted);
  return op.HalvesInFloat().With(RunsOnGpuFor(gpu::kNumberTypes));
}

// Builds another op with the same window as the node's.
Value WithSameWindow(const GradContext& g, Form form, const std::string& name, Operands inputs) {
  if (form == Form::kTensors) inputs.insert(inputs.end(), {g.input(-2), g.input(-1)});
  Attrs attrs = WindowAttrs(g.node());
  if (FindOp(name)->FindAttr("explicit_paddings") == nullptr) attrs.erase("explicit_paddings");
  return Build(name, inputs, std::move(attrs));
}

Op Pool(std::string_view pool, Form form, std::string_view input = "input: T") {
  const bool average = pool == "AvgPool";
  return PoolOp(NameOf(pool, form), form, input, average ? kFloats : kReals, {.images = {0}})
      .With(IndependentRows)
      .ShapeRule([form](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_ASSIGN_OR_RETURN(const Shape image, c.WithRank(0, RankOf(form)));
        if (PooledChannels(c.node()) > 1) return ChannelPoolShape(c.node(), image);
        HR_ASSIGN_OR_RETURN(const Windowed result, SlidePool(c, form, image));
        return result.output;
      })
      .LowerIf([](const Node& node) { return PooledChannels(node) > 1; }, PoolChannels)
      .With(Costs([form](const NodeContext& c) {
        const absl::StatusOr<Windowed> pool = SlidePool(c, form, c.input(0));
        return pool.ok() ? c.output().num_elements() * pool->sliding.Total(&cpu::Slide::window) : -1;
      }))
      .Cpu([=](PrepareContext& c) {
        return (QueueOf(c) != nullptr ? gpu::PreparePool : cpu::PreparePool)(
            c, SlidePool(c, form, c.input(0)).value().sliding, average);
      })
      .Gradient([=, name = NameOf(pool, form, "Grad")](const GradContext& g) {
        const Value x = g.input(0);
        return Grads{
            WithSameWindow(g, form, name, average ? Operands{ShapeOf(x), g.dy()} : Operands{x, g.output(), g.dy()})};
      });
}

absl::StatusOr<Kernel> PrepareGradient(PrepareContext& c, const cpu::Sliding& sliding, cpu::PoolGradient kind) {
  return (QueueOf(c) != nullptr ? gpu::PreparePoolGradient : cpu::PreparePoolGradient)(c, sliding, kind);
}

Op AvgPoolGrad(Form form) {
  return PoolOp(NameOf("AvgPool", form, "Grad"), form, "orig_input_shape: int32, grad: T", kFloats,
                {.images = {1}, .lists = {0}})
      .DecidedBy({"orig_input_shape"})
      .ShapeRule([form](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_ASSIGN_OR_RETURN(Shape image, SpelledSizes(c, 0, RankOf(form)));
        HR_ASSIGN_OR_RETURN(const Windowed result, SlidePool(c, form, image));
        HR_RETURN_IF_ERROR(RequireResult(c, 1, result.output));
        return image;
      })
      .Cpu([form](PrepareContext& c) {
        return PrepareGradient(c, SlidePool(c, form, c.output()).value().sliding, cpu::PoolGradient::kAverage);
      })
      .Gradient([form](const GradContext& g) {
        return Grads{{}, WithSameWindow(g, form, NameOf("AvgPool", form), {g.dy()})};
      });
}

// MaxPoolGradGrad takes no explicit padding, so it gets an image that is padded already.
Value AtMaximaOfPadded(const GradContext& g) {
  const Value paddings = Constant(FromInts(kInt32, {4, 2}, g.attr<Ints>("explicit_paddings")));
  Attrs attrs = WindowAttrs(g.node());
  attrs.erase("explicit_paddings");
  attrs["padding"] = std::string("VALID");
  const Value image = Build("PadV2", {g.input(0), paddings, -HUGE_VAL});
  return Build("MaxPoolGradGrad", {image, g.input(1), Build("Pad", {g.dy(), paddings})}, std::move(attrs));
}

Values RouteInDouble(Rewrite& r) {
  Values inputs = r.node().inputs();
  for (int i = 0; i < 3; ++i) inputs[i] = Cast(inputs[i], kDouble);
  return {Cast(Build(r.node().op_name(), inputs, WindowAttrs(r.node())), r.node().output().dtype())};
}

// The "Grad" op takes each window's gradient to its maximum, and the "GradGrad" op fetches it from there. Each is the
// gradient of the other. Both find the maxima anew, so they never read `orig_output`.
Op MaxPoolRoute(Form form, cpu::PoolGradient kind, std::string_view type = "T") {
  const bool spreads = kind == cpu::PoolGradient::kMax;
  const std::string inputs = absl::StrCat("orig_input: ", type, ", orig_output: ", type, ", grad: T");
  return PoolOp(NameOf("MaxPool", form, spreads ? "Grad" : "GradGrad"), form, inputs, kReals, {.images = {0, 1, 2}})
      .LowerIf([](const Node& node) { return kIntegers.contains(node.output().dtype()); }, RouteInDouble)
      .ShapeRule([=](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_REQUIRE(c.input_type(0) == c.input_type(2), "'orig_input' and 'grad' must have one type");
        HR_ASSIGN_OR_RETURN(const Shape image, c.WithRank(0, RankOf(form)));
        HR_ASSIGN_OR_RETURN(const Windowed result, SlidePool(c, form, image));
        HR_RETURN_IF_ERROR(RequireResult(c, 1, result.output));
        HR_REQUIRE(c.input(2).CouldBe(spreads ? result.output : image), "'grad' has shape ", c.input(2),
                   ", but must have shape ", spreads ? result.output : image);
        return spreads ? image : result.output;
      })
      .Cpu([=](PrepareContext& c) { return PrepareGradient(c, SlidePool(c, form, c.input(0)).value().sliding, kind); })
      .Gradient([=, other = NameOf("MaxPool", form, spreads ? "GradGrad" : "Grad")](const GradContext& g) {
        const bool padded = g.attr<std::string>("padding") == "EXPLICIT";
        return Grads{ZerosLike(g.input(0)), ZerosLike(g.input(1)),
                     padded ? AtMaximaOfPadded(g) : WithSameWindow(g, form, other, {g.input(0), g.input(1), g.dy()})};
      });
}

// The place of a maximum is what MaxPoolGradGrad fetches from an image of places. Doubles hold those exactly.
Values LowerArgmax(Rewrite& r) {
  const Value x = r.input(0), y = Build("MaxPool", {x}, WindowAttrs(r.node())), shape = ShapeOf(x);
  const Value counted = r.attr<bool>("include_batch_in_index") ? shape : From(shape, 1);
  const Value numbers = Build("Range", {0, Build("Prod", {Cast(counted, kInt64), 0}), 1});
  const Value places = BroadcastTo(Reshape(Cast(numbers, kDouble), counted), shape);
  const Value found = Build("MaxPoolGradGrad", {Cast(x, kDouble), Cast(y, kDouble), places}, WindowAttrs(r.node()));
  return {y, Cast(found, r.attr<DType>("Targmax"))};
}

void DeclareArgmax(Op& op) {
  op.Type("T", kReals).Type("Targmax", kIndexTypes, kInt64).Optional("include_batch_in_index", false);
  DeclareWindow(op.Required<Ints>("ksize"), /*spatial_axes=*/0);
}

const RegisteredOp kMaxPoolWithArgmax =
    Op("MaxPoolWithArgmax", "input: T -> output: T, argmax: Targmax")
        .With(DeclareArgmax)
        .ShapesRule([](ShapeContext& c) -> absl::Status {
          HR_ASSIGN_OR_RETURN(const Shape image, c.WithRank(0, 4));
          HR_ASSIGN_OR_RETURN(const Windowed result, SlidePool(c, Form::kImage, image));
          for (int i = 0; i < 2; ++i) c.set_output(i, result.output);
          return absl::OkStatus();
        })
        .Lower(LowerArgmax)
        .Gradient([](const GradContext& g) {
          return Grads{WithSameWindow(g, Form::kImage, "MaxPoolGrad", {g.input(0), g.output(), g.dy()})};
        });

// The gradient of MaxPoolWithArgmax as TensorFlow writes it, which goes by the places that were found.
const CompositeOp kMaxPoolGradWithArgmax(
    Op("MaxPoolGradWithArgmax", "input: T, grad: T, argmax: Targmax -> output: T")
        .With(DeclareArgmax)
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_ASSIGN_OR_RETURN(Shape image, c.WithRank(0, 4));
          HR_ASSIGN_OR_RETURN(const Windowed result, SlidePool(c, Form::kImage, image));
          for (const int i : {1, 2}) HR_RETURN_IF_ERROR(RequireResult(c, i, result.output));
          return image;
        }),
    [](const Composition& c) {
      const Value shape = Cast(ShapeOf(c.input(0)), kInt64), size = Build("Prod", {From(shape, 1), 0});
      Value places = Cast(c.input(2), kInt64);
      if (!c.attr<bool>("include_batch_in_index"))
        places = places + Reshape(Build("Range", {0, At(shape, 0), 1}) * size, {-1, 1, 1, 1});
      const Value count = Stack({At(shape, 0) * size});
      return Values{Reshape(Build("ScatterNd", {ExpandDims(places, -1), c.input(1), count}), shape)};
    });

const RegisteredOp kPools[] = {
    Pool("AvgPool", Form::kImage, "value: T"),
    Pool("AvgPool", Form::kVolume),
    AvgPoolGrad(Form::kImage),
    AvgPoolGrad(Form::kVolume),

    Pool("MaxPool", Form::kImage).With(AllowsExplicitPadding),
    Pool("MaxPool", Form::kVolume),
    Pool("MaxPool", Form::kTensors),
    MaxPoolRoute(Form::kImage, cpu::PoolGradient::kMax).With(AllowsExplicitPadding),
    MaxPoolRoute(Form::kVolume, cpu::PoolGradient::kMax, "TInput").Type("TInput", kFloats, kFloat),
    MaxPoolRoute(Form::kTensors, cpu::PoolGradient::kMax),
    MaxPoolRoute(Form::kImage, cpu::PoolGradient::kAtMax),
    MaxPoolRoute(Form::kVolume, cpu::PoolGradient::kAtMax),
    MaxPoolRoute(Form::kTensors, cpu::PoolGradient::kAtMax),
};

}  // namespace
}  // namespace hr::ops
