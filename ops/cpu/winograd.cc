#include "ops/cpu/winograd.h"

#include <atomic>

#include "core/memory.h"
#include "ops/cpu/copy.h"
#include "ops/cpu/epilogue.h"
#include "ops/cpu/gemm_blocks.h"
#include "ops/cpu/kept_layout.h"
#include "ops/cpu/winograd_grid.h"

namespace hr::cpu {
namespace {

constexpr int kTaps = 9;

// The tiles go in rounds, each of which is transformed, multiplied and transformed back while it is in the cache.
class Winograd {
 public:
  Winograd(const Sliding& sliding, int64_t filters, bool flipped)
      : grid_(sliding, filters),
        channels_(sliding.channels),
        filters_(filters),
        flipped_(flipped),
        tiles_(CountTiles(sliding)) {}

  absl::Status Prepare(PrepareContext& c) {
    panels_ = CeilDiv(filters_, gemm_.panel_width);
    weights_pitch_ = Pitch(panels_ * channels_ * gemm_.panel_width);
    HR_ASSIGN_OR_RETURN(epilogue_, Epilogue::Bind(c, filters_, /*use_finishers=*/true));
    HR_RETURN_IF_ERROR(kept_.Prepare(c, 1, absl::StrCat("winograd ", channels_, " ", filters_, " ", flipped_),
                                     [&](const void* filter) { return Weights(filter); }));
    if (kept_.ready() == nullptr) weights_scratch_ = c.Reserve(kPoints * weights_pitch_ * sizeof(float));
    ChooseRounds(c.threads());
    rounds_scratch_ = c.Reserve((shares_rounds_ ? 1 : c.threads()) * RoundElements() * sizeof(float));
    return absl::OkStatus();
  }

  bool operator()(RunContext& run, const void* images) const {
    Tensor holder;
    const void* weights = kept_.Find(run, holder, [&](const void* filter) { return Weights(filter); });
    if (weights == nullptr) {
      weights = run.scratch(weights_scratch_);
      run.ParallelFor(panels_, channels_ * 200, [&](int64_t begin, int64_t end, int) {
        TransformFilter(run.input<float>(1), begin, end, run.scratch<float>(weights_scratch_));
      });
    }
    Finishers room;
    Job job = {.images = static_cast<const float*>(images),
               .weights = static_cast<const float*>(weights),
               .to = {.output = run.output(), .stride = filters_, .finishers = epilogue_.Resolve(run, room)}};
    if (shares_rounds_) {
      for (int64_t round = 0; round < rounds_; ++round) RunRound(run, job, round, 0);
    } else {
      const int64_t cost = tiles_ / rounds_ * kPoints * panels_ * channels_;
      run.ParallelFor(rounds_, cost, [&](int64_t begin, int64_t end, int worker) {
        for (int64_t round = begin; round < end; ++round) RunRound(run, job, round, worker);
      });
    }
    return job.finite;
  }

 private:
  struct Job {
    const float* images;
    const float* weights;
    Destination to;
    std::atomic<bool> finite = true;
  };

  // Each round reads all the weights. If that is dear, the threads work on one large round together.
  void ChooseRounds(int threads) {
    constexpr int64_t kCacheBytes = 256 << 10, kSmallWeights = 3 << 20;
    const int64_t fitting = kCacheBytes / (kPoints * (Pitch(channels_) + Pitch(filters_)) * sizeof(float));
    shares_rounds_ = kPoints * weights_pitch_ * sizeof(float) > kSmallWeights || tiles_ < 2 * kGemmRows * threads;
    const int64_t most = shares_rounds_ ? 16 * kGemmRows : std::max<int64_t>(fitting / kGemmRows, 3) * kGemmRows;
    rounds_ = shares_rounds_ ? CeilDiv(tiles_, most) : RoundUp(CeilDiv(tiles_, most), threads);
  }

  int64_t RoundElements() const { return CeilDiv(tiles_, rounds_) * kPoints * (Pitch(channels_) + Pitch(filters_)); }

  // Writes [point][panel][channel][column] for some panels.
  void TransformFilter(const float* filter, int64_t first_panel, int64_t end_panel, float* weights) const {
    constexpr int64_t kChunk = 512;  // elements of one tap
    const int64_t width = gemm_.panel_width;
    std::array<float, kTaps * kChunk> taps;
    for (int64_t panel = first_panel; panel < end_panel; ++panel) {
      const int64_t column = panel * width, columns = std::min(width, filters_ - column);
      const int64_t down = flipped_ ? 1 : filters_, across = flipped_ ? channels_ : 1;
      for (int64_t next = 0; next < channels_; next += kChunk / width) {
        const int64_t rows = std::min(kChunk / width, channels_ - next);
        if (columns < width) taps.fill(0);
        for (int tap = 0; tap < kTaps; ++tap) {
          const float* from = filter + (flipped_ ? kTaps - 1 - tap : tap) * channels_ * filters_;
          CopyBlock(kFloat, sizeof(float), reinterpret_cast<const char*>(from + next * down + column * across),
                    reinterpret_cast<char*>(&taps[tap * rows * width]), {rows, {down, width}}, {columns, {across, 1}});
        }
        transforms_.filter(taps.data(), rows * width, weights + (panel * channels_ + next) * width, weights_pitch_);
      }
    }
  }

