#include "ops/cuda/product.h"

#include <algorithm>
#include <array>
#include <climits>
#include <type_traits>

namespace hr::cuda {
namespace {

constexpr uint64_t kMostWorkspace = 16 << 20;
constexpr int kMostAlgorithms = 6;

cublasComputeType_t ComputeType(const gpu::Product& job) {
  if (job.dtype == kDouble) return CUBLAS_COMPUTE_64F;
  switch (job.precision) {
    case Precision::kTf32:
      return CUBLAS_COMPUTE_32F_FAST_TF32;
    case Precision::kFloat16:
      return CUBLAS_COMPUTE_32F_FAST_16F;
    case Precision::kBfloat16:
      return CUBLAS_COMPUTE_32F_FAST_16BF;
    default:
      return CUBLAS_COMPUTE_32F;
  }
}

cublasLtEpilogue_t Epilogue(const gpu::Product& job) {
  if (job.bias) return job.relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS;
  return job.relu ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_DEFAULT;
}

// T must be the type that cublasLt.h gives for the attribute.
template <class T>
absl::Status Set(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t name, std::type_identity_t<T> value) {
  return Check(cublasLtMatmulDescSetAttribute(operation, name, static_cast<const void*>(&value), sizeof(T)),
               "cublasLtMatmulDescSetAttribute");
}

absl::StatusOr<Matmul::Layout> LayoutOf(const gpu::Product::Matrix& matrix, cudaDataType_t type, int32_t batch) {
  Matmul::Layout layout;
  HR_CUDA(cublasLtMatrixLayoutCreate(layout.out(), type, matrix.rows, matrix.columns, /*ld=*/matrix.rows));
  if (batch > 1) {
    HR_CUDA(cublasLtMatrixLayoutSetAttribute(layout.get(), CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch));
    HR_CUDA(cublasLtMatrixLayoutSetAttribute(layout.get(), CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                             &matrix.batch_stride, sizeof matrix.batch_stride));
  }
  return layout;
}

Routine RoutineOf(const gpu::Product& job, const cublasLtMatmulHeuristicResult_t& choice) {
  const auto start = [job, choice](const Lane& lane, Pointers args, void* workspace) -> absl::Status {
    // The bias is part of the description, so launches cannot share one.
    HR_ASSIGN_OR_RETURN(const Matmul matmul, DescribeProduct(job, args[2]));
    HR_CUDA(cublasLtMatmul(lane.cublas(), matmul.operation.get(), One(job.dtype), args[0], matmul.a.get(), args[1],
                           matmul.b.get(), Zero(job.dtype), args[3], matmul.d.get(), args[3], matmul.d.get(),
                           &choice.algo, workspace, choice.workspaceSize, lane.stream()));
    return absl::OkStatus();
  };
  return Routine(start, choice.workspaceSize, kCublas);
}

absl::Status AddAlgorithms(const gpu::Product& job, const Lane& lane, std::vector<Routine>& routines) {
  Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> preference;
  HR_CUDA(cublasLtMatmulPreferenceCreate(preference.out()));
  HR_CUDA(cublasLtMatmulPreferenceSetAttribute(preference.get(), CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                               &kMostWorkspace, sizeof kMostWorkspace));
  const uint32_t alignment = kDeviceAlignment;
  for (const auto name : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    HR_CUDA(cublasLtMatmulPreferenceSetAttribute(preference.get(), name, &alignment, sizeof alignment));
  }
  // The heuristic takes the bias's alignment from its address, which it does not follow.
  const auto* bias = reinterpret_cast<const void*>(kDeviceAlignment);  // NOLINT(performance-no-int-to-ptr)
  HR_ASSIGN_OR_RETURN(const Matmul matmul, DescribeProduct(job, bias));
  std::array<cublasLtMatmulHeuristicResult_t, kMostAlgorithms> choices = {};
  int count = 0;
  HR_CUDA(cublasLtMatmulAlgoGetHeuristic(lane.cublas(), matmul.operation.get(), matmul.a.get(), matmul.b.get(),
                                         matmul.d.get(), matmul.d.get(), preference.get(), kMostAlgorithms,
                                         choices.data(), &count));
  for (int i = 0; i < count; ++i) {
    if (choices[i].state == CUBLAS_STATUS_SUCCESS) routines.push_back(RoutineOf(job, choices[i]));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Matmul> DescribeProduct(const gpu::Product& job, const void* bias) {
  if ((job.dtype != kFloat && job.dtype != kDouble) || std::max({job.batch, job.m, job.n, job.k}) > INT_MAX) {
    return absl::UnimplementedError("cuBLASLt does not take such types or sizes");
  }
  const cudaDataType_t type = job.dtype == kDouble ? CUDA_R_64F : CUDA_R_32F;
  Matmul matmul;
  HR_CUDA(cublasLtMatmulDescCreate(matmul.operation.out(), ComputeType(job), type));
  cublasLtMatmulDesc_t operation = matmul.operation.get();
  HR_RETURN_IF_ERROR(
      Set<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSA, job.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
  HR_RETURN_IF_ERROR(
      Set<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSB, job.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
  HR_RETURN_IF_ERROR(Set<uint32_t>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, Epilogue(job)));
  if (job.bias) HR_RETURN_IF_ERROR(Set<const void*>(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias));
  HR_ASSIGN_OR_RETURN(matmul.a, LayoutOf(job.a, type, job.batch));
  HR_ASSIGN_OR_RETURN(matmul.b, LayoutOf(job.b, type, job.batch));
  HR_ASSIGN_OR_RETURN(matmul.d, LayoutOf({false, job.m, job.n, job.m * job.n}, type, job.batch));
  return matmul;
}

absl::StatusOr<std::vector<Routine>> ProposeProducts(const gpu::Product& job, const Lane& lane) {
  std::vector<Routine> routines;
  absl::Status status = AddAlgorithms(job, lane, routines);
  // TF32 is at least as exact as either half type, and for float operands it has more kernels.
  if (job.dtype == kFloat && job.precision > Precision::kTf32) {
    gpu::Product finer = job;
    finer.precision = Precision::kTf32;
    status.Update(AddAlgorithms(finer, lane, routines));
  }
  if (routines.empty()) HR_RETURN_IF_ERROR(status);
  return routines;
}

}  // namespace hr::cuda
