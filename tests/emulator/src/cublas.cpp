// cuBLAS handles, and the checks of a product's arguments.
#include <algorithm>
#include <cstdint>

#include "allocations.hpp"
#include "cublas.hpp"
#include "streams.hpp"

using namespace lamina::emulator;

namespace {

using Contexts = Handles<cublasContext>;

bool sums_in_half(cublasComputeType_t compute) {
  return compute == CUBLAS_COMPUTE_16F || compute == CUBLAS_COMPUTE_16F_PEDANTIC;
}

}  // namespace

namespace lamina::emulator {

cublasStatus_t blas_status(cudaError_t status) {
  switch (status) {
    case cudaSuccess:
      return CUBLAS_STATUS_SUCCESS;
    case cudaErrorInvalidValue:
      return CUBLAS_STATUS_INVALID_VALUE;
    case cudaErrorNotSupported:
      return CUBLAS_STATUS_NOT_SUPPORTED;
    case cudaErrorInsufficientDriver:
    case cudaErrorNoDevice:
    case cudaErrorInvalidResourceHandle:
      return CUBLAS_STATUS_NOT_INITIALIZED;
    default:
      return CUBLAS_STATUS_EXECUTION_FAILED;
  }
}

Operand operand(const void* data, cudaDataType type, int rows, int columns, int leading, cublasOperation_t operation) {
  const Operand m{data, type, rows, columns, leading, operation != CUBLAS_OP_N};
  require(operation <= CUBLAS_OP_C && rows >= 0 && columns >= 0 && leading >= std::max(1, m.stored_rows()));
  return m;
}

Rounding input_rounding(cublasComputeType_t compute, cublasMath_t math, cudaDataType input, cudaDataType output) {
  const auto only_if = [](bool supported, Rounding rounding) {
    require(supported, cudaErrorNotSupported);
    return rounding;
  };
  if (sums_in_half(compute)) return only_if(input == CUDA_R_16F && output == CUDA_R_16F, Rounding::f32);
  const bool all_f32 = input == CUDA_R_32F && output == CUDA_R_32F;
  const bool narrow = (input == CUDA_R_16F || input == CUDA_R_16BF) && (output == input || output == CUDA_R_32F);
  const bool tf32 = all_f32 && (math & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) == CUBLAS_TF32_TENSOR_OP_MATH;
  switch (compute) {
    case CUBLAS_COMPUTE_32F:
      return only_if(all_f32 || narrow, tf32 ? Rounding::tf32 : Rounding::f32);
    case CUBLAS_COMPUTE_32F_PEDANTIC:
      return only_if(all_f32 || narrow, Rounding::f32);
    case CUBLAS_COMPUTE_32F_FAST_TF32:
      return only_if(all_f32, Rounding::tf32);
    case CUBLAS_COMPUTE_32F_FAST_16F:
      return only_if(all_f32, Rounding::f16);
    case CUBLAS_COMPUTE_32F_FAST_16BF:
      return only_if(all_f32, Rounding::bf16);
    default:
      throw Refusal{cudaErrorNotSupported};
  }
}

}  // namespace lamina::emulator

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return blas_call([&] {
    forbid_unsafe_call();
    *handle = Contexts::create();
  });
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  return blas_call([&] {
    Contexts::destroy(handle);
    synchronise_device();
  });
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return with_context(handle, [&](cublasContext& context) { context.stream = stream; });
}

cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t* stream) {
  return with_context(handle, [&](const cublasContext& context) { *stream = context.stream; });
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t math) {
  return with_context(handle, [&](cublasContext& context) { context.math = math; });
}

cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t* math) {
  return with_context(handle, [&](const cublasContext& context) { *math = context.math; });
}

cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
  return with_context(handle,
                      [&](const cublasContext&) { require(mode == CUBLAS_POINTER_MODE_HOST, cudaErrorNotSupported); });
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  return with_context(handle, [&](const cublasContext&) {
    require(reinterpret_cast<std::uintptr_t>(workspace) % 256 == 0 && (bytes == 0 || is_allocated(workspace, bytes)));
  });
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                            const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  return with_context(handle, [&](const cublasContext& context) {
    require(alpha && beta && space_of(alpha) != Space::device && space_of(beta) != Space::device);
    require(a_type == b_type, cudaErrorNotSupported);
    const cudaDataType scalar = sums_in_half(compute) ? CUDA_R_16F : CUDA_R_32F;
    const Gemm gemm{.a = operand(a, a_type, m, k, lda, op_a),
                    .b = operand(b, b_type, k, n, ldb, op_b),
                    .c = operand(c, c_type, m, n, ldc, CUBLAS_OP_N),
                    .alpha = load_element(alpha, scalar, 0),
                    .beta = load_element(beta, scalar, 0),
                    .inputs = input_rounding(compute, context.math, a_type, c_type),
                    .sums = sums_in_half(compute) ? Rounding::f16 : Rounding::f32};
    if (m > 0 && n > 0) stream_of(context.stream).submit([gemm] { run_gemm(gemm); });
  });
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                           const float* alpha, const float* a, int lda, const float* b, int ldb, const float* beta,
                           float* c, int ldc) {
  return cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, CUDA_R_32F, lda, b, CUDA_R_32F, ldb, beta, c, CUDA_R_32F,
                      ldc, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}
