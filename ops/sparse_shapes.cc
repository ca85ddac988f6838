// Ops that move the entries of sparse tensors about.
#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "ops/shape_math.h"
#include "ops/sparse.h"

namespace hr::ops {
namespace {

// For an op whose input 1 and output 1 are the values.
Grads MovedGradient(const GradContext& g) {
  return {{}, BackToRows(g.dy(1), Traced(g, 1, RowNumbers(g.input(1)))[1], g.input(1))};
}

absl::StatusOr<Kernel> PrepareReorder(PrepareContext& c) {
  return [x = Sparse(c)](RunContext& run) {
    Entries entries(x.dtype(), x.rank());
    for (const int64_t i : SortedRows(run.input<int64_t>(0), x.count(), x.rank())) {
      entries.Add(x.index(run, i), x.value(run, i));
    }
    return entries.Write(run, 0, 1, /*open=*/false);
  };
}

const RegisteredOp kSparseReorder =
    Op("SparseReorder",
       "input_indices: int64, input_values: T, input_shape: int64 -> output_indices: int64, output_values: T")
        .ShapesRule([](ShapeContext& c) -> absl::Status {
          HR_ASSIGN_OR_RETURN(const SparseSizes sizes, CheckSparse(c));
          SetSparse(c, sizes);
          return absl::OkStatus();
        })
        .Cpu(PrepareReorder)
        .Gradient(MovedGradient);

// Fills in the one size that may be -1.
absl::Status ResolveShape(Index from, absl::Span<int64_t> to) {
  const auto refuse = [&] {
    return Invalid("cannot reshape [", absl::StrJoin(from, ", "), "] to [", absl::StrJoin(to, ", "), "]");
  };
  int64_t total = 1, known = 1;
  int64_t* open = nullptr;
  for (const int64_t size : from) {
    if (size < 0 || __builtin_mul_overflow(total, size, &total)) return refuse();
  }
  for (int64_t& size : to) {
    if (size == -1 && open == nullptr) {
      open = &size;
    } else if (size < 0 || __builtin_mul_overflow(known, size, &known)) {
      return refuse();
    }
  }
  if (open == nullptr ? known != total : known == 0 || total % known != 0) return refuse();
  if (open != nullptr) *open = total / known;
  return absl::OkStatus();
}

// An index that is out of range is passed on, for the op that reads the entries to judge.
absl::StatusOr<Kernel> PrepareReshape(PrepareContext& c) {
  return [x = Sparse(c, {0, -1, 1}), rank = c.output(1)[0]](RunContext& run) {
    const Index from = x.shape(run);
    const absl::Span<int64_t> to(run.output<int64_t>(1), rank);
    std::copy_n(run.input<int64_t>(2), rank, to.begin());
    HR_RETURN_IF_ERROR(ResolveShape(from, to));
    if (from == to) {
      std::copy_n(run.input<int64_t>(0), x.count() * rank, run.output<int64_t>(0));
      return absl::OkStatus();
    }
    HR_REQUIRE(x.count() == 0 || std::ranges::count(to, 0) == 0, "an empty tensor has ", x.count(), " entries");
    for (int64_t i = 0; i < x.count() && rank > 0; ++i) {
      uint64_t number = 0;
      for (int64_t axis = 0; axis < x.rank(); ++axis) number = number * from[axis] + x.index(run, i)[axis];
      int64_t* index = run.output<int64_t>(0) + i * rank;
      index[0] = static_cast<int64_t>(number);
      for (int64_t axis = rank - 1; axis > 0; --axis) {
        index[axis] = index[0] % to[axis];
        index[0] /= to[axis];
      }
    }
    return absl::OkStatus();
  };
}

const RegisteredOp kSparseReshape =
    Op("SparseReshape",
       "input_indices: int64, input_shape: int64, new_shape: int64 -> output_indices: int64, output_shape: int64")
        .ShapesRule([](ShapeContext& c) -> absl::Status {
          HR_ASSIGN_OR_RETURN(const SparseSizes sizes, CheckSparse(c, {0, -1, 1}));
          HR_ASSIGN_OR_RETURN(const Shape shape, c.WithRank(2, 1));
          c.set_output(0, {sizes.count, shape.dim(0)});
          c.set_output(1, shape);
          return absl::OkStatus();
        })
        .Cpu(PrepareReshape);

absl::StatusOr<Kernel> PrepareSlice(PrepareContext& c) {
  return [x = Sparse(c)](RunContext& run) {
    HR_RETURN_IF_ERROR(x.CheckShape(run));
    const int64_t *start = run.input<int64_t>(3), *size = run.input<int64_t>(4);
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      HR_REQUIRE(start[axis] >= 0 && size[axis] >= 0, "'start' and 'size' must not be negative, but are ", start[axis],
                 " and ", size[axis], " along axis ", axis);
      run.output<int64_t>(2)[axis] = std::clamp<int64_t>(x.shape(run)[axis] - start[axis], 0, size[axis]);
    }
    Entries entries(x.dtype(), x.rank());
    for (int64_t i = 0; i < x.count(); ++i) {
      const Index index = x.index(run, i);
      int64_t axis = 0;
      while (axis < x.rank() && index[axis] >= start[axis] && index[axis] - start[axis] < size[axis]) ++axis;
      if (axis < x.rank()) continue;
      const absl::Span<int64_t> moved = entries.Add(index, x.value(run, i));
      std::transform(moved.begin(), moved.end(), start, moved.begin(), std::minus<>());
    }
    return entries.Write(run, 0, 1);
  };
}

const RegisteredOp kSparseSlice = Op("SparseSlice",
                                     "indices: int64, values: T, shape: int64, start: int64, size: int64 -> "
                                     "output_indices: int64, output_values: T, output_shape: int64")
                                      .ShapesRule([](ShapeContext& c) -> absl::Status {
                                        HR_ASSIGN_OR_RETURN(const SparseSizes sizes, CheckSparse(c));
                                        for (const int vector : {3, 4})
                                          HR_RETURN_IF_ERROR(CheckSparse(c, {0, -1, vector}).status());
                                        SetSparse(c, {Dim(), sizes.rank});
                                        return absl::OkStatus();
                                      })
                                      .Cpu(PrepareSlice)
                                      .Gradient(MovedGradient);

// The first parts are longer by one, if the size does not divide.
absl::StatusOr<Kernel> PrepareSplit(PrepareContext& c) {
  return [x = Sparse(c, {1, 2, 3}), count = c.num_outputs() / 3](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const int axis, CheckAxis(*run.input<int64_t>(0), static_cast<int>(x.rank())));
    HR_RETURN_IF_ERROR(x.CheckBounds(run));
    const int64_t size = x.shape(run)[axis], length = size / count, longer = size % count;
    HR_REQUIRE(length > 0, "cannot split an axis of size ", size, " into ", count, " parts");
    std::vector<Entries> parts(count, Entries(x.dtype(), x.rank()));
    for (int64_t i = 0; i < x.count(); ++i) {
      const int64_t at = x.index(run, i)[axis];
      const int64_t part = at < longer * length + longer ? at / (length + 1) : (at - longer) / length;
      parts[part].Add(x.index(run, i), x.value(run, i))[axis] -= part * length + std::min(part, longer);
    }
    for (int part = 0; part < count; ++part) {
      HR_RETURN_IF_ERROR(parts[part].Write(run, part, count + part));
      int64_t* shape = run.output<int64_t>(2 * count + part);
      std::ranges::copy(x.shape(run), shape);
      shape[axis] = length + (part < longer ? 1 : 0);
    }
    return absl::OkStatus();
  };
}