  absl::StatusOr<Tensor> Weights(const void* filter) const {
    HR_ASSIGN_OR_RETURN(Tensor weights, Tensor::Allocate(kFloat, {kPoints, weights_pitch_}));
    TransformFilter(static_cast<const float*>(filter), 0, panels_, static_cast<float*>(weights.raw()));
    return weights;
  }

  void RunRound(RunContext& run, Job& job, int64_t round, int worker) const {
    const int64_t first = tiles_ * round / rounds_, count = tiles_ * (round + 1) / rounds_ - first;
    const int64_t in_pitch = Pitch(channels_), out_pitch = Pitch(filters_);
    float* const inputs = run.scratch<float>(rounds_scratch_) + worker * RoundElements();  // [tile][point][channel]
    float* const sums = inputs + count * kPoints * in_pitch;                               // [tile][point][filter]
    const auto for_each = [&](int64_t items, int64_t cost, auto fn) {
      const auto some = [&](int64_t begin, int64_t end, int) {
        for (int64_t i = begin; i < end; ++i) fn(i);
      };
      shares_rounds_ ? run.ParallelFor(items, cost, some) : some(0, items, 0);
    };
    for_each(count, channels_ * kInputCycles, [&](int64_t i) {
      transforms_.input(grid_.Inputs(job.images, first + i).data(), channels_, inputs + i * kPoints * in_pitch,
                        in_pitch);
    });
    for_each(kPoints, count * panels_ * channels_, [&](int64_t point) { Multiply(job, point, count, inputs, sums); });
    for_each(count, filters_ * kOutputCycles,
             [&](int64_t i) { TransformOutput(run, job, grid_.PlaceOf(first + i), sums + i * kPoints * out_pitch); });
  }

  void Multiply(const Job& job, int64_t point, int64_t count, const float* inputs, float* sums) const {
    std::array<const void*, kMostBlockRows> rows;
    for (int64_t i = 0; i < count; ++i) rows[i] = inputs + (i * kPoints + point) * Pitch(channels_);
    const int64_t width = gemm_.panel_width, columns = width * std::max<int64_t>(1, 256 / channels_);
    const Segment depth = {0, channels_};
    GemmStrip strip = {.rows = rows.data(),
                       .num_rows = count,
                       .segments = {&depth, 1},
                       .panel_stride = channels_ * width,
                       .to = {.output = sums, .stride = kPoints * Pitch(filters_)}};
    for (int64_t column = 0; column < panels_ * width; column += columns) {
      const float* panels = job.weights + point * weights_pitch_ + column * channels_;
      strip.panels = panels;
      strip.columns = std::min(columns, RoundUp(filters_, width / 2) - column);
      strip.to.index = point * Pitch(filters_) + column;
      strip.FetchPanels(panels + RoundUp(strip.columns, width) * channels_, width, sizeof(float));
      gemm_.gemm(strip);
    }
  }

  void TransformOutput(const RunContext& run, Job& job, WinogradGrid::Place place, const float* points) const {
    const int64_t rows = grid_.sliding().axes[1].output, pixels = grid_.sliding().axes[2].output;
    const int64_t height = std::min<int64_t>(kTileSide, rows - place.y);
    const int64_t width = std::min<int64_t>(kTileSide, pixels - place.x);
    Destination to = job.to;
    to.index = ((place.image * rows + place.y) * pixels + place.x) * filters_;
    if (!transforms_.output(points, Pitch(filters_), to, pixels, height, width)) job.finite = false;
    for (int64_t y = 0; y < height; ++y) epilogue_.Complete(run, to.index + y * pixels * filters_, width, filters_);
  }

  TileKernels gemm_ = FindTileKernels(kFloat);
  WinogradKernels transforms_ = FindWinogradKernels();
  Epilogue epilogue_;
  KeptLayout kept_;

  WinogradGrid grid_;
  int64_t channels_;
  int64_t filters_;
  bool flipped_;
  int64_t tiles_;
  int64_t panels_ = 0;
  int64_t weights_pitch_ = 0;
  int64_t rounds_ = 0;
  bool shares_rounds_ = false;
  int64_t weights_scratch_ = 0;
  int64_t rounds_scratch_ = 0;
};

}  // namespace

bool SuitsWinograd(PrepareContext& c, const Sliding& sliding, int64_t filters) {
  const auto dense = [](const Slide& axis) { return axis.window == 3 && axis.stride == 1 && axis.dilation == 1; };
  if (!Preparation::Of(c).winograd || c.output_type() != kFloat || c.output().rank() != 4 || !dense(sliding.axes[1]) ||
      !dense(sliding.axes[2]) || std::min(sliding.channels, filters) < kFewestWinogradChannels) {
    return false;
  }
  // In cycles. The weights are four times as large, which few tiles do not pay for.
  const auto tiles = static_cast<double>(CountTiles(sliding)), pairs = static_cast<double>(sliding.channels * filters);
  const double direct = static_cast<double>(sliding.batch * sliding.Total(&Slide::output)) * kTaps * pairs / 16;
  const auto transforms = static_cast<double>(sliding.channels * kInputCycles + filters * kOutputCycles);
  return tiles * (kPoints * pairs / 16 + transforms) + kPoints * pairs / 1.5 < 0.8 * direct;
}

absl::StatusOr<WinogradKernel> PrepareWinograd(PrepareContext& c, const Sliding& sliding, int64_t filters,
                                               bool flipped) {
  Winograd winograd(sliding, filters, flipped);
  HR_RETURN_IF_ERROR(winograd.Prepare(c));
  return winograd;
}

}  // namespace hr::cpu
