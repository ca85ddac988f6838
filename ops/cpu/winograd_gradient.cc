// The gradient of a filter by Winograd's algorithm. At each point it is the product of the images' values and those of
// the output's gradient, summed over the tiles.
#include <atomic>

#include "ops/cpu/winograd.h"
#include "ops/cpu/winograd_grid.h"

namespace hr::cpu {
namespace {

constexpr int64_t kRoundTiles = 96;

class WinogradGradient {
 public:
  WinogradGradient(PrepareContext& c, const Sliding& sliding, int64_t filters)
      : grid_(sliding, filters),
        channels_(sliding.channels),
        filters_(filters),
        panels_pitch_(Pitch(RoundUp(filters, kernels_.panel_width) * kRoundTiles)),
        sums_pitch_(Pitch(channels_ * filters)),
        inputs_(c.Reserve(kRoundTiles * kPoints * Pitch(channels_) * sizeof(float))),
        panels_(c.Reserve(kPoints * panels_pitch_ * sizeof(float))),
        sums_(c.Reserve(kPoints * sums_pitch_ * sizeof(float))) {}

  bool operator()(RunContext& run, const void* images) const {
    const int64_t tiles = CountTiles(grid_.sliding());
    for (int64_t first = 0; first < tiles && !run.Stopped(); first += kRoundTiles) {
      const int64_t count = std::min(kRoundTiles, tiles - first);
      run.ParallelFor(count, (channels_ + filters_) * kInputCycles, [&](int64_t begin, int64_t end, int) {
        for (int64_t i = begin; i < end; ++i) Transform(run, static_cast<const float*>(images), first + i, i);
      });
      run.ParallelFor(kPoints, count * channels_ * filters_ / 16, [&](int64_t begin, int64_t end, int) {
        for (int64_t point = begin; point < end; ++point) Multiply(run, point, count, /*accumulate=*/first > 0);
      });
    }
    std::atomic<bool> finite = true;
    run.ParallelFor(channels_, filters_ * kOutputCycles, [&](int64_t begin, int64_t end, int) {
      if (!transforms_.of_filter(run.scratch<float>(sums_) + begin * filters_, sums_pitch_, (end - begin) * filters_,
                                 run.output<float>() + begin * filters_, channels_ * filters_)) {
        finite = false;
      }
    });
    return finite;
  }

 private:
  void Transform(const RunContext& run, const float* images, int64_t tile, int64_t place) const {
    const int64_t pitch = Pitch(channels_), width = kernels_.panel_width;
    transforms_.input(grid_.Inputs(images, tile).data(), channels_,
                      run.scratch<float>(inputs_) + place * kPoints * pitch, pitch);
    auto pixels = grid_.Outputs(run.input<float>(2), tile);
    for (int64_t column = 0; column < filters_; column += width) {
      transforms_.of_output(pixels.data(), std::min(width, filters_ - column),
                            run.scratch<float>(panels_) + column * kRoundTiles + place * width, panels_pitch_);
      for (const float*& pixel : pixels) pixel += std::min(width, filters_ - column);
    }
  }

  void Multiply(const RunContext& run, int64_t point, int64_t count, bool accumulate) const {
    const float* inputs = run.scratch<float>(inputs_) + point * Pitch(channels_);
    const Segment tiles = {0, count};
    FilterTile tile = {
        .segments = {&tiles, 1},
        .step = kPoints * Pitch(channels_),
        .to = {
            .output = run.scratch<float>(sums_) + point * sums_pitch_, .stride = filters_, .accumulate = accumulate}};
    for (int64_t column = 0; column < filters_; column += kernels_.panel_width) {
      tile.panel = run.scratch<float>(panels_) + point * panels_pitch_ + column * kRoundTiles;
      tile.columns = std::min<int64_t>(kernels_.panel_width, filters_ - column);
      for (int64_t row = 0; row < channels_; row += kGemmRows) {
        for (int r = 0; r < kGemmRows; ++r) tile.rows[r] = inputs + std::min(row + r, channels_ - 1);
        tile.num_rows = static_cast<int>(std::min<int64_t>(kGemmRows, channels_ - row));
        tile.to.index = row * filters_ + column;
        kernels_.filter(tile);
      }
    }
  }

  TileKernels kernels_ = FindTileKernels(kFloat);
  WinogradKernels transforms_ = FindWinogradKernels();
  WinogradGrid grid_;
  int64_t channels_;
  int64_t filters_;
  int64_t panels_pitch_;
  int64_t sums_pitch_;
  // In scratch memory.
  int64_t inputs_;  // [tile][point][channel]
  int64_t panels_;  // [point][panel][tile][column]
  int64_t sums_;    // [point][channel][filter]
};

}  // namespace

WinogradKernel PrepareWinogradGradient(PrepareContext& c, const Sliding& sliding, int64_t filters) {
  if (filters % kFewestWinogradChannels != 0 || !SuitsWinograd(c, sliding, filters)) return nullptr;
  return WinogradGradient(c, sliding, filters);
}

}  // namespace hr::cpu
