#include "ops/cpu/padded_images.h"

#include <algorithm>
#include <cstring>

#include "core/memory.h"

namespace hr::cpu {

PaddedImages::PaddedImages(PrepareContext& c, const Sliding& sliding, std::array<int64_t, 3> spacing)
    : from_(sliding), to_(sliding), spacing_(spacing), pixel_bytes_(sliding.channels * SizeOf(c.output_type())) {
  Dim bytes = Dim(sliding.batch) * pixel_bytes_;
  for (int a = 0; a < 3; ++a) {
    Slide& axis = to_.axes[a];
    axis.input =
        std::max(axis.input, axis.At(axis.output - 1, axis.window - 1) + 1) + std::max<int64_t>(axis.padding, 0);
    axis.padding = std::min<int64_t>(axis.padding, 0);
    from_.axes[a].input = CeilDiv(sliding.axes[a].input, spacing[a]);
    copies_ |= axis.input != from_.axes[a].input;
    bytes = bytes * axis.input;
  }
  scratch_ = c.Reserve(copies_ ? bytes : 0);
}

int64_t PaddedImages::Source(int axis, int64_t place) const {
  place += to_.axes[axis].padding - from_.axes[axis].padding;
  if (spacing_[axis] > 1) place = place % spacing_[axis] == 0 ? place / spacing_[axis] : -1;
  return from_.axes[axis].Contains(place) ? place : -1;
}

const char* PaddedImages::Fill(RunContext& run, const void* images) const {
  if (!copies_) return static_cast<const char*>(images);
  const auto& [depth, height, width] = from_.axes;
  const int64_t planes = to_.axes[0].input, rows = to_.axes[1].input, row_bytes = to_.axes[2].input * pixel_bytes_;
  const int64_t before = (width.padding - to_.axes[2].padding) * pixel_bytes_, inside = width.input * pixel_bytes_;
  run.ParallelFor(from_.batch * planes * rows, 20 + row_bytes / 8, [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t plane = row / rows, z = Source(0, plane % planes), y = Source(1, row % rows);
      char* out = run.scratch<char>(scratch_) + row * row_bytes;
      if (z < 0 || y < 0 || inside == 0) {
        std::memset(out, 0, row_bytes);
        continue;
      }
      const char* in =
          static_cast<const char*>(images) + ((plane / planes * depth.input + z) * height.input + y) * inside;
      if (spacing_[2] == 1) {
        std::memset(out, 0, before);
        std::memcpy(out + before, in, inside);
        std::memset(out + before + inside, 0, row_bytes - before - inside);
        continue;
      }
      std::memset(out, 0, row_bytes);
      for (int64_t x = 0; x < inside; x += pixel_bytes_)
        std::memcpy(out + before + x * spacing_[2], in + x, pixel_bytes_);
    }
  });
  return run.scratch<char>(scratch_);
}

Ints PaddedImages::ElementStrides() const {
  return Strides({to_.batch, to_.axes[0].input, to_.axes[1].input, to_.axes[2].input, to_.channels});
}

Axes<1> PaddedImages::Windows() const {
  const Ints strides = ElementStrides();
  Axes<1> windows;
  windows.Add(to_.batch, {strides[0]});
  for (int a = 0; a < 3; ++a) windows.Add(to_.axes[a].output, {to_.axes[a].stride * strides[a + 1]});
  return windows;
}

std::vector<int64_t> PaddedImages::Taps() const {
  const Ints strides = ElementStrides();
  Axes<1> window;
  int64_t corner = 0;
  for (int a = 0; a < 3; ++a) {
    corner -= to_.axes[a].padding * strides[a + 1];
    window.Add(to_.axes[a].window, {to_.axes[a].dilation * strides[a + 1]});
  }
  std::vector<int64_t> taps(window.count());
  Odometer<1> tap(window, 0);
  for (int64_t& offset : taps) {
    offset = corner + tap.offset();
    tap.Next();
  }
  return taps;
}

}  // namespace hr::cpu
