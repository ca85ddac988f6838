// Ops that put a border around a tensor.
#include "core/dispatch.h"
#include "graph/infer.h"
#include "ops/common.h"
#include "ops/copies.h"
#include "ops/shape_math.h"

namespace hr::ops {
namespace {

absl::StatusOr<Shape> PadShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(Shape shape, OnePerAxis(c, 1, {2}));
  if (c.num_inputs() > 2) HR_RETURN_IF_ERROR(c.RequireRank(2, 0));
  HR_ASSIGN_OR_RETURN(const std::optional<Ints> paddings, PartialInts::Read(c, 1));
  if (!paddings) return Shape::OfRank(shape.rank());
  for (int i = 0; const int64_t padding : *paddings) {
    HR_REQUIRE(padding >= 0 || (padding == kUnknownElement && !c.value(1)), "a padding is negative: ", padding);
    shape.Set(i / 2, shape.dim(i / 2) + padding);
    ++i;
  }
  return shape;
}

// Copies the input to the middle, then calls `border(copies, sizes, to, axis, after)` for the strips before and after
// it on each axis, innermost first. Each strip spans all that has been written so far.
template <class Border>
absl::StatusOr<Kernel> PadWith(PrepareContext& c, Border border) {
  const Ints paddings = KnownInts(c, 1);
  Copies copies(c);
  if (c.output() == c.input(0)) return copies.Gather(0, 0, {c.output().num_elements()}, {{1}}).Finish();
  Ints sizes = c.input(0).sizes();
  Strided to = {Strides(c.output())};
  for (int axis = 0; axis < sizes.size(); ++axis) to.offset += paddings[2 * axis] * to.strides[axis];
  copies.Add(0, 0, sizes, {Strides(c.input(0))}, to);
  for (int axis = c.output().rank() - 1; axis >= 0; --axis) {
    const int64_t stride = to.strides[axis], length = sizes[axis];
    sizes[axis] = paddings[2 * axis + 1];
    border(copies, sizes, cpu::Strided{to.strides, to.offset + length * stride}, axis, true);
    sizes[axis] = paddings[2 * axis];
    to.offset -= sizes[axis] * stride;
    border(copies, sizes, to, axis, false);
    sizes[axis] = c.output()[axis];
  }
  return copies.Finish();
}

absl::StatusOr<Kernel> PreparePad(PrepareContext& c) {
  return PadWith(c, [&](Copies& copies, const Ints& sizes, const Strided& to, int, bool) {
    copies.Add(c.num_inputs() > 2 ? 2 : Copies::kZero, 0, sizes, {Ints(sizes.size(), 0)}, to);
  });
}

Grads PadGradient(const GradContext& g) {
  const Value x = g.input(0), before = Gather(Cast(g.input(1), kInt32), 0, 1);
  Grads grads = {Build("Slice", {g.dy(), before, ShapeOf(x)})};
  if (g.num_inputs() > 2 && g.needs(2)) {
    grads.insert(grads.end(),
                 {Grad(), FillGradient(g.dy(), Build("PadV2", {ZerosLike(x), g.input(1), 1}), g.input(2))});
  }
  return grads;
}

Op Padding(std::string_view name, std::string_view signature) {
  return Op(name, signature)
      .Type("Tpaddings", kIndexTypes, kInt32)
      .DecidedBy({"paddings"})
      .With(Rearranges)
      .With(IndependentElements);
}

const RegisteredOp kPad = Padding("Pad", "input: T, paddings: Tpaddings -> output: T")
                              .ShapeRule(PadShape)
                              .With(RunsOnGpu)
                              .Cpu(PreparePad)
                              .Gradient(PadGradient);
const RegisteredOp kPadV2 = Padding("PadV2", "input: T, paddings: Tpaddings, constant_values: T -> output: T")
                                .ShapeRule(PadShape)
                                .With(RunsOnGpu)
                                .Cpu(PreparePad)
                                .Gradient(PadGradient);

// REFLECT leaves the edge itself out of the mirror image.
int SkippedEdge(const NodeContext& c) { return c.attr<std::string>("mode") == "REFLECT" ? 1 : 0; }

absl::Status CheckMirrors(const ShapeContext& c, const Shape& unpadded) {
  for (int i = 0; const int64_t padding : c.ints(1).value_or(Ints())) {
    const Dim size = unpadded.dim(i++ / 2);
    HR_REQUIRE(padding == 0 || !size.known() || padding <= size.size() - SkippedEdge(c), "cannot mirror ", padding,
               " elements of an axis of size ", size, " in mode ", c.attr<std::string>("mode"));
  }
  return absl::OkStatus();
}

absl::StatusOr<Shape> MirrorPadShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(Shape shape, PadShape(c));
  HR_RETURN_IF_ERROR(CheckMirrors(c, c.input(0)));
  return shape;
}

