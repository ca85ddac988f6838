#include <algorithm>
#include <bit>

#include "ops/gpu/primitives.h"

namespace hr::gpu {
namespace {

Picks PicksOf(const Launches& launches, int input, const Shape& limits, FaultKind kind) {
  Picks picks = {launches.Site(kind), SizeOf(launches.context().input_type(input)), limits.rank()};
  std::ranges::copy(limits.sizes(), picks.limits);
  return picks;
}

// The widest word that divides a count of bytes.
int64_t WordBytes(int64_t bytes) { return int64_t{1} << std::countr_zero<uint64_t>(bytes | kDeviceAlignment); }

}  // namespace

void AddCopy(Launches& launches, DType dtype, const Ints& sizes, Arg source, const cpu::Strided& from, Arg target,
             const cpu::Strided& to) {
  cpu::Axes<2> axes;
  for (size_t axis = 0; axis < sizes.size(); ++axis) axes.Add(sizes[axis], {from.strides[axis], to.strides[axis]});
  if (axes.count() == 0) return;

  // Rows that are contiguous on both sides are moved in wider words, if they all start at one.
  const int64_t size = SizeOf(dtype);
  int64_t per_word = 1;
  if (const cpu::Axis<2>& row = axes.inner();
      row.strides[1] == 1 && (row.strides[0] == 1 || source.kind == Arg::kNull)) {
    int64_t all = row.size | from.offset | to.offset;
    for (int axis = 0; axis + 1 < axes.rank(); ++axis) all |= axes[axis].strides[0] | axes[axis].strides[1];
    per_word = WordBytes(all * size) / size;
  }

  Copy copy = {.dtype = WordOf(size * per_word), .words = 1};
  for (; copy.rank == 0 || (copy.rank < kMostAxes && axes.count() > 1); ++copy.rank) {
    const cpu::Axis<2> axis = axes.TakeInner();
    const bool is_row = copy.rank == 0;
    copy.words *= copy.sizes[copy.rank] = axis.size / (is_row ? per_word : 1);
    copy.from_strides[copy.rank] = axis.strides[0] / (is_row ? 1 : per_word);
    copy.to_strides[copy.rank] = axis.strides[1] / (is_row ? 1 : per_word);
  }
  cpu::Odometer<2> outer(axes, 0);
  for (int64_t i = 0; i < axes.count(); ++i, outer.Next()) {
    copy.from_offset = (from.offset + outer.offset(0)) / per_word;
    copy.to_offset = (to.offset + outer.offset(1)) / per_word;
    launches.Add(copy, {source, target});
  }
}

absl::StatusOr<LaunchList> PrepareGather(PrepareContext& c, Arg params, const Gathering& gathering) {
  const auto& [limits, width, outer, per_batch] = gathering;
  const int64_t bytes = width * SizeOf(c.output_type()), word = WordBytes(bytes);
  Launches launches(c);
  const Picks picks = PicksOf(launches, 1, limits, FaultKind::kIndex);
  if (width == 0) {  // nothing is copied, but the indices are still checked
    AddSortedRows(launches, 1, c.input(1).num_elements(), limits, FaultKind::kIndex);
    return launches.Build();
  }
  const int64_t picked = c.output().num_elements() / outer / width;
  const Gather gather = {WordOf(word), picks, outer, per_batch, limits.num_elements(), picked, bytes / word};
  return launches.Add(gather, {params, In(1), Out(), kFault}).Build();
}

SortedRows AddSortedRows(Launches& launches, int input, int64_t count, const Shape& limits, FaultKind kind) {
  const auto list = [&] { return launches.Scratch(count, kInt64); };
  const SortedRows given = {list(), list()}, sorted = {list(), list()};
  const int64_t rows = limits.num_elements();
  launches.Add(RowKeys{.picks = PicksOf(launches, input, limits, kind), .indices = count, .rows = rows},
               {In(input), given.keys, given.positions, kFault});
  launches.Add(Sort{1, count, static_cast<int>(std::bit_width<uint64_t>(rows | 1))},
               {given.keys, given.positions, sorted.keys, sorted.positions});
  return sorted;
}

absl::StatusOr<Kernel> PrepareScatter(PrepareContext& c, const Scattering& scattering) {
  const Shape limits = c.output().Sub(0, scattering.depth);
  const int64_t width = c.output().Sub(scattering.depth).num_elements();
  const int64_t count = c.input(scattering.updates).num_elements() / width;
  Launches launches(c);
  const SortedRows rows = AddSortedRows(launches, scattering.indices, count, limits, scattering.fault);
  const Scatter scatter = {c.output_type(), {scattering.combine}, limits.num_elements(), width, count};
  return launches.Add(scatter, {scattering.base, In(scattering.updates), rows.keys, rows.positions, Out()}).Finish();
}

absl::StatusOr<Kernel> PrepareTopK(PrepareContext& c) {
  const DType dtype = c.input_type(0);
  const int64_t count = c.input(0).num_elements(), width = c.input(0)[-1], rows = count / width;
  Launches launches(c);
  const auto list = [&] { return launches.Scratch(count, kInt64); };
  const SortedRows given = {list(), list()}, sorted = {list(), list()};
  return launches.Add(RankKeys{dtype, rows, width}, {In(0), given.keys, given.positions})
      .Add(Sort{rows, width, 8 * SizeOf(dtype)}, {given.keys, given.positions, sorted.keys, sorted.positions})
      .Add(TakeFirst{WordOf(SizeOf(dtype)), SizeOf(c.output_type(1)), rows, width, c.output()[-1]},
           {In(0), sorted.positions, Out(0), Out(1)})
      .Finish();
}

}  // namespace hr::gpu
