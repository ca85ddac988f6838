#include "ops/cpu/reduce.h"

#include <array>

#include "core/memory.h"

namespace hr::cpu {
namespace {

constexpr int64_t kRowChunk = 4096;    // contiguous elements
constexpr int64_t kColumnChunk = 64;   // rows
constexpr int64_t kColumnWidth = 512;  // elements

// From [outer, length, inner] to [outer, chunks, inner].
struct Pass {
  int64_t outer, length, inner, chunks;
  int64_t divisor = 1;
  int64_t scratch = -1;  // where the result goes, if not to the output
};

std::vector<Pass> PlanPasses(const Shape& shape, const std::vector<bool>& reduced, int64_t outputs) {
  if (shape.num_elements() == 0) return {{outputs, 0, 1, 1}};
  std::vector<Pass> passes;
  int64_t outer = shape.num_elements(), inner = 1;
  for (int axis = shape.rank() - 1; axis >= 0;) {
    int64_t length = 1;
    for (; axis >= 0 && !reduced[axis]; --axis) {
      inner *= shape[axis];
      outer /= shape[axis];
    }
    for (; axis >= 0 && (reduced[axis] || shape[axis] == 1); --axis) length *= shape[axis];
    outer /= length;
    for (; length > 1; length = passes.back().chunks) {
      passes.push_back({outer, length, inner, CeilDiv(length, inner == 1 ? kRowChunk : kColumnChunk)});
    }
  }
  return passes;
}

void RunPass(RunContext& run, const Pass& pass, RowKernels kernels, int size, const char* from, char* to) {
  if (pass.inner == 1 && pass.chunks == 1) {
    return run.ParallelFor(pass.outer, 10 + pass.length * size / 16, [&](int64_t begin, int64_t end, int) {
      kernels.reduce(from + begin * pass.length * size, end - begin, pass.length, to + begin * size, pass.divisor);
    });
  }
  const int64_t chunk = pass.inner == 1 ? kRowChunk : kColumnChunk;
  const int64_t strips = CeilDiv(pass.inner, kColumnWidth);
  const int64_t cost = 40 + std::min(chunk, pass.length) * (std::min(pass.inner, kColumnWidth) * size + 8) / 16;
  run.ParallelFor(pass.outer * pass.chunks * strips, cost, [&](int64_t begin, int64_t end, int) {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t result = item / strips, column = item % strips * kColumnWidth;
      const int64_t first = result % pass.chunks * chunk, count = std::min(chunk, pass.length - first);
      const char* source = from + ((result / pass.chunks * pass.length + first) * pass.inner + column) * size;
      char* out = to + (result * pass.inner + column) * size;
      if (pass.inner == 1) {
        kernels.reduce(source, 1, count, out, pass.divisor);
        continue;
      }
      std::array<const void*, kColumnChunk> rows;
      for (int64_t row = 0; row < count; ++row) rows[row] = source + row * pass.inner * size;
      kernels.combine(rows.data(), count, out, std::min(kColumnWidth, pass.inner - column), pass.divisor);
    }
  });
}

}  // namespace

absl::StatusOr<Kernel> PrepareReduction(PrepareContext& c, Reduction reduction, const std::vector<bool>& reduced,
                                        bool mean) {
  const int size = SizeOf(c.output_type());
  std::vector<Pass> passes = PlanPasses(c.input(0), reduced, c.output().num_elements());
  if (passes.empty()) {
    c.View(0, 0);
    return Kernel();
  }
  for (Pass& pass : absl::MakeSpan(passes).first(passes.size() - 1)) {
    pass.scratch = c.Reserve(pass.outer * pass.chunks * pass.inner * size);
  }
  if (mean) passes.back().divisor = c.input(0).num_elements() / c.output().num_elements();
  return [passes = std::move(passes), kernels = FindRowKernels(reduction, c.output_type()), size](RunContext& run) {
    const char* from = run.input<char>(0);
    for (const Pass& pass : passes) {
      char* to = pass.scratch < 0 ? run.output<char>() : run.scratch<char>(pass.scratch);
      RunPass(run, pass, kernels, size, from, to);
      from = to;
    }
    return absl::OkStatus();
  };
}

}  // namespace hr::cpu
