#include "ops/cpu/depthwise.h"

#include <algorithm>

#include "core/elements.h"
#include "ops/cpu/epilogue.h"
#include "ops/cpu/rows.h"

namespace hr::cpu {
namespace {

class Depthwise {
 public:
  static absl::StatusOr<ImageKernel> Prepare(PrepareContext& c, const Sliding& sliding, bool flipped) {
    Depthwise kernel;
    kernel.sliding_ = sliding;
    kernel.flipped_ = flipped;
    kernel.pixel_bytes_ = sliding.channels * SizeOf(c.output_type());
    kernel.convolve_ = FindTileKernels(c.output_type()).depthwise;
    kernel.list_size_ = sliding.Total(&Slide::window) * kDepthwisePixels + kListGap;
    kernel.lists_ = c.Reserve(Dim(c.threads()) * kernel.list_size_ * sizeof(void*));
    HR_ASSIGN_OR_RETURN(kernel.epilogue_, Epilogue::Bind(c, sliding.channels, /*use_finishers=*/true));
    HR_ASSIGN_OR_RETURN(kernel.zeros_,
                        Tensor::Allocate(c.output_type(), {sliding.axes[2].input + 1, sliding.channels}));
    FillElements(c.output_type(), nullptr, kernel.zeros_.raw(), kernel.zeros_.num_elements());
    return kernel;
  }

  void operator()(RunContext& run, const void* images) const {
    Epilogue::Finishers room;
    const absl::Span<const Finisher> finishers = epilogue_.Resolve(run, room);
    const int64_t cost = sliding_.axes[2].output * (sliding_.Total(&Slide::window) + 4) * (pixel_bytes_ / 32 + 2);
    run.ParallelFor(sliding_.batch * sliding_.axes[1].output, cost, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t row = begin; row < end; ++row) {
        RunRow(run, static_cast<const char*>(images), row, finishers,
               run.scratch<const void*>(lists_) + worker * list_size_);
      }
    });
  }

 private:
  void RunRow(const RunContext& run, const char* images, int64_t row, absl::Span<const Finisher> finishers,
              const void** taps) const {
    const Slide &height = sliding_.axes[1], &width = sliding_.axes[2];
    const int64_t channels = sliding_.channels, y = row % height.output;
    const char* image = images + row / height.output * height.input * width.input * pixel_bytes_;
    DepthwiseTile tile = {.taps = taps,
                          .num_taps = height.window * width.window,
                          .advance = kDepthwisePixels * width.stride * channels,
                          .weights = run.input(1),
                          .to = {.output = run.output(), .stride = channels, .finishers = finishers}};
    for (int64_t x = 0; x < width.output; x += tile.pixels) {
      const void** tap = taps;
      for (int64_t i = 0; i < height.window; ++i) {
        const int64_t top = height.At(y, flipped_ ? height.window - 1 - i : i);
        for (int64_t j = 0; j < width.window; ++j) {
          for (int pixel = 0; pixel < kDepthwisePixels; ++pixel) {
            const int64_t left = width.At(x + pixel, flipped_ ? width.window - 1 - j : j);
            const bool inside = height.Contains(top) && width.Contains(left);
            *tap++ = inside ? image + (top * width.input + left) * pixel_bytes_ : zeros_.raw();
          }
        }
      }
      // Clear of the left and right padding, one list of taps serves for group after group.
      const int64_t slack = width.input - 1 - width.At(x, width.window - 1);
      const int64_t clear = width.At(x, 0) >= 0 && slack >= 0 ? slack / width.stride + 1 : 0;
      tile.pixels = std::min(std::max<int64_t>(clear / kDepthwisePixels, 1) * kDepthwisePixels, width.output - x);
      tile.to.index = (row * width.output + x) * channels;
      convolve_(tile);
    }
    epilogue_.Complete(run, row * width.output * channels, width.output, channels);
  }

  Sliding sliding_;
  bool flipped_ = false;
  int64_t pixel_bytes_ = 0;
  void (*convolve_)(const DepthwiseTile&) = nullptr;
  int64_t lists_ = 0;  // in scratch memory, one list of taps for each worker
  int64_t list_size_ = 0;
  Epilogue epilogue_;
  Tensor zeros_;  // stands for the padding; a whole row, since taps move along it
};

}  // namespace

bool IsDepthwise(const PrepareContext& c, const Sliding& sliding, int64_t groups, int64_t filters) {
  return groups > 1 && groups == sliding.channels && groups == filters && c.output().rank() == 4 &&
         kFloats.contains(c.output_type());
}

absl::StatusOr<ImageKernel> PrepareDepthwise(PrepareContext& c, const Sliding& sliding, bool flipped) {
  return Depthwise::Prepare(c, sliding, flipped);
}

}  // namespace hr::cpu