Grads SplitGradient(const GradContext& g) {
  const int count = g.node().num_outputs() / 3;
  const Values traced = Traced(g, 2, RowNumbers(g.input(2)));
  if (std::ssize(traced) < 3 * count) return {};
  Values dys, sources;
  for (int i = count; i < 2 * count; ++i) {
    dys.push_back(g.dy(i));
    sources.push_back(traced[i]);
  }
  const auto joined = [](const Values& parts) { return parts.size() > 1 ? Concat(parts, 0) : parts[0]; };
  return {{}, {}, BackToRows(joined(dys), joined(sources), g.input(2))};
}

const RegisteredOp kSparseSplit =
    Op("SparseSplit",
       "split_dim: int64, indices: int64, values: T, shape: int64 -> "
       "output_indices: num_split * int64, output_values: num_split * T, output_shape: num_split * int64")
        .ShapesRule([](ShapeContext& c) -> absl::Status {
          const int count = c.num_outputs() / 3;
          HR_REQUIRE(count > 0, "attr 'num_split' must be positive");
          HR_RETURN_IF_ERROR(c.RequireRank(0, 0));
          HR_ASSIGN_OR_RETURN(const SparseSizes sizes, CheckSparse(c, {1, 2, 3}));
          for (int part = 0; part < count; ++part) {
            c.set_output(part, {Dim(), sizes.rank});
            c.set_output(count + part, {Dim()});
            c.set_output(2 * count + part, {sizes.rank});
          }
          return absl::OkStatus();
        })
        .Cpu(PrepareSplit)
        .Gradient(SplitGradient);

