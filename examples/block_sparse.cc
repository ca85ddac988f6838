// y = x W, where W is a `grid` of blocks. All are zero but each blocks[i], whose row and column are places[i].
#include "headrace.h"

static absl::StatusOr<hr::Shape> Rule(hr::ShapeContext& c) {
  const hr::Shape &x = c.input(0), &w = c.input(1), &at = c.input(2), &grid = c.attr<hr::Shape>("grid");
  HR_REQUIRE(grid.known() && grid.rank() == 2 && w.CouldBe({-1, -1, -1}), "no matrix is a ", grid, " grid of ", w);
  HR_REQUIRE(x.CouldBe({-1, grid[0] * w.dim(1)}) && at.CouldBe({w.dim(0), 2}), x, " and ", at, " do not fit ", w);
  return hr::Shape({x.dim(0), grid[1] * w.dim(2)});
}

static absl::StatusOr<hr::Kernel> Prepare(hr::PrepareContext& c) {
  return [grid = c.attr<hr::Shape>("grid"), w = c.input(1), rows = c.output()[0]](hr::RunContext& run) {
    const int32_t* at = run.input<int32_t>(2);
    for (int64_t i = 0; i < 2 * w[0]; ++i) HR_REQUIRE(at[i] >= 0 && at[i] < grid[i % 2], at[i], " is off the grid");
    run.ParallelFor(rows, /*cost=*/w.num_elements(), [&, p = w[1], q = w[2]](int64_t begin, int64_t end, int) {
      std::fill_n(run.output<float>() + begin * grid[1] * q, (end - begin) * grid[1] * q, 0);
      for (int64_t row = begin; row < end; ++row)
        for (int64_t i = 0; i < w[0] * p; ++i) {  // over the rows of all the blocks
          const float x = run.input<float>(0)[(row * grid[0] + at[i / p * 2]) * p + i % p];
          float* y = run.output<float>() + (row * grid[1] + at[i / p * 2 + 1]) * q;
          for (int64_t j = 0; j < q; ++j) y[j] += x * run.input<float>(1)[i * q + j];
        }
    });
    return absl::OkStatus();
  };
}

static hr::Grads Backward(const hr::GradContext& g) {
  const auto [w, at, grid] = std::tuple(g.input(1), g.input(2), g.attr<hr::Shape>("grid"));
  const auto cut = [&](hr::Value v, int i) { return Reshape(v, hr::Stack({-1, grid[i], At(ShapeOf(w), i + 1)})); };
  const auto met = [&](hr::Value v, int i) { return Gather(Transpose(cut(v, i), {1, 0, 2}), Gather(at, i, 1)); };
  const hr::Operands back = {g.dy(), Transpose(w, {0, 2, 1}), Gather(at, {1, 0}, 1)};
  const hr::Value dx = Build("BlockSparseMatMul", back, {{"grid", hr::Shape({grid[1], grid[0]})}});
  return {dx, MatMul(met(g.input(0), 0), met(g.dy(), 1), /*transpose_a=*/true)};
}

HR_PLUGIN();
static hr::Op op("BlockSparseMatMul", "x: float32, blocks: float32, places: int32 -> y: float32");
const hr::RegisteredOp kOp = op.Required<hr::Shape>("grid").ShapeRule(Rule).Cpu(Prepare).Gradient(Backward);
