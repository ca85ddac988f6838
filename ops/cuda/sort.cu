#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>

#include "ops/cuda/kernels.h"

namespace hr::cuda {
namespace {

struct RowStart {
  __host__ __device__ int operator()(int row) const { return row * width; }

  int width;
};

}  // namespace

// Both of these sorts are stable, and neither waits for the device, so they can be recorded.
cudaError_t SortRows(int rows, int width, int bits, void* const* args, void* workspace, size_t& workspace_bytes,
                     cudaStream_t stream) {
  const auto* keys = static_cast<const uint64_t*>(args[0]);
  const auto* values = static_cast<const int64_t*>(args[1]);
  auto* sorted_keys = static_cast<uint64_t*>(args[2]);
  auto* sorted_values = static_cast<int64_t*>(args[3]);
  if (rows == 1) {
    return cub::DeviceRadixSort::SortPairs(workspace, workspace_bytes, keys, sorted_keys, values, sorted_values, width,
                                           /*begin_bit=*/0, bits, stream);
  }
  const auto starts = thrust::make_transform_iterator(thrust::counting_iterator<int>(0), RowStart{width});
  return cub::DeviceSegmentedRadixSort::SortPairs(workspace, workspace_bytes, keys, sorted_keys, values, sorted_values,
                                                  rows * width, rows, starts, starts + 1, /*begin_bit=*/0, bits,
                                                  stream);
}

}  // namespace hr::cuda
