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
    const Slide& width = sliding.axes[2];
    if (c.output_type() == kFloat && width.dilation == 1 && width.output >= kSlidingPixels && !flipped) {
      kernel.convolve_ = FindSlidingKernel(width.window, width.stride, sliding.channels);
    }
    kernel.slides_ = kernel.convolve_ != nullptr;
    if (!kernel.slides_) kernel.convolve_ = FindTileKernels(c.output_type()).depthwise;
    kernel.list_size_ = sliding.Total(&Slide::window) * kSlidingPixels + kListGap;
    kernel.lists_ = c.Reserve(Dim(c.threads()) * kernel.list_size_ * sizeof(void*));
    HR_ASSIGN_OR_RETURN(kernel.epilogue_, Epilogue::Bind(c, sliding.channels, /*use_finishers=*/true));
    HR_ASSIGN_OR_RETURN(kernel.zeros_,
                        Tensor::Allocate(c.output_type(), {sliding.axes[2].input + 1, sliding.channels}));
    FillElements(c.output_type(), nullptr, kernel.zeros_.raw(), kernel.zeros_.num_elements());
    return kernel;
  }

  void operator()(RunContext& run, const void* images) const {
    Finishers room;
    const Finishers* finishers = epilogue_.Resolve(run, room);
    const int64_t cost = sliding_.axes[2].output * (sliding_.Total(&Slide::window) + 4) * (pixel_bytes_ / 32 + 2);
    run.ParallelFor(sliding_.batch * sliding_.axes[1].output, cost, [&](int64_t begin, int64_t end, int worker) {
      Epilogue::Fetch(finishers, 0, pixel_bytes_);
      for (int64_t row = begin; row < end; ++row) {
        RunRow(run, static_cast<const char*>(images), row, finishers,
               run.scratch<const void*>(lists_) + worker * list_size_);
      }
    });
  }

 private:
  void RunRow(const RunContext& run, const char* images, int64_t row, const Finishers* finishers,
              const void** inputs) const {
    const Slide &height = sliding_.axes[1], &width = sliding_.axes[2];
    const int64_t channels = sliding_.channels, y = row % height.output;
    const char* image = images + row / height.output * height.input * width.input * pixel_bytes_;
    const int64_t group = slides_ ? kSlidingPixels : kDepthwisePixels;
    DepthwiseTile tile = {.inputs = inputs,
                          .num_taps = height.window * width.window,
                          .advance = group * width.stride * channels,
                          .weights = run.input(1),
                          .to = {.output = run.output(), .stride = channels, .finishers = finishers}};
    for (int64_t x = 0; x < width.output; x += tile.pixels) {
      if (slides_) x = std::min(x, width.output - group);  // the last group may overlap the one before it
      ListInputs(image, y, x, inputs);
      // Clear of the left and right padding, one list serves for group after group.
      const int64_t slack = width.input - 1 - width.At(x, width.window - 1);
      const int64_t clear =
          width.At(x, 0) >= 0 && slack >= 0 ? std::min(slack / width.stride + 1, width.output - x) : 0;
      tile.pixels = std::min(std::max<int64_t>(clear / group, 1) * group, width.output - x);
      tile.to.index = (row * width.output + x) * channels;
      convolve_(tile);
    }
    epilogue_.Complete(run, row * width.output * channels, width.output, channels);
  }

  // For the group of output pixels that starts at `y` and `x`.
  void ListInputs(const char* image, int64_t y, int64_t x, const void** inputs) const {
    const Slide &height = sliding_.axes[1], &width = sliding_.axes[2];
    for (int64_t i = 0; i < height.window; ++i) {
      const int64_t top = height.At(y, flipped_ ? height.window - 1 - i : i);
      const auto list = [&](int64_t left) {
        const bool inside = height.Contains(top) && width.Contains(left);
        *inputs++ = inside ? image + (top * width.input + left) * pixel_bytes_ : zeros_.raw();
      };
      if (slides_) {
        for (int64_t left = width.At(x, 0); left < width.At(x + kSlidingPixels - 1, width.window); ++left) list(left);
        continue;
      }
      for (int64_t j = 0; j < width.window; ++j) {
        for (int pixel = 0; pixel < kDepthwisePixels; ++pixel)
          list(width.At(x + pixel, flipped_ ? width.window - 1 - j : j));
      }
    }
  }

  Sliding sliding_;
  bool flipped_ = false;
  bool slides_ = false;
  int64_t pixel_bytes_ = 0;
  DepthwiseKernel convolve_ = nullptr;
  int64_t lists_ = 0;  // in scratch memory, one list of inputs for each worker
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
