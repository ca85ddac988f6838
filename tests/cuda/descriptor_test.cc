// The libraries make and check their descriptors without a driver.
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "ops/cuda/cudnn_plans.h"
#include "ops/cuda/pooling.h"
#include "ops/cuda/product.h"
#include "ops/cuda/trials.h"
#include "tests/cuda/host.h"

namespace hr::cuda {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// These fail unless T has the attribute's size.
template <class T>
T Read(const Matmul& matmul, cublasLtMatmulDescAttributes_t name) {
  T value = {};
  size_t size = 0;
  EXPECT_EQ(cublasLtMatmulDescGetAttribute(matmul.operation.get(), name, static_cast<void*>(&value), sizeof(T), &size),
            0);
  return value;
}
template <class T>
int64_t Read(const Matmul::Layout& layout, cublasLtMatrixLayoutAttribute_t name) {
  T value = {};
  size_t size = 0;
  EXPECT_EQ(cublasLtMatrixLayoutGetAttribute(layout.get(), name, &value, sizeof value, &size), 0);
  return value;
}

Ints Summary(const Matmul::Layout& layout) {
  return {Read<uint64_t>(layout, CUBLASLT_MATRIX_LAYOUT_ROWS), Read<uint64_t>(layout, CUBLASLT_MATRIX_LAYOUT_COLS),
          Read<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_LD), Read<int32_t>(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT),
          Read<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)};
}

constexpr gpu::Product kProduct = {
    .dtype = kFloat, .batch = 2, .m = 3, .n = 5, .k = 7, .a = {true, 7, 3, 0}, .b = {false, 7, 5, 35}};

TEST(Product, Layouts) {
  const Matmul matmul = DescribeProduct(kProduct, nullptr).value();
  EXPECT_THAT(Summary(matmul.a), ElementsAre(7, 3, 7, 2, 0));
  EXPECT_THAT(Summary(matmul.b), ElementsAre(7, 5, 7, 2, 35));
  EXPECT_THAT(Summary(matmul.d), ElementsAre(3, 5, 3, 2, 15));
  EXPECT_EQ(Read<int32_t>(matmul, CUBLASLT_MATMUL_DESC_TRANSA), CUBLAS_OP_T);
  EXPECT_EQ(Read<int32_t>(matmul, CUBLASLT_MATMUL_DESC_TRANSB), CUBLAS_OP_N);
}

TEST(Product, Epilogues) {
  constexpr std::array kWanted = {CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU,
                                  CUBLASLT_EPILOGUE_RELU_BIAS};
  for (int i = 0; i < 4; ++i) {
    gpu::Product job = kProduct;
    job.bias = i % 2 == 1;
    job.relu = i >= 2;
    const Matmul matmul = DescribeProduct(job, &job).value();
    EXPECT_EQ(Read<uint32_t>(matmul, CUBLASLT_MATMUL_DESC_EPILOGUE), kWanted[i]);
    EXPECT_EQ(Read<void*>(matmul, CUBLASLT_MATMUL_DESC_BIAS_POINTER), job.bias ? &job : nullptr);
  }
}

TEST(Product, TypesAndPrecisions) {
  const auto types = [](DType dtype, Precision precision) {
    gpu::Product job = kProduct;
    job.dtype = dtype;
    job.precision = precision;
    const Matmul matmul = DescribeProduct(job, nullptr).value();
    return Ints{Read<int32_t>(matmul, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE),
                Read<uint32_t>(matmul.d, CUBLASLT_MATRIX_LAYOUT_TYPE)};
  };
  EXPECT_THAT(types(kFloat, Precision::kFloat32), ElementsAre(CUBLAS_COMPUTE_32F, CUDA_R_32F));
  EXPECT_THAT(types(kFloat, Precision::kTf32), ElementsAre(CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F));
  EXPECT_THAT(types(kFloat, Precision::kFloat16), ElementsAre(CUBLAS_COMPUTE_32F_FAST_16F, CUDA_R_32F));
  EXPECT_THAT(types(kFloat, Precision::kBfloat16), ElementsAre(CUBLAS_COMPUTE_32F_FAST_16BF, CUDA_R_32F));
  EXPECT_THAT(types(kDouble, Precision::kBfloat16), ElementsAre(CUBLAS_COMPUTE_64F, CUDA_R_64F));
}

TEST(Product, IsDeclined) {
  gpu::Product integers = kProduct, huge = kProduct;
  integers.dtype = kInt32;
  huge.n = huge.b.columns = int64_t{1} << 31;
  EXPECT_TRUE(absl::IsUnimplemented(DescribeProduct(integers, nullptr).status()));
  EXPECT_TRUE(absl::IsUnimplemented(DescribeProduct(huge, nullptr).status()));
}

gpu::Windows Image() { return {2, 6, {kFlat, AxisOf(9, 3, 2, 1), AxisOf(11, 2, 1, 0, 3)}}; }
gpu::Windows Volume() { return {2, 6, {AxisOf(4, 2, 2, 0), AxisOf(9, 3, 2, 1), AxisOf(7, 5, 3, 2)}}; }

