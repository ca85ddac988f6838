// Jobs as operations of cuDNN's backend API. Nothing here needs a GPU.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "core/shape.h"
#include "ops/cuda/runtime.h"
#include "ops/gpu/window_kernels.h"

namespace hr::cuda {

// A backend descriptor. It keeps alive those that it has been given. Its first error sticks, and Finalize returns it.
class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return state_->handle.get(); }

  template <class T>
  Descriptor& SetAll(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, absl::Span<const T> values) {
    return SetBytes(name, type, std::ssize(values), static_cast<const void*>(values.data()));
  }
  template <class T>
  Descriptor& Set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const T& value) {
    return SetAll<T>(name, type, absl::MakeConstSpan(&value, 1));
  }
  Descriptor& Set(cudnnBackendAttributeName_t name, const Ints& values) {
    return SetAll<int64_t>(name, CUDNN_TYPE_INT64, values);
  }
  // This finalizes the part, unless that has been done.
  Descriptor& Set(cudnnBackendAttributeName_t name, const Descriptor& part);

  absl::Status Finalize() const;

  // At most `most` values.
  template <class T>
  absl::StatusOr<std::vector<T>> Get(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                                     int64_t most) const {
    std::vector<T> values(most);
    int64_t count = 0;
    HR_CUDA(cudnnBackendGetAttribute(get(), name, type, most, &count, values.data()));
    values.resize(std::min(count, most));
    return values;
  }
  // The same for descriptors, which come finalized.
  absl::StatusOr<std::vector<Descriptor>> GetParts(cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type,
                                                   int64_t most) const;

 private:
  struct State {
    std::vector<std::shared_ptr<State>> needed;
    Owned<cudnnBackendDescriptor_t, cudnnBackendDestroyDescriptor> handle;
    absl::Status status;
    bool finalized = false;
  };

  Descriptor& SetBytes(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t count,
                       const void* values);

  std::shared_ptr<State> state_;
};

struct Layout {
  bool operator==(const Layout&) const = default;

  Ints sizes, strides;
};

// cuDNN lists the axes as batch, channels, [depth,] height, width, wherever they lie in memory. Here channels lie last.
struct WindowLayouts {
  Layout image, filter, output;
  Ints window, padding, strides, dilations;
};

// kUnimplemented unless the padding is symmetric and every tensor's size fits an int.
absl::StatusOr<WindowLayouts> LayOutWindows(const gpu::Windows& windows, int64_t filters, int64_t groups);
// Only float and double.
absl::StatusOr<cudnnDataType_t> CudnnType(DType dtype);

// Each tensor's id is 1 more than the number of its argument. The scalar, which stays on the host, follows them.
struct Operation {
  Descriptor descriptor;
  int tensors;
  std::optional<float> scalar;
};

// Each takes the arguments of its job. An error means that cuDNN declines.
absl::StatusOr<Operation> DescribeConvolution(const gpu::Convolution& job);
absl::StatusOr<Operation> DescribeLayerNorm(const gpu::LayerNorm& job);
// But this takes (Q, K, V, result), all in the half type of the job's precision, and no mask.
absl::StatusOr<Operation> DescribeAttention(const gpu::Attention& job);

}  // namespace hr::cuda
