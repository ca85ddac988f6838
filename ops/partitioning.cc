// Dealing a tensor's slices out to several tensors, and putting them together again.
#include <algorithm>

#include "ops/common.h"
#include "ops/shape_math.h"

namespace hr::ops {
namespace {

// The shape of the slice that `data` has for each of `indices`.
absl::StatusOr<Shape> SliceShape(const Shape& data, const Shape& indices) {
  if (!data.has_rank() || !indices.has_rank()) return Shape::Unknown();
  HR_REQUIRE(data.rank() >= indices.rank() && data.Sub(0, indices.rank()).CouldBe(indices), "the shape of the data, ",
             data, ", does not start with that of its indices, ", indices);
  return data.Sub(indices.rank());
}

absl::Span<const int32_t> KnownIndices(const NodeContext& c, int input) {
  return c.value(input) != nullptr ? c.value(input)->values<int32_t>() : absl::Span<int32_t>();
}

absl::Status PartitionShapes(ShapeContext& c) {
  HR_REQUIRE(c.num_outputs() > 0, "attr 'num_partitions' must be at least 1");
  HR_ASSIGN_OR_RETURN(const Shape slice, SliceShape(c.input(0), c.input(1)));
  Ints counts(c.num_outputs(), c.value(1) != nullptr ? 0 : -1);
  for (const int32_t part : KnownIndices(c, 1)) {
    HR_REQUIRE(part >= 0 && part < c.num_outputs(), "partition ", part, " is not in [0, ", c.num_outputs(), ")");
    ++counts[part];
  }
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, Shape({counts[i]}).Append(slice));
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PreparePartition(PrepareContext& c) {
  return [dtype = c.output_type(), parts = c.num_outputs(), count = c.input(1).num_elements(),
          length = c.output().Sub(1).num_elements()](RunContext& run) {
    const int64_t bytes = length * SizeOf(dtype);
    Ints filled(parts, 0);
    for (int64_t i = 0; i < count; ++i) {
      const int32_t part = run.input<int32_t>(1)[i];
      CopyElements(dtype, run.input<char>(0) + i * bytes, run.output<char>(part) + filled[part]++ * bytes, length);
    }
    return absl::OkStatus();
  };
}

Grads PartitionGradient(const GradContext& g) {
  const Values places =
      BuildAll("DynamicPartition", {Places(ShapeOf(g.input(1))), g.input(1)}, AttrsNamed(g.node(), {"num_partitions"}));
  Values inputs = places;
  for (int i = 0; i < g.node().num_outputs(); ++i) inputs.push_back(g.dy(i));
  return {Reshape(Build("DynamicStitch", inputs), ShapeOf(g.input(0)))};
}

const RegisteredOp kDynamicPartition =
    Op("DynamicPartition", "data: T, partitions: int32 -> outputs: num_partitions * T")
        .DecidedBy({"partitions"})
        .ShapesRule(PartitionShapes)
        .Cpu(PreparePartition)
        .Gradient(PartitionGradient);

absl::StatusOr<Shape> StitchShape(ShapeContext& c) {
  const int parts = c.num_inputs() / 2;
  Shape slice = Shape::Unknown();
  int64_t rows = 0;
  bool known = true;
  for (int i = 0; i < parts; ++i) {
    HR_ASSIGN_OR_RETURN(const Shape own, SliceShape(c.input(parts + i), c.input(i)));
    const std::optional<Shape> merged = Merge(slice, own);
    HR_REQUIRE(merged, "the slices must have one shape, but have ", slice, " and ", own);
    slice = *merged;
    known &= c.value(i) != nullptr;
    for (const int64_t index : KnownIndices(c, i)) {
      HR_REQUIRE(index >= 0, "the index ", index, " is negative");
      rows = std::max(rows, index + 1);
    }
  }
  return Shape({known ? rows : -1}).Append(slice);
}

// Of several slices with one index the last stays, and a row that gets none is zero.
absl::StatusOr<Kernel> PrepareStitch(PrepareContext& c) {
  Ints counts(c.num_inputs() / 2);
  for (int i = 0; i < counts.size(); ++i) counts[i] = c.input(i).num_elements();
  return [counts, dtype = c.output_type(), rows = c.output()[0],
          length = c.output().Sub(1).num_elements()](RunContext& run) {
    const int64_t bytes = length * SizeOf(dtype);
    FillElements(dtype, nullptr, run.output(), rows * length);
    for (int part = 0, parts = static_cast<int>(counts.size()); part < parts; ++part) {
      for (int64_t i = 0; i < counts[part]; ++i)
        CopyElements(dtype, run.input<char>(parts + part) + i * bytes,
                     run.output<char>() + run.input<int32_t>(part)[i] * bytes, length);
    }
    return absl::OkStatus();
  };
}

// A slice that was overwritten gets no gradient. Stitching the slices' numbers shows which those are.
Grads StitchGradient(const GradContext& g) {
  const int parts = g.num_inputs() / 2;
  Values numbered = g.node().inputs();
  Operand count = 0;
  for (int i = 0; i < parts; ++i) {
    numbered[parts + i] = Places(ShapeOf(g.input(i))) + count;
    count = count + Product(ShapeOf(g.input(i)));
  }
  const Value survivors = Build("DynamicStitch", numbered);
  const Value ones = Build("Fill", {Stack({RankOf(g.output()) - 1}), 1});
  Grads grads(g.num_inputs());
  for (int i = 0; i < parts; ++i) {
    const Value stayed = Equal(Gather(survivors, g.input(i)), numbered[parts + i]);
    grads[parts + i] = Select(Reshape(stayed, Concat({ShapeOf(g.input(i)), ones}, 0)), Gather(g.dy(), g.input(i)), 0);
  }
  return grads;
}

Op Stitch(std::string_view name) {
  return Op(name, "indices: N * int32, data: N * T -> merged: T")
      .DecidedBy({"indices"})
      .ShapeRule(StitchShape)
      .Cpu(PrepareStitch)
      .Gradient(StitchGradient);
}

const RegisteredOp kDynamicStitch = Stitch("DynamicStitch");
const RegisteredOp kParallelDynamicStitch = Stitch("ParallelDynamicStitch");

}  // namespace
}  // namespace hr::ops