TEST(Convolution, ChannelsLieLast) {
  const WindowLayouts image = LayOutWindows(Image(), 4, 2).value(), volume = LayOutWindows(Volume(), 4, 1).value();
  EXPECT_EQ(image.image, (Layout{{2, 6, 9, 11}, {594, 1, 66, 6}}));
  EXPECT_EQ(image.filter, (Layout{{4, 3, 3, 2}, {18, 1, 6, 3}}));
  EXPECT_EQ(image.output, (Layout{{2, 4, 5, 8}, {160, 1, 32, 4}}));
  EXPECT_EQ(volume.image, (Layout{{2, 6, 4, 9, 7}, {1512, 1, 378, 42, 6}}));
  EXPECT_EQ(volume.filter, (Layout{{4, 6, 2, 3, 5}, {180, 1, 90, 30, 6}}));
}

std::vector<int> Narrowed(const Ints& values) { return {values.begin(), values.end()}; }

// Only cuDNN's older API has a function that tells.
TEST(Convolution, CudnnFindsTheSameOutput) {
  for (const gpu::Windows& windows : {Image(), Volume()}) {
    const WindowLayouts layouts = LayOutWindows(windows, 4, 2).value();
    const int rank = std::ssize(layouts.image.sizes);
    Pooling::Tensor image;
    Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor> filter;
    Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor> convolution;
    std::vector<int> found(rank);
    const std::array results = {
        cudnnCreateTensorDescriptor(image.out()),
        cudnnCreateFilterDescriptor(filter.out()),
        cudnnCreateConvolutionDescriptor(convolution.out()),
        cudnnSetTensorNdDescriptor(image.get(), CUDNN_DATA_FLOAT, rank, Narrowed(layouts.image.sizes).data(),
                                   Narrowed(layouts.image.strides).data()),
        cudnnSetFilterNdDescriptor(filter.get(), CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, rank,
                                   Narrowed(layouts.filter.sizes).data()),
        cudnnSetConvolutionNdDescriptor(convolution.get(), rank - 2, Narrowed(layouts.padding).data(),
                                        Narrowed(layouts.strides).data(), Narrowed(layouts.dilations).data(),
                                        CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT),
        cudnnSetConvolutionGroupCount(convolution.get(), 2),
        cudnnGetConvolutionNdForwardOutputDim(convolution.get(), image.get(), filter.get(), rank, found.data())};
    EXPECT_THAT(results, testing::Each(CUDNN_STATUS_SUCCESS));
    EXPECT_THAT(found, testing::ElementsAreArray(layouts.output.sizes));
  }
}

// As cuDNN writes down a device's properties.
Descriptor Card(int compute_capability, int processors, int shared_bytes) {
  const std::string text = absl::StrCat(R"({"deviceVer": )", compute_capability * 10, R"(, "multiProcessorCount": )",
                                        processors, R"(, "maxSharedMemoryPerBlockOptin": )", shared_bytes, R"(,
      "driverVer": 13000, "cudaDeviceId": 0, "pciDeviceId": 0, "deviceName": "card", "isTccDriver": 0,
      "maxGridSize": [2147483647, 65535, 65535], "maxBlockSize": [1024, 1024, 64], "warpSize": 32,
      "regsPerBlock": 65536, "maxRegistersPerSM": 65536, "maxCtasPerSM": 32, "supportCoopLaunch": 1,
      "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048, "maxSharedMemoryPerBlock": 49152,
      "reservedSharedMemoryPerBlock": 1024, "smClockRateKHz": 1400000, "memClockRateKHz": 1600000,
      "l2CacheSize": 41943040, "totalGlobalMem": 85899345920})");
  return Descriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
      .SetAll<char>(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, {text.c_str(), text.size() + 1});
}

TEST(Convolution, CudnnHasPlansForAllThreeResults) {
  const gpu::Windows large = {64, 96, {kFlat, AxisOf(56, 3, 1, 1), AxisOf(56, 3, 1, 1)}};
  std::vector<gpu::Convolution> jobs;
  for (const auto result : {gpu::Convolution::kImage, gpu::Convolution::kFilter, gpu::Convolution::kOutput}) {
    for (const gpu::Windows& windows : {Image(), Volume(), large}) {
      jobs.push_back({kFloat, Precision::kFloat32, result, windows, 1, 64});
      jobs.push_back({kFloat, Precision::kFloat32, result, windows, windows.channels, windows.channels});
      jobs.push_back({kFloat, Precision::kTf32, result, windows, 1, 64});
      jobs.push_back({kDouble, Precision::kTf32, result, windows, 2, 4});
    }
  }
  for (const Descriptor& card : {Card(80, 108, 166912), Card(90, 132, 232448)}) {
    for (const gpu::Convolution& job : jobs) {
      const auto plans = ProposePlans(DescribeConvolution(job).value(), job.precision, card);
      ASSERT_EQ(plans.status(), absl::OkStatus()) << TrialOf(job).name;
      EXPECT_FALSE(plans->empty()) << TrialOf(job).name;
    }
  }
}

