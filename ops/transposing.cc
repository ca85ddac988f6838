// Ops that put a tensor's elements in another order.
#include <numeric>

#include "core/dispatch.h"
#include "ops/common.h"
#include "ops/copies.h"
#include "ops/shape_math.h"

namespace hr::ops {
namespace {

Ints Permuted(const Ints& values, const Ints& order) {
  Ints result;
  for (const int64_t axis : order) result.push_back(values[axis < 0 ? axis + values.size() : axis]);
  return result;
}

// Reads the input as having `shape`, and writes its axes in `order`.
absl::StatusOr<Kernel> Permute(PrepareContext& c, const Shape& shape, const Ints& order) {
  return Copies(c).Gather(0, 0, Permuted(shape.sizes(), order), {Permuted(Strides(shape), order)}).Finish();
}

absl::Status CheckDistinctAxes(const Tensor& axes, int rank) {
  std::vector<bool> seen(rank);
  for (const int64_t item : ToInts(axes)) {
    HR_ASSIGN_OR_RETURN(const int axis, CheckAxis(item, rank));
    HR_REQUIRE(!seen[axis], "axis ", axis, " is listed twice in ", axes.Preview());
    seen[axis] = true;
  }
  return absl::OkStatus();
}

absl::StatusOr<Shape> TransposeShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape input, OnePerAxis(c, 1));
  if (!c.value(1)) return Shape::OfRank(input.rank());
  HR_RETURN_IF_ERROR(CheckDistinctAxes(*c.value(1), input.rank()));
  Shape shape;
  for (const int64_t axis : KnownInts(c, 1)) shape.Append(input.dim(static_cast<int>(axis)));
  return shape;
}

Grads TransposeGradient(const GradContext& g) {
  const std::optional<Ints> order = StaticInts(g.input(1));
  if (!order) {
    const Value axes = Build("FloorMod", {Cast(g.input(1), kInt32), Maximum(RankOf(g.input(0)), 1)});
    return {Transpose(g.dy(), Build("InvertPermutation", {axes}))};
  }
  Ints inverse(order->size());
  for (int place = 0; const int64_t axis : *order) inverse[axis < 0 ? axis + order->size() : axis] = place++;
  return {Transpose(g.dy(), inverse)};
}

const RegisteredOp kTranspose =
    Op("Transpose", "x: T, perm: Tperm -> y: T")
        .Type("Tperm", kIndexTypes, kInt32)
        .DecidedBy({"perm"})
        .With(Rearranges)
        .With(Splits([](const NodeContext& c, int axis) {
          return KnownInts(c, 1)[axis] == axis ? BroadcastAxes(c, axis) : std::nullopt;
        }))
        .With(IndependentAlong([](const NodeContext& c, int axis) {
          return AlongFirstInput(c, CheckAxis(KnownInts(c, 1)[axis], c.output().rank()).value());
        }))
        .ShapeRule(TransposeShape)
        .With(RunsOnGpu)
        .Cpu([](PrepareContext& c) { return Permute(c, c.input(0), KnownInts(c, 1)); })
        .Gradient(TransposeGradient);

absl::StatusOr<Kernel> PrepareInvertPermutation(PrepareContext& c) {
  return Dispatch<IndexTypes>(c.output_type(), [&]<class T>() -> Kernel {
    return [count = c.output()[0]](RunContext& run) {
      T* inverse = run.output<T>();
      std::fill_n(inverse, count, -1);
      for (int64_t i = 0; i < count; ++i) {
        const T place = run.input<T>(0)[i];
        HR_REQUIRE(place >= 0 && place < count, place, " is not in [0, ", count, ")");
        HR_REQUIRE(inverse[place] < 0, place, " is listed twice");
        inverse[place] = static_cast<T>(i);
      }
      return absl::OkStatus();
    };
  });
}

const RegisteredOp kInvertPermutation = Op("InvertPermutation", "x: T -> y: T")
                                            .Type("T", kIndexTypes, kInt32)
                                            .ShapeRule([](ShapeContext& c) { return c.WithRank(0, 1); })
                                            .Cpu(PrepareInvertPermutation);

// Moves the channels from axis 1 to the end, or back, whatever the rank. Two that meet cancel out.
Op MoveChannels(std::string_view name, std::string_view inverse, bool to_end) {
  const auto order = [to_end](int rank) {
    Ints axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    if (rank > 2) std::rotate(axes.begin() + 1, to_end ? axes.begin() + 2 : axes.end() - 1, axes.end());
    return axes;
  };
  return Op(name, "x: T -> y: T")
      .With(Rearranges)
      .With(Simplifies([inverse](Rewrite& r) {
        return r.input(0).node->op_name() == inverse ? r.input(0).node->inputs() : Values();
      }))
      .With(IndependentRows)
      .ShapeRule([order](ShapeContext& c) {
        return c.input(0).has_rank() ? Shape(Permuted(c.input(0).sizes(), order(c.input(0).rank()))) : Shape::Unknown();
      })
      .With(RunsOnGpu)
      .Cpu([order](PrepareContext& c) { return Permute(c, c.input(0), order(c.input(0).rank())); });
}

