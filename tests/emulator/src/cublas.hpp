// What cuBLAS and cuBLASLt share.
#pragma once

#include <cublas_v2.h>

#include "device.hpp"
#include "gemm.hpp"
#include "handles.hpp"

/// A handle of either library, since one of cuBLAS's serves as one of cuBLASLt's.
struct cublasContext {
  cudaStream_t stream = nullptr;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
};

namespace lamina::emulator {

cublasStatus_t blas_status(cudaError_t status);

template <class Body>
cublasStatus_t blas_call(const Body& body) {
  return blas_status(guarded(body));
}

template <class Body>
cublasStatus_t with_context(cublasHandle_t handle, const Body& body) {
  return blas_call([&] { body(*Handles<cublasContext>::get(handle)); });
}

/// Checks the sizes, which are those after the operation.
Operand operand(const void* data, cudaDataType type, int rows, int columns, int leading, cublasOperation_t operation);

/// Checks the types against the documented table, and gives the least precision that the call allows its inputs.
Rounding input_rounding(cublasComputeType_t compute, cublasMath_t math, cudaDataType input, cudaDataType output);

}  // namespace lamina::emulator
