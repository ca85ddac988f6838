// All that a GPU back end must be able to do. The ops' GPU kernels are sequences of these jobs, whatever the back end,
// so the virtual device offers exactly the ops that CUDA offers.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "core/device.h"
#include "core/shape.h"
#include "graph/pointwise_program.h"
#include "ops/gpu/move_kernels.h"
#include "ops/gpu/random_kernels.h"
#include "ops/gpu/window_kernels.h"

namespace hr::gpu {

// Runs a pointwise program for each element of a row-major array, which is not empty. NVRTC compiles it for a GPU.
//
// (one for each of `buffers`..., fault or null, then with `rows`: sorted keys, their positions)
//
// An element's loads all come before its stores, and two buffers may be the same memory. If the program CanFail, it
// reports a refused integer at `node`, as kPower or kDivision, and stores nothing for that element. If the map is
// `guarded` and the fault has been filled in, it does nothing at all.
struct Map {
  struct Buffer {
    enum Place : uint8_t {
      kPlain,
      kTable,    // with `rows`: the first axis is indexed by the key
      kUpdates,  // with `rows`: the first axis is indexed by the key's position
    };

    DType dtype;
    // Whether it runs along each axis, or is broadcast there. It is dense over the axes that it runs along.
    std::vector<bool> spans;
    Place place = kPlain;
  };

  struct Store {
    int buffer;       // which spans all axes
    int instruction;  // whose dtype is the buffer's
  };

  PointwiseProgram program;  // its operands are buffers; one that nothing loads or stores may be null
  std::vector<Buffer> buffers;
  std::vector<Store> stores;
  Ints sizes;  // of at least one axis
  const void* node = nullptr;
  bool guarded = false;

  // If this is not negative, the map updates tables of so many rows, and `sizes` is {keys, elements in a row}. The keys
  // are int64, and those equal to `rows` are passed over. Equal keys are applied one after another, in their order.
  int64_t rows = -1;
};

// Sorts each of `rows` lists of `width` uint64 keys, with the int64 value of each. Equal keys keep their order. No key
// has more than `bits` bits. CUB does it on a GPU. (keys, values, sorted keys, sorted values)
struct Sort {
  int64_t rows, width;
  int bits;
};

using Job =
    std::variant<Map, Sort, Copy, Gather, RowKeys, Scatter, OneHot, RankKeys, TakeFirst, Reduce, FindExtreme, Scan,
                 Softmax, CrossEntropy, LayerNorm, Product, Attention, Convolution, Pool, PoolGradient, Range, Random>;

// Every Device is one of these.
class Gpu : public Device {
 public:
  // The job has work to do. Its arguments will be aligned to kDeviceAlignment. This may take long: it may compile, and
  // it may time algorithms in memory of its own.
  virtual absl::StatusOr<std::shared_ptr<const Launcher>> Compile(const Job& job) = 0;
};

}  // namespace hr::gpu