const RegisteredOp kChannelsLast = MoveChannels("_ChannelsLast", "_ChannelsFirst", true);
const RegisteredOp kChannelsFirst = MoveChannels("_ChannelsFirst", "_ChannelsLast", false);

const RegisteredOp kReverseV2 =
    Op("ReverseV2", "tensor: T, axis: Tidx -> output: T")
        .Type("Tidx", kIndexTypes, kInt32)
        .DecidedBy({"axis"})
        .With(Rearranges)
        .With(IndependentAlong([](const NodeContext& c, int axis) {
          const auto is_reversed = [&](int64_t item) { return CheckAxis(item, c.output().rank()).value() == axis; };
          return std::ranges::any_of(KnownInts(c, 1), is_reversed) ? std::nullopt : BroadcastAxes(c, axis);
        }))
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_RETURN_IF_ERROR(c.RequireRank(1, 1));
          if (c.value(1) && c.input(0).has_rank()) {
            HR_RETURN_IF_ERROR(CheckDistinctAxes(*c.value(1), c.input(0).rank()));
          }
          return c.input(0);
        })
        .With(RunsOnGpu)
        .Cpu([](PrepareContext& c) {
          Strided from = {Strides(c.input(0))};
          for (const int64_t axis : KnownInts(c, 1)) {
            int64_t& stride = from.strides[CheckAxis(axis, c.input(0).rank()).value()];
            from.offset += (c.input(0)[axis] - 1) * stride;
            stride = -stride;
          }
          return Copies(c).Gather(0, 0, c.output().sizes(), from).Finish();
        })
        .Gradient([](const GradContext& g) { return Grads{Build("ReverseV2", {g.dy(), g.input(1)})}; });

absl::StatusOr<Shape> ReverseSequenceShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape lengths, c.WithRank(1, 1));
  Shape shape = c.input(0);
  if (!shape.has_rank()) return shape;
  HR_ASSIGN_OR_RETURN(const int batch, CheckAxis(c.attr<int64_t>("batch_dim"), shape.rank()));
  HR_ASSIGN_OR_RETURN(const int time, CheckAxis(c.attr<int64_t>("seq_dim"), shape.rank()));
  HR_REQUIRE(batch != time, "'batch_dim' and 'seq_dim' are both ", batch);
  HR_REQUIRE(shape.dim(batch).CouldBe(lengths.dim(0)), "there are ", lengths.dim(0), " lengths for axis ", batch,
             " of shape ", shape);
  return shape.Set(batch, shape.dim(batch).Or(lengths.dim(0)));
}

absl::StatusOr<Kernel> PrepareReverseSequence(PrepareContext& c) {
  const auto around = [&](std::string_view attr) {
    return AroundAxis(c.output(), CheckAxis(c.attr<int64_t>(attr), c.output().rank()).value());
  };
  const AroundAxis batch = around("batch_dim"), time = around("seq_dim");
  const int64_t count = c.output().num_elements(), piece = std::min(batch.inner, time.inner);
  return Dispatch<IndexTypes>(c.input_type(1), [&]<class Index>() -> Kernel {
    return [=, dtype = c.output_type(), size = SizeOf(c.output_type())](RunContext& run) {
      for (int64_t at = 0; at < count; at += piece) {
        const int64_t length = run.input<Index>(1)[at / batch.inner % batch.length],
                      step = at / time.inner % time.length;
        HR_REQUIRE(length >= 0 && length <= time.length, "the length ", length, " is not in [0, ", time.length, "]");
        const int64_t from = step < length ? at + (length - 1 - 2 * step) * time.inner : at;
        CopyElements(dtype, run.input<char>(0) + from * size, run.output<char>() + at * size, piece);
      }
      return absl::OkStatus();
    };
  });
}

const RegisteredOp kReverseSequence =
    Op("ReverseSequence", "input: T, seq_lengths: Tlen -> output: T")
        .Type("Tlen", kIndexTypes, kInt64)
        .Required<int64_t>("seq_dim")
        .Optional("batch_dim", int64_t{0})
        .ShapeRule(ReverseSequenceShape)
        .Cpu(PrepareReverseSequence)
        .Gradient([](const GradContext& g) {
          return Grads{Build("ReverseSequence", {g.dy(), g.input(1)}, AttrsNamed(g.node(), {"seq_dim", "batch_dim"}))};
        });

