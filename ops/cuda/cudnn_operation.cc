#include "ops/cuda/cudnn_operation.h"

#include <array>
#include <climits>
#include <utility>

#include "core/device.h"

namespace hr::cuda {
namespace {

absl::Status Declined(std::string_view what) {
  return absl::UnimplementedError(absl::StrCat("cuDNN does not take ", what));
}

Layout RowMajor(const Ints& sizes) { return {sizes, Strides(Shape(sizes))}; }

Layout ChannelsLast(int64_t batch, int64_t channels, Ints sizes) {
  sizes.insert(sizes.begin(), batch);
  sizes.push_back(channels);
  Layout layout = RowMajor(sizes);
  for (Ints* list : {&layout.sizes, &layout.strides}) std::rotate(list->begin() + 1, list->end() - 1, list->end());
  return layout;
}

bool FitsInt(const Layout& layout) { return layout.sizes[0] * layout.strides[0] <= INT_MAX; }

Descriptor TensorAt(int arg, cudnnDataType_t type, const Layout& layout) {
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .Set(CUDNN_ATTR_TENSOR_UNIQUE_ID, Ints{arg + 1})
      .Set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
      .Set(CUDNN_ATTR_TENSOR_DIMENSIONS, layout.sizes)
      .Set(CUDNN_ATTR_TENSOR_STRIDES, layout.strides)
      .Set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, Ints{kDeviceAlignment});
}

Descriptor ScalarAt(int arg) {
  return TensorAt(arg, CUDNN_DATA_FLOAT, RowMajor({1, 1, 1, 1}))
      .Set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true);
}

// The three operations differ only in the names of their attributes.
struct ConvolutionNames {
  cudnnBackendDescriptorType_t operation;
  cudnnBackendAttributeName_t image, filter, output, convolution, alpha, beta;
};

// By gpu::Convolution::Result.
constexpr std::array<ConvolutionNames, 3> kConvolutionNames = {{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
}};

absl::StatusOr<Operation> Finalized(Operation operation) {
  HR_RETURN_IF_ERROR(operation.descriptor.Finalize());
  return operation;
}

}  // namespace

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) : state_(std::make_shared<State>()) {
  state_->status = Check(cudnnBackendCreateDescriptor(type, state_->handle.out()), "cudnnBackendCreateDescriptor");
}

Descriptor& Descriptor::SetBytes(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t count,
                                 const void* values) {
  if (state_->status.ok()) {
    state_->status = Check(cudnnBackendSetAttribute(get(), name, type, count, values), "cudnnBackendSetAttribute");
  }
  return *this;
}

Descriptor& Descriptor::Set(cudnnBackendAttributeName_t name, const Descriptor& part) {
  state_->status.Update(part.Finalize());
  state_->needed.push_back(part.state_);
  return Set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, part.get());
}

absl::Status Descriptor::Finalize() const {
  if (state_->status.ok() && !std::exchange(state_->finalized, true)) {
    state_->status = Check(cudnnBackendFinalize(get()), "cudnnBackendFinalize");
  }
  return state_->status;
}

absl::StatusOr<std::vector<Descriptor>> Descriptor::GetParts(cudnnBackendAttributeName_t name,
                                                             cudnnBackendDescriptorType_t type, int64_t most) const {
  // cuDNN fills in descriptors that the caller has made.
  std::vector<Descriptor> parts;
  std::vector<cudnnBackendDescriptor_t> handles;
  for (int64_t i = 0; i < most; ++i) {
    State& part = *parts.emplace_back(type).state_;
    HR_RETURN_IF_ERROR(part.status);
    part.needed = {state_};
    part.finalized = true;
    handles.push_back(part.handle.get());
  }
  int64_t count = 0;
  if (most > 0) {
    HR_CUDA(cudnnBackendGetAttribute(get(), name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, &count,
                                     static_cast<void*>(handles.data())));
  }
  parts.erase(parts.begin() + std::min(count, most), parts.end());
  return parts;
}