absl::StatusOr<Kernel> PrepareMirrorPad(PrepareContext& c) {
  return PadWith(c, [&](Copies& copies, const Ints& sizes, const Strided& to, int axis, bool after) {
    Strided from = to;
    from.offset += (after ? -1 - SkippedEdge(c) : 2 * sizes[axis] - 1 + SkippedEdge(c)) * to.strides[axis];
    from.strides[axis] = -to.strides[axis];
    copies.Add(Copies::kOwnOutput, 0, sizes, from, to);
  });
}

absl::StatusOr<Shape> MirrorPadGradShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(PadShape(c).status());
  HR_ASSIGN_OR_RETURN(Shape shape, OnePerAxis(c, 1, {2}));
  if (!c.value(1)) return Shape::OfRank(shape.rank());
  for (int i = 0; const int64_t padding : KnownInts(c, 1)) {
    const int axis = i++ / 2;
    if (padding == 0) continue;
    HR_REQUIRE(!shape.dim(axis).known() || padding <= shape[axis], "the paddings ", c.value(1)->Preview(),
               " do not fit in shape ", c.input(0));
    shape.Set(axis, shape[axis] - padding);
  }
  HR_RETURN_IF_ERROR(CheckMirrors(c, shape));
  return shape;
}

// Adds each element of a padded tensor to the one that it mirrors.
class Unmirror {
 public:
  explicit Unmirror(const NodeContext& c) : from_strides_(Strides(c.input(0))), to_strides_(Strides(c.output())) {
    const Ints paddings = KnownInts(c, 1);
    for (int axis = 0; c.input(0).Sub(axis) != c.output().Sub(axis); ++axis) {
      const int64_t size = c.output()[axis], edge = 1 - SkippedEdge(c);
      Ints& sources = sources_.emplace_back();
      for (int64_t i = -paddings[2 * axis]; i < size + paddings[2 * axis + 1]; ++i)
        sources.push_back(i < 0 ? -i - edge : i < size ? i : 2 * size - 2 + edge - i);
    }
    run_ = c.output().Sub(static_cast<int>(sources_.size())).num_elements();
  }

  template <class T>
  void Add(const T* __restrict from, T* __restrict to, size_t axis = 0) const {
    if (axis == sources_.size()) {
      for (int64_t i = 0; i < run_; ++i) to[i] += from[i];
      return;
    }
    for (int64_t i = 0; const int64_t source : sources_[axis])
      Add(from + i++ * from_strides_[axis], to + source * to_strides_[axis], axis + 1);
  }

 private:
  Ints from_strides_, to_strides_;
  std::vector<Ints> sources_;  // for each axis up to the last padded one
  int64_t run_;                // the elements within those axes
};

absl::StatusOr<Kernel> PrepareMirrorPadGrad(PrepareContext& c) {
  return Dispatch<NumberTypes>(c.output_type(), [&]<class T>() -> Kernel {
    return [unmirror = Unmirror(c), count = c.output().num_elements()](RunContext& run) {
      std::fill_n(run.output<T>(), count, T());
      unmirror.Add(run.input<T>(0), run.output<T>());
      return absl::OkStatus();
    };
  });
}

Op Mirroring(std::string_view name, const char* adjoint) {
  return Op(name, "input: T, paddings: Tpaddings -> output: T")
      .Type("Tpaddings", kIndexTypes, kInt32)
      .Choice("mode", {"REFLECT", "SYMMETRIC"})
      .DecidedBy({"paddings"})
      .Gradient([adjoint](const GradContext& g) {
        return Grads{Build(adjoint, {g.dy(), g.input(1)}, AttrsNamed(g.node(), {"mode"}))};
      });
}

const RegisteredOp kMirrorPad = Mirroring("MirrorPad", "MirrorPadGrad")
                                    .With(Rearranges)
                                    .With(IndependentElements)
                                    .ShapeRule(MirrorPadShape)
                                    .With(RunsOnGpu)
                                    .Cpu(PrepareMirrorPad);
const RegisteredOp kMirrorPadGrad = Mirroring("MirrorPadGrad", "MirrorPad")
                                        .Type("T", kNumbers)
                                        .ShapeRule(MirrorPadGradShape)
                                        .HalvesInFloat()
                                        .Cpu(PrepareMirrorPadGrad);

}  // namespace
}  // namespace hr::ops
