// Products by cuBLASLt.
#pragma once

#include <vector>

#include "ops/cuda/lane.h"
#include "ops/gpu/product_kernels.h"

namespace hr::cuda {

struct Matmul {
  using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation;
  Layout a, b, d;
};

// Needs no GPU. kUnimplemented for integers, and for sizes that an int cannot hold.
absl::StatusOr<Matmul> DescribeProduct(const gpu::Product& job, const void* bias);

absl::StatusOr<std::vector<Routine>> ProposeProducts(const gpu::Product& job, const Lane& lane);

}  // namespace hr::cuda