TEST(Convolution, IsDeclined) {
  const auto reason = [](DType dtype, const gpu::Windows& windows) {
    return DescribeConvolution({dtype, Precision::kFloat32, gpu::Convolution::kOutput, windows, 1, 4})
        .status()
        .ToString();
  };
  gpu::Windows uneven = Image(), huge = Image();
  ++uneven.axes[2].output;
  huge.batch = 1 << 22;
  EXPECT_THAT(reason(kInt32, Image()), HasSubstr("int32"));
  EXPECT_THAT(reason(kFloat, uneven), HasSubstr("uneven padding"));
  EXPECT_THAT(reason(kFloat, huge), HasSubstr("such sizes"));
}

TEST(Convolution, Float32ForbidsTensorCores) {
  const auto allowed = [](cudnnBackendNumericalNote_t note) {
    std::vector<bool> answers;
    for (const auto precision : {Precision::kFloat32, Precision::kTf32, Precision::kFloat16, Precision::kBfloat16}) {
      answers.push_back(IsExactEnough({CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP, note}, precision));
    }
    return answers;
  };
  EXPECT_THAT(allowed(CUDNN_NUMERICAL_NOTE_TENSOR_CORE), ElementsAre(false, true, true, true));
  EXPECT_THAT(allowed(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS), ElementsAre(false, false, true, false));
  EXPECT_THAT(allowed(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION), testing::Each(false));
  EXPECT_THAT(allowed(CUDNN_NUMERICAL_NOTE_WINOGRAD), testing::Each(true));
}

TEST(Pool, CudnnFindsTheSameOutput) {
  gpu::Windows image = Image();
  EXPECT_THAT(DescribePooling({kFloat, gpu::Pool::kMax, image}).status().message(), HasSubstr("dilated"));
  image.axes[2] = AxisOf(12, 4, 3, 1);
  for (const gpu::Windows& windows : {image, Volume()}) {
    const Pooling pooling = DescribePooling({kFloat, gpu::Pool::kMax, windows}).value();
    const Ints wanted = LayOutWindows(windows, 6, 6).value().output.sizes;
    std::vector<int> found(wanted.size());
    ASSERT_EQ(cudnnGetPoolingNdForwardOutputDim(pooling.window.get(), pooling.image.get(), found.size(), found.data()),
              0);
    EXPECT_THAT(found, testing::ElementsAreArray(wanted));
  }
}

TEST(Pool, Modes) {
  const auto modes = [](gpu::Pool::Kind kind) {
    const Pooling pooling = DescribePooling({kDouble, kind, Volume()}).value();
    cudnnPoolingMode_t mode = {};
    cudnnNanPropagation_t nan = {};
    int rank = 0, window[3], padding[3], strides[3];
    EXPECT_EQ(cudnnGetPoolingNdDescriptor(pooling.window.get(), 3, &mode, &nan, &rank, window, padding, strides), 0);
    return std::pair(mode, nan);
  };
  EXPECT_EQ(modes(gpu::Pool::kAverage).first, CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING);
  EXPECT_EQ(modes(gpu::Pool::kMax), std::pair(CUDNN_POOLING_MAX, CUDNN_PROPAGATE_NAN));
  EXPECT_EQ(modes(gpu::Pool::kMaxOfNumbers), std::pair(CUDNN_POOLING_MAX, CUDNN_NOT_PROPAGATE_NAN));
  EXPECT_TRUE(PoolRoutine(gpu::PoolGradient{kFloat, gpu::PoolGradient::kAverage, Volume()}).ok());
  EXPECT_FALSE(PoolRoutine(gpu::PoolGradient{kFloat, gpu::PoolGradient::kMax, Volume()}).ok());
}

// That cuDNN would consider. To make plans of these it needs a driver.
int64_t CountEngines(const Operation& operation) {
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  EXPECT_EQ(graph.Set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation.descriptor).Finalize(), absl::OkStatus());
  return graph.Get<int64_t>(CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, CUDNN_TYPE_INT64, 1).value().at(0);
}

TEST(LayerNorm, CudnnAcceptsIt) {
  const auto operation = DescribeLayerNorm({.epsilon = 0.5, .rows = 6, .width = 40});
  ASSERT_EQ(operation.status(), absl::OkStatus());
  EXPECT_GT(CountEngines(*operation), 0);
  EXPECT_EQ(operation->scalar, 0.5);
}

TEST(Attention, CudnnAcceptsHalvesWithoutAMask) {
  gpu::Attention job = {.scale = 0.25, .batch = 2, .heads = 3, .queries = 5, .keys = 7, .depth = 16};
  EXPECT_FALSE(DescribeAttention(job).ok());
  for (const Precision precision : {Precision::kFloat16, Precision::kBfloat16}) {
    job.precision = precision;
    const auto operation = DescribeAttention(job);
    ASSERT_EQ(operation.status(), absl::OkStatus());
    EXPECT_GT(CountEngines(*operation), 0);
    EXPECT_EQ(operation->scalar, 0.25);
  }
  job.masked = true;
  EXPECT_FALSE(DescribeAttention(job).ok());
}

}  // namespace
}  // namespace hr::cuda
