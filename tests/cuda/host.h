// Runs the CUDA back end's kernels on the host.
#pragma once

#include <algorithm>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ops/cuda/lane.h"
#include "ops/cuda/samples.h"
#include "ops/gpu/jobs.h"

namespace hr::cuda {

// Expects NVRTC to compile the source of the map, then compiles it with $CXX and runs it on six threads in turn.
void RunOnHost(const gpu::Map& map, Pointers args);

// The job's dtype must be float.
template <class Job>
void RunOnHost(const Job& job, Pointers pointers) {
  gpu::Args args = {};
  std::ranges::copy(pointers, args.pointers);
  for (int64_t item = 0; item < job.count(); ++item) {
    if constexpr (gpu::ForTeams<Job>) {
      job.template Run<float>(args, item, gpu::Alone());
    } else {
      job.template Run<float>(args, item);
    }
  }
}

inline std::vector<float> Samples(int64_t size, uint64_t seed, Sample::Kind kind = Sample::kNumbers) {
  std::vector<float> values(size);
  RunOnHost(Sample{kFloat, kind, seed, size}, {values.data()});
  return values;
}

// With as much padding after the input as before it.
inline gpu::Windows::Axis AxisOf(int64_t input, int64_t window, int64_t stride, int64_t padding, int64_t dilation = 1) {
  return {input, (input + 2 * padding - (window - 1) * dilation - 1) / stride + 1, window, stride, dilation, padding};
}

inline constexpr gpu::Windows::Axis kFlat = {1, 1, 1, 1, 1, 0};

}  // namespace hr::cuda
