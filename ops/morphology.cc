// Grey-scale dilation: a convolution of each channel, with sums in place of products and a maximum in place of the sum.
#include <algorithm>
#include <limits>
#include <string>

#include "core/dispatch.h"
#include "ops/media.h"
#include "ops/shape_math.h"
#include "ops/window.h"

namespace hr::ops {
namespace {

// The filter is [height, width, channels].
absl::StatusOr<Windowed> Windows(const Node& node, const Shape& images, const Shape& filter) {
  HR_REQUIRE(images.dim(3).CouldBe(filter[2]) && filter[0] != 0 && filter[1] != 0, "a filter of shape ", filter,
             " does not suit images of shape ", images);
  HR_ASSIGN_OR_RETURN(const Shape rates, SpatialAttr(node, "rates", 4));
  const auto reach = [&](int axis) { return filter[axis] < 0 ? Dim() : Dim(filter[axis] - 1) * rates[axis] + 1; };
  HR_ASSIGN_OR_RETURN(Windowed windows, SlideWindow(node, images, {reach(0), reach(1)}));
  for (const int axis : {0, 1}) {
    windows.sliding.axes[axis + 1].window = filter[axis];
    windows.sliding.axes[axis + 1].dilation = rates[axis];
  }
  windows.output.Set(3, images.dim(3).Or(filter[2]));
  return windows;
}

absl::StatusOr<Shape> DilatedShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape images, c.WithRank(0, 4));
  HR_ASSIGN_OR_RETURN(const Shape filter, c.WithRank(1, 3));
  HR_ASSIGN_OR_RETURN(const Windowed windows, Windows(c.node(), images, filter));
  return windows.output;
}

template <class T>
void DilateRow(const cpu::Sliding& s, int64_t row, const T* images, const T* filter, T* out) {
  const cpu::Slide &down = s.axes[1], &across = s.axes[2];
  std::fill_n(out, across.output * s.channels, std::numeric_limits<T>::lowest());
  for (int64_t tap = 0; tap < down.window * across.window; ++tap, filter += s.channels) {
    const int64_t y = down.At(row % down.output, tap / across.window);
    for (int64_t column = 0; column < across.output && down.Contains(y); ++column) {
      const int64_t x = across.At(column, tap % across.window);
      if (!across.Contains(x)) continue;
      const T* pixel = images + ((row / down.output * down.input + y) * across.input + x) * s.channels;
      T* best = out + column * s.channels;
      for (int64_t i = 0; i < s.channels; ++i) best[i] = std::max<T>(best[i], pixel[i] + filter[i]);
    }
  }
}

absl::StatusOr<Kernel> PrepareDilation(PrepareContext& c) {
  HR_ASSIGN_OR_RETURN(const Windowed windows, Windows(c.node(), c.input(0), c.input(1)));
  const int64_t rows = c.output()[0] * c.output()[1], length = c.output()[2] * c.output()[3];
  const int64_t cost = c.output()[2] * c.input(1).num_elements();
  return Dispatch<RealTypes>(c.output_type(), [&]<class T>() -> Kernel {
    return [=, sliding = windows.sliding](RunContext& run) {
      run.ParallelFor(rows, cost, [&](int64_t begin, int64_t end, int) {
        for (int64_t row = begin; row < end; ++row) {
          DilateRow(sliding, row, run.input<T>(0), run.input<T>(1), run.output<T>() + row * length);
        }
      });
      return absl::OkStatus();
    };
  });
}

Attrs DilationAttrs(const Node& node) { return AttrsNamed(node, {"strides", "rates", "padding"}); }