absl::StatusOr<WindowLayouts> LayOutWindows(const gpu::Windows& windows, int64_t filters, int64_t groups) {
  const gpu::Windows::Axis& depth = windows.axes[0];
  const bool flat = depth.input == 1 && depth.output == 1 && depth.window == 1 && depth.padding == 0;
  WindowLayouts layouts;
  Ints input, output;
  for (const gpu::Windows::Axis& axis : absl::MakeSpan(windows.axes).subspan(flat ? 1 : 0)) {
    if (!axis.IsSymmetric()) return Declined("uneven padding");
    if (std::max({axis.padding, axis.stride, axis.dilation}) > INT_MAX) return Declined("such sizes");
    input.push_back(axis.input);
    output.push_back(axis.output);
    layouts.window.push_back(axis.window);
    layouts.padding.push_back(axis.padding);
    layouts.strides.push_back(axis.stride);
    layouts.dilations.push_back(axis.dilation);
  }
  layouts.image = ChannelsLast(windows.batch, windows.channels, input);
  layouts.filter = ChannelsLast(filters, windows.channels / groups, layouts.window);
  layouts.output = ChannelsLast(windows.batch, filters, output);
  if (!FitsInt(layouts.image) || !FitsInt(layouts.filter) || !FitsInt(layouts.output)) return Declined("such sizes");
  return layouts;
}

absl::StatusOr<cudnnDataType_t> CudnnType(DType dtype) {
  if (dtype != kFloat && dtype != kDouble) return Declined(DTypeName(dtype));
  return dtype == kFloat ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
}

// cuDNN tells the groups from how many of the image's channels the filter has.
absl::StatusOr<Operation> DescribeConvolution(const gpu::Convolution& job) {
  HR_ASSIGN_OR_RETURN(const cudnnDataType_t type, CudnnType(job.dtype));
  HR_ASSIGN_OR_RETURN(const WindowLayouts layouts, LayOutWindows(job.windows, job.filters, job.groups));
  Descriptor convolution(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  convolution.Set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, type)
      .Set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
      .Set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, Ints{std::ssize(layouts.window)})
      .Set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, layouts.padding)
      .Set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, layouts.padding)
      .Set(CUDNN_ATTR_CONVOLUTION_DILATIONS, layouts.dilations)
      .Set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, layouts.strides);
  const ConvolutionNames& names = kConvolutionNames[job.result];
  Descriptor operation(names.operation);
  operation.Set(names.image, TensorAt(0, type, layouts.image))
      .Set(names.filter, TensorAt(1, type, layouts.filter))
      .Set(names.output, TensorAt(2, type, layouts.output))
      .Set(names.convolution, convolution);
  if (job.dtype == kDouble) {
    operation.Set(names.alpha, CUDNN_TYPE_DOUBLE, 1.0).Set(names.beta, CUDNN_TYPE_DOUBLE, 0.0);
  } else {
    operation.Set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F).Set(names.beta, CUDNN_TYPE_FLOAT, 0.0F);
  }
  return Finalized({operation, 3});
}

// It normalises over the axes that the scale runs along.
absl::StatusOr<Operation> DescribeLayerNorm(const gpu::LayerNorm& job) {
  const Layout all = ChannelsLast(job.rows, job.width, {1, 1}), row = ChannelsLast(1, job.width, {1, 1});
  if (!FitsInt(all)) return Declined("such sizes");
  Descriptor operation(CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR);
  operation.Set(CUDNN_ATTR_OPERATION_NORM_FWD_MODE, CUDNN_TYPE_NORM_MODE, CUDNN_LAYER_NORM)
      .Set(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, CUDNN_TYPE_NORM_FWD_PHASE, CUDNN_NORM_FWD_INFERENCE)
      .Set(CUDNN_ATTR_OPERATION_NORM_FWD_XDESC, TensorAt(0, CUDNN_DATA_FLOAT, all))
      .Set(CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC, TensorAt(1, CUDNN_DATA_FLOAT, row))
      .Set(CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC, TensorAt(2, CUDNN_DATA_FLOAT, row))
      .Set(CUDNN_ATTR_OPERATION_NORM_FWD_YDESC, TensorAt(3, CUDNN_DATA_FLOAT, all))
      .Set(CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC, ScalarAt(4));
  return Finalized({operation, 4, job.epsilon});
}

absl::StatusOr<Operation> DescribeAttention(const gpu::Attention& job) {
  if (job.masked || job.precision <= Precision::kTf32) return Declined("a mask, or float32 operands");
  const Layout queries = RowMajor({job.batch, job.heads, job.queries, job.depth});
  const Layout keys = RowMajor({job.batch, job.heads, job.keys, job.depth});
  if (job.depth % 8 != 0 || !FitsInt(queries) || !FitsInt(keys)) return Declined("such sizes");
  const cudnnDataType_t type = job.precision == Precision::kFloat16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
  Descriptor operation(CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR);
  operation.Set(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC, TensorAt(0, type, queries))
      .Set(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC, TensorAt(1, type, keys))
      .Set(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC, TensorAt(2, type, keys))
      .Set(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC, TensorAt(3, type, queries))
      .Set(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC, ScalarAt(4));
  return Finalized({operation, 4, job.scale});
}

}  // namespace hr::cuda
