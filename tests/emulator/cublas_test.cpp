#include <cstdint>
#include <thread>

#include <cublasLt.h>
#include <cublas_v2.h>

#include "fixture.hpp"

namespace lamina::emulator::test {
namespace {

struct Blas {
  Session session;
  cublasHandle_t handle = nullptr;
  float one = 1, zero = 0;

  Blas() { REQUIRE(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS); }
  ~Blas() { cublasDestroy(handle); }

  /// The product of two 1 x 1 matrices.
  cublasStatus_t multiply(const void* a, const void* b, cudaDataType in, void* c, cudaDataType out,
                          cublasComputeType_t compute) const {
    return cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, a, in, 1, b, in, 1, &zero, c, out, 1, compute,
                        CUBLAS_GEMM_DEFAULT);
  }
};

TEST_CASE_FIXTURE(Blas, "products are column-major, with leading dimensions, on the handle's stream") {
  const OwnStream stream;
  const Buffer<float> a({1, 2, 3, 99, 4, 5, 6}), b({1, 0, 2, 1, 1, 1}), c({1, 1, 9, 1, 1});
  const float two = 2;
  const auto product = [&](cublasOperation_t op_b, int lda, int ldb) {
    return cublasSgemm(handle, CUBLAS_OP_T, op_b, 2, 2, 3, &two, a, lda, b, ldb, &one, c, 3);
  };
  cublasSetStream(handle, stream);
  CHECK(product(CUBLAS_OP_N, 4, 3) == CUBLAS_STATUS_SUCCESS);
  CHECK(c.read()[0] == 1);
  ok(cudaStreamSynchronize(stream));
  CHECK(c.read() == std::vector<float>{15, 33, 9, 13, 31});
  CHECK(product(CUBLAS_OP_T, 4, 2) == CUBLAS_STATUS_SUCCESS);
  ok(cudaStreamSynchronize(stream));
  CHECK(c.read() == std::vector<float>{31, 73, 9, 23, 53});

  CHECK(product(CUBLAS_OP_N, 2, 3) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK(product(CUBLAS_OP_N, 4, 2) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK(cublasSetWorkspace(handle, a + 1, 4) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK(product(CUBLAS_OP_N, 5, 3) == CUBLAS_STATUS_SUCCESS);
  check_fault(cudaErrorIllegalAddress, "operand A needs 32 bytes");
}

TEST_CASE_FIXTURE(Blas, "the compute type and the math mode set the precision") {
  const float fine = 1 + 0x1p-9F + 0x1p-20F;
  const Buffer<float> a(std::vector{fine}), b(std::vector{1.0F}), c(1);
  const auto product = [&](cublasComputeType_t compute) {
    CHECK(multiply(a, b, CUDA_R_32F, c, CUDA_R_32F, compute) == CUBLAS_STATUS_SUCCESS);
    return c.read()[0];
  };
  CHECK(product(CUBLAS_COMPUTE_32F) == fine);
  CHECK(product(CUBLAS_COMPUTE_32F_FAST_TF32) == 1 + 0x1p-9F);
  CHECK(product(CUBLAS_COMPUTE_32F_FAST_16BF) == 1);
  cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH);
  CHECK(product(CUBLAS_COMPUTE_32F) == 1 + 0x1p-9F);
  CHECK(product(CUBLAS_COMPUTE_32F_PEDANTIC) == fine);
}

TEST_CASE_FIXTURE(Blas, "16-bit inputs work in the documented combinations only") {
  const Buffer<__half> f16(std::vector{__float2half(3)});
  const Buffer<__nv_bfloat16> bf16(std::vector{__float2bfloat16(5)});
  const Buffer<float> f32(1);
  CHECK(multiply(f16, f16, CUDA_R_16F, f32, CUDA_R_32F, CUBLAS_COMPUTE_32F) == CUBLAS_STATUS_SUCCESS);
  CHECK(f32.read()[0] == 9);
  CHECK(multiply(bf16, bf16, CUDA_R_16BF, bf16, CUDA_R_16BF, CUBLAS_COMPUTE_32F) == CUBLAS_STATUS_SUCCESS);
  CHECK(__bfloat162float(bf16.read()[0]) == 25);
  CHECK(multiply(bf16, bf16, CUDA_R_16BF, f16, CUDA_R_16F, CUBLAS_COMPUTE_32F) == CUBLAS_STATUS_NOT_SUPPORTED);
  CHECK(multiply(f16, f16, CUDA_R_16F, f32, CUDA_R_32F, CUBLAS_COMPUTE_16F) == CUBLAS_STATUS_NOT_SUPPORTED);
}

TEST_CASE_FIXTURE(Blas, "cuBLASLt adds a bias, and holds the caller to the alignment that its heuristics were told") {
  const Buffer<float> a({1, 2}), b({3, 5}), c({10, 10}), bias({100, 200});
  const float* bias_address = bias;
  const std::uint32_t epilogue = CUBLASLT_EPILOGUE_BIAS, alignment = 4;
  const auto light = reinterpret_cast<cublasLtHandle_t>(handle);
  cublasLtMatrixLayout_t column = nullptr, scalar = nullptr;
  cublasLtMatmulDesc_t product = nullptr;
  cublasLtMatmulPreference_t preference = nullptr;
  cublasLtMatrixLayoutCreate(&column, CUDA_R_32F, 2, 1, 2);
  cublasLtMatrixLayoutCreate(&scalar, CUDA_R_32F, 1, 1, 1);
  cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  cublasLtMatmulPreferenceCreate(&preference);
  CHECK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, 2) ==
        CUBLAS_STATUS_INVALID_VALUE);
  cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, 4);
  cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, static_cast<void*>(&bias_address), 8);
  const auto run = [&] {
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    cublasLtMatmulAlgoGetHeuristic(light, product, column, scalar, column, column, preference, 1, &best, &found);
    CHECK(cublasLtMatmul(light, product, &one, a, column, b + 1, scalar, &one, c, column, c, column, &best.algo,
                         nullptr, 0, nullptr) == CUBLAS_STATUS_SUCCESS);
  };
  SUBCASE("told") {
    cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, &alignment, 4);
    run();
    CHECK(c.read() == std::vector<float>{115, 220});
  }
  SUBCASE("not told") {
    run();
    check_fault(cudaErrorMisalignedAddress, "less aligned");
  }
}

TEST_CASE("destroying a handle of either library spoils another thread's capture") {
  const Session session;
  const OwnStream stream;
  cublasHandle_t full = nullptr;
  cublasLtHandle_t light = nullptr;
  cublasCreate(&full);
  cublasLtCreate(&light);
  for (const bool lt : {false, true}) {
    ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    std::thread([&] { lt ? cublasLtDestroy(light) : cublasDestroy(full); }).join();
    cudaGraph_t graph = nullptr;
    CHECK(cudaStreamEndCapture(stream, &graph) == cudaErrorStreamCaptureInvalidated);
  }
}

}  // namespace
}  // namespace lamina::emulator::test
