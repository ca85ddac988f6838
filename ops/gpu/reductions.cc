#include <algorithm>

#include "ops/gpu/primitives.h"

namespace hr::gpu {
namespace {

// A team reads a contiguous chunk together. Otherwise each thread walks down a column, which must be short unless there
// are enough columns to keep the GPU busy.
int64_t ChunkOf(const Reduce& reduce) {
  constexpr int64_t kAlongRows = 1024, kDownFewColumns = 64, kDownManyColumns = 512, kMany = 1 << 16;
  const int64_t longest = reduce.inner == 1                     ? kAlongRows
                          : reduce.outer * reduce.inner < kMany ? kDownFewColumns
                                                                : kDownManyColumns;
  return std::clamp<int64_t>(reduce.width, 1, longest);
}

}  // namespace

Combine CombineOf(cpu::Reduction reduction) {
  if (reduction == cpu::Reduction::kSum) return Combine::kSum;
  if (reduction == cpu::Reduction::kProduct) return Combine::kProduct;
  return reduction == cpu::Reduction::kMin ? Combine::kMin : Combine::kMax;
}

// Each stretch of neighbouring reduced axes is reduced in turn, chunk by chunk until one chunk is left.
absl::StatusOr<Kernel> PrepareReduction(PrepareContext& c, cpu::Reduction reduction, const std::vector<bool>& reduced,
                                        bool mean) {
  const Shape& shape = c.input(0);
  const bool is_bool = c.output_type() == kBool;
  const DType dtype = is_bool ? kUint8 : c.output_type();
  const Combine combine = is_bool && reduction == cpu::Reduction::kMin ? Combine::kProduct : CombineOf(reduction);

  std::vector<Reduce> passes;
  int64_t inner = 1;
  for (int end = shape.rank(), begin = end; end > 0; end = begin) {
    while (begin > 0 && reduced[begin - 1] == reduced[end - 1]) --begin;
    int64_t width = shape.Sub(begin, end).num_elements();
    if (!reduced[begin]) inner *= width;
    for (; reduced[begin] && width != 1; width = passes.back().chunks()) {
      passes.push_back({dtype, {combine}, shape.Sub(0, begin).num_elements(), width, inner, 0, 1});
      passes.back().chunk = ChunkOf(passes.back());
    }
  }
  if (passes.empty()) {
    c.View(0, 0);
    return Kernel();
  }
  if (mean) passes.back().divisor = shape.num_elements() / c.output().num_elements();
  Launches launches(c);
  for (Arg source = In(0); const Reduce& pass : passes) {
    const Arg target = &pass == &passes.back() ? Out() : launches.Scratch(pass.count(), dtype);
    launches.Add(pass, {std::exchange(source, target), target});
  }
  return launches.Finish();
}

}  // namespace hr::gpu