// Each window's gradient goes to its first maximum.
struct Shares {
  explicit Shares(Rewrite& r) {
    const Value images = r.input(0), filter = r.input(1), shape = ShapeOf(images);
    const Value dy = ShapedLike(r.input(2), Build("Dilation2D", {images, filter}, DilationAttrs(r.node())));
    // [windows, taps] along an axis, with -1 in the padding.
    const auto places = [&](int axis) {
      const int64_t stride = r.attr<Ints>("strides")[axis], rate = r.attr<Ints>("rates")[axis];
      const Value length = At(shape, axis), windows = At(ShapeOf(dy), axis), taps = At(ShapeOf(filter), axis - 1);
      const Value excess = Maximum((windows - 1) * stride + (taps - 1) * rate + 1 - length, 0);
      const Value place = ExpandDims(Iota(windows), 1) * stride + Iota(taps) * rate - excess / 2;
      return Select(Both(place >= 0, place < length), place, -1);
    };
    const Value rows = ExpandDims(ExpandDims(places(1), 1), 3), columns = ExpandDims(places(2), 1);
    const Value taps = Product(Between(ShapeOf(filter), 0, 2));
    pixels = Reshape(Select(Both(rows >= 0, columns >= 0), rows * At(shape, 2) + columns, -1),
                     Concat({Between(ShapeOf(dy), 1, 3), Stack({taps})}, 0));
    const Value flat = Reshape(images, Stack({At(shape, 0), At(shape, 1) * At(shape, 2), At(shape, 3)}));
    Value sums = Gather(flat, Maximum(pixels, 0), 1) + Reshape(filter, Stack({taps, At(shape, 3)}));
    if (kIntegers.contains(sums.dtype())) sums = Cast(sums, kDouble);
    sums = Select(ExpandDims(pixels, -1) >= 0, sums, -std::numeric_limits<double>::infinity());
    const Value winners = ExpandDims(Build("ArgMax", {sums, 3}, {{"output_type", kInt32}}), 3);
    values = Select(Equal(winners, ExpandDims(Iota(taps), 1)), ExpandDims(dy, 3), 0);
  }

  Value values;  // [batch, rows, columns, taps, channels]
  Value pixels;  // [rows, columns, taps]: the number of each tap's pixel, or -1
};

Op Dilation(std::string_view name, std::string_view signature) {
  Op op(name, signature);
  DeclareWindow(op, 0);
  return op.Type("T", kReals).Required<Ints>("rates").HalvesInFloat();
}

const RegisteredOp kDilation2D = Dilation("Dilation2D", "input: T, filter: T -> output: T")
                                     .ShapeRule(DilatedShape)
                                     .Cpu(PrepareDilation)
                                     .Gradient([](const GradContext& g) {
                                       const Operands inputs = {g.input(0), g.input(1), g.dy()};
                                       return Grads{Build("Dilation2DBackpropInput", inputs, DilationAttrs(g.node())),
                                                    Build("Dilation2DBackpropFilter", inputs, DilationAttrs(g.node()))};
                                     });

// The gradient with respect to this input.
Op Backprop(std::string_view name, std::string_view output, int input) {
  return Dilation(name, absl::StrCat("input: T, filter: T, out_backprop: T -> ", output, ": T"))
      .ShapeRule([input](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_ASSIGN_OR_RETURN(const Shape result, DilatedShape(c));
        HR_RETURN_IF_ERROR(RequireResult(c, 2, result));
        return c.WithRank(input, 4 - input);
      });
}

const RegisteredOp kDilation2DBackpropInput =
    Backprop("Dilation2DBackpropInput", "in_backprop", 0).Lower([](Rewrite& r) {
      const Shares shares(r);
      const Value shape = ShapeOf(r.input(0));
      const Value sums = Build("UnsortedSegmentSum",
                               {Transpose(shares.values, {1, 2, 3, 0, 4}), shares.pixels, At(shape, 1) * At(shape, 2)});
      return Values{Reshape(Transpose(sums, {1, 0, 2}), shape)};
    });

const RegisteredOp kDilation2DBackpropFilter =
    Backprop("Dilation2DBackpropFilter", "filter_backprop", 1).Lower([](Rewrite& r) {
      return Values{Reshape(Sum(Shares(r).values, {0, 1, 2}), ShapeOf(r.input(1)))};
    });

}  // namespace
}  // namespace hr::ops