absl::StatusOr<Shape> RollShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
  HR_ASSIGN_OR_RETURN(const Shape listed, CommonShape(c, 1, 3));
  HR_REQUIRE(listed.rank() <= 1, "'shift' and 'axis' must be scalars or vectors, but have shape ", listed);
  if (!c.input(0).has_rank()) return c.input(0);
  for (const int64_t axis : c.ints(2).value_or(Ints())) HR_RETURN_IF_ERROR(CheckAxis(axis, c.input(0).rank()).status());
  return c.input(0);
}

// Each axis that moves cuts every block in two, which trade places.
absl::StatusOr<Kernel> PrepareRoll(PrepareContext& c) {
  const Shape& shape = c.output();
  const Ints strides = Strides(shape), given = KnownInts(c, 1);
  Ints shifts(shape.rank(), 0);
  for (int i = 0; const int64_t item : KnownInts(c, 2)) {
    const int axis = CheckAxis(item, shape.rank()).value();
    shifts[axis] = (shifts[axis] + given[i++] % shape[axis] + shape[axis]) % shape[axis];
  }
  struct Block {
    Ints sizes;
    int64_t from = 0, to = 0;
  };
  std::vector<Block> blocks = {{shape.sizes()}};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    for (size_t i = 0, count = shifts[axis] != 0 ? blocks.size() : 0; i < count; ++i) {
      Block wrapped = blocks[i];
      wrapped.sizes[axis] = shifts[axis];
      blocks[i].sizes[axis] -= shifts[axis];
      wrapped.from += blocks[i].sizes[axis] * strides[axis];
      blocks[i].to += shifts[axis] * strides[axis];
      blocks.push_back(std::move(wrapped));
    }
  }
  Copies copies(c);
  for (const Block& block : blocks) copies.Add(0, 0, block.sizes, {strides, block.from}, {strides, block.to});
  return copies.Finish();
}

const RegisteredOp kRoll =
    Op("Roll", "input: T, shift: Tshift, axis: Taxis -> output: T")
        .Type("Tshift", kIndexTypes)
        .Type("Taxis", kIndexTypes)
        .DecidedBy({"shift", "axis"})
        .With(Rearranges)
        .ShapeRule(RollShape)
        .With(RunsOnGpu)
        .Cpu(PrepareRoll)
        .Gradient([](const GradContext& g) { return Grads{Build("Roll", {g.dy(), -g.input(1), g.input(2)})}; });

absl::StatusOr<Shape> BlockShape(ShapeContext& c, bool to_space) {
  HR_ASSIGN_OR_RETURN(Shape shape, c.WithRank(0, 4));
  const int64_t block = c.attr<int64_t>("block_size");
  HR_REQUIRE(block >= 2 && block < 1 << 30, "attr 'block_size' is ", block, ", but must be from 2 to 2^30");
  for (int axis = 1; axis < 4; ++axis) {
    const bool channels = axis == (HasChannelsFirst(c.node()) ? 1 : 3);
    const int64_t factor = channels ? block * block : block;
    const bool shrinks = channels == to_space;
    HR_REQUIRE(!shrinks || !shape.dim(axis).known() || shape[axis] % factor == 0, "axis ", axis, " of shape ",
               c.input(0), " is not divisible by ", factor);
    shape.Set(axis, shrinks ? shape.dim(axis) / factor : shape.dim(axis) * factor);
  }
  return shape;
}

Op Blocks(std::string_view name, bool to_space) {
  return Op(name, "input: T -> output: T")
      .Required<int64_t>("block_size")
      .Choice("data_format", {"NHWC", "NCHW"})
      .With(Rearranges)
      .With(TransposesChannelsFirst)
      .With(IndependentRows)
      .ShapeRule([to_space](ShapeContext& c) { return BlockShape(c, to_space); })
      .With(RunsOnGpu)
      .Cpu([to_space](PrepareContext& c) {
        const int64_t block = c.attr<int64_t>("block_size");
        const Shape& deep = to_space ? c.input(0) : c.output();
        const int64_t rows = deep[0] * deep[1], width = deep[2], run = deep[3] / block;
        return Permute(c, to_space ? Shape({rows, width, block, run}) : Shape({rows, block, width, run}), {0, 2, 1, 3});
      })
      .Gradient([to_space](const GradContext& g) {
        return Grads{Build(to_space ? "SpaceToDepth" : "DepthToSpace", {g.dy()},
                           AttrsNamed(g.node(), {"block_size", "data_format"}))};
      });
}

const RegisteredOp kDepthToSpace = Blocks("DepthToSpace", true);
const RegisteredOp kSpaceToDepth = Blocks("SpaceToDepth", false);

}  // namespace
}  // namespace hr::ops