SparseInput Part(int part, int count) { return {part, count + part, 2 * count + part}; }

absl::Status ConcatShapes(ShapeContext& c) {
  const int count = c.num_inputs() / 3;
  SparseSizes total = {0, Dim()};
  for (int part = 0; part < count; ++part) {
    HR_ASSIGN_OR_RETURN(const SparseSizes sizes, CheckSparse(c, Part(part, count)));
    HR_REQUIRE(total.rank.CouldBe(sizes.rank), "its inputs have the ranks ", total.rank, " and ", sizes.rank);
    total = {total.count + sizes.count, total.rank.Or(sizes.rank)};
  }
  if (total.rank.known()) {
    HR_RETURN_IF_ERROR(CheckAxis(c.attr<int64_t>("concat_dim"), static_cast<int>(total.rank.size())).status());
  }
  SetSparse(c, total);
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareConcat(PrepareContext& c) {
  const int count = c.num_inputs() / 3;
  std::vector<Sparse> parts;
  parts.reserve(count);
  for (int part = 0; part < count; ++part) parts.emplace_back(c, Part(part, count));
  HR_ASSIGN_OR_RETURN(const int axis, CheckAxis(c.attr<int64_t>("concat_dim"), static_cast<int>(parts[0].rank())));
  return [parts = std::move(parts), axis](RunContext& run) {
    Entries entries(parts[0].dtype(), parts[0].rank());
    const absl::Span<int64_t> shape(run.output<int64_t>(2), parts[0].rank());
    std::ranges::copy(parts[0].shape(run), shape.begin());
    int64_t offset = 0;
    for (const Sparse& x : parts) {
      HR_RETURN_IF_ERROR(x.CheckShape(run));
      shape[axis] = x.shape(run)[axis];
      HR_REQUIRE(shape == x.shape(run), "the shapes [", absl::StrJoin(parts[0].shape(run), ", "), "] and [",
                 absl::StrJoin(x.shape(run), ", "), "] may differ only along axis ", axis);
      for (int64_t i = 0; i < x.count(); ++i) entries.Add(x.index(run, i), x.value(run, i))[axis] += offset;
      HR_REQUIRE(!__builtin_add_overflow(offset, shape[axis], &offset), "the joined size does not fit in an int64");
    }
    shape[axis] = offset;
    entries.Sort();
    return entries.Write(run, 0, 1, /*open=*/false);
  };
}

Grads ConcatGradient(const GradContext& g) {
  const int count = g.num_inputs() / 3;
  Values inputs = g.node().inputs(), starts = {Constant(Tensor::Scalar<int64_t>(0))};
  for (int i = count; i < 2 * count; ++i) {
    inputs[i] = RowNumbers(g.input(i), starts.back());
    starts.push_back(starts.back() + CountOf(g.input(i)));
  }
  const Value sources = BuildAll("SparseConcat", inputs, AttrsNamed(g.node(), {"concat_dim"}))[1];
  const Value all = BackToRows(g.dy(1), sources, g.output(1));
  Grads grads(count);
  for (int i = count; i < 2 * count; ++i) grads.emplace_back(Gather(all, inputs[i]));
  return grads;
}

const RegisteredOp kSparseConcat = Op("SparseConcat",
                                      "indices: N * int64, values: N * T, shapes: N * int64 -> "
                                      "output_indices: int64, output_values: T, output_shape: int64")
                                       .Required<int64_t>("concat_dim")
                                       .ShapesRule(ConcatShapes)
                                       .Cpu(PrepareConcat)
                                       .Gradient(ConcatGradient);

}  // namespace
}  // namespace hr::ops
