// cuBLASLt's descriptors, heuristics and product, with float32 scalars and in place only.
#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <cstdint>
#include <cstring>

#include <cublasLt.h>

#include "allocations.hpp"
#include "cublas.hpp"
#include "streams.hpp"

using namespace lamina::emulator;

namespace {

constexpr std::uint32_t vector_bytes = 16;

struct Layout {
  cudaDataType type;
  int rows, columns, leading;
};

struct Product {
  cublasComputeType_t compute;
  std::int32_t transposes[2] = {CUBLAS_OP_N, CUBLAS_OP_N};
  std::uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const float* bias = nullptr;
};

struct Preference {
  std::uint64_t workspace_bytes = 0;
  std::uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::array<std::uint32_t, 4> alignments{256, 256, 256, 256};  ///< of A, B, C and D
};

/// The heuristics take all that the preference offers, and the product holds the caller to it.
struct Algorithm {
  Preference offered;
  std::array<int, 3> sizes;
};
static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

template <class T>
T& object(void* handle) {
  return *Handles<T>::get(static_cast<T*>(handle));
}

template <class T, class Opaque>
void create(Opaque** handle, const T& value) {
  *handle = reinterpret_cast<Opaque*>(Handles<T>::create(value));
}

template <class T>
cublasStatus_t destroy(void* handle) {
  return blas_call([&] { Handles<T>::destroy(static_cast<T*>(handle)); });
}

template <class T>
void assign(T& field, const void* value, std::size_t bytes) {
  require(value && bytes == sizeof(T));
  std::memcpy(static_cast<void*>(&field), value, bytes);
}

Operand operand_of(const void* data, cublasLtMatrixLayout_t handle, std::int32_t operation) {
  const Layout& m = object<Layout>(handle);
  const bool plain = operation == CUBLAS_OP_N;
  return operand(data, m.type, plain ? m.rows : m.columns, plain ? m.columns : m.rows, m.leading,
                 static_cast<cublasOperation_t>(operation));
}

/// The product that the descriptors mean, still without its data.
Gemm describe(const Product& product, cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c,
              cublasLtMatrixLayout_t d) {
  Gemm gemm{.a = operand_of(nullptr, a, product.transposes[0]),
            .b = operand_of(nullptr, b, product.transposes[1]),
            .c = operand_of(nullptr, c, CUBLAS_OP_N),
            .sums = Rounding::f32};
  require(gemm.a.columns == gemm.b.rows && gemm.a.rows == gemm.c.rows && gemm.b.columns == gemm.c.columns);
  require(c == d && gemm.a.type == gemm.b.type, cudaErrorNotSupported);
  gemm.inputs = input_rounding(product.compute, CUBLAS_DEFAULT_MATH, gemm.a.type, gemm.c.type);
  if (product.epilogue == CUBLASLT_EPILOGUE_DEFAULT) return gemm;
  require(product.epilogue == CUBLASLT_EPILOGUE_BIAS && gemm.c.type == CUDA_R_32F, cudaErrorNotSupported);
  require(product.bias != nullptr);
  gemm.bias = product.bias;
  return gemm;
}

std::array<int, 3> sizes_of(const Gemm& gemm) { return {gemm.c.rows, gemm.c.columns, gemm.a.columns}; }

bool aligned(const void* address, std::uint32_t bytes) {
  return reinterpret_cast<std::uintptr_t>(address) % bytes == 0;
}

}  // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return cublasCreate(reinterpret_cast<cublasHandle_t*>(handle));
}
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return cublasDestroy(reinterpret_cast<cublasHandle_t>(handle));
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* handle, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
  return blas_call([&] {
    require(rows > 0 && columns > 0 && leading >= 0 &&
            std::max({rows, columns, static_cast<uint64_t>(leading)}) <= INT_MAX);
    create(handle, Layout{type, static_cast<int>(rows), static_cast<int>(columns), static_cast<int>(leading)});
  });
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* handle, cublasComputeType_t compute,
                                        cudaDataType scalars) {
  return blas_call([&] {
    require(scalars == CUDA_R_32F, cudaErrorNotSupported);
    create(handle, Product{compute});
  });
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* handle) {
  return blas_call([&] { create(handle, Preference{}); });
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t handle) { return destroy<Layout>(handle); }
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t handle) { return destroy<Product>(handle); }
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t handle) {
  return destroy<Preference>(handle);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle, cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes) {
  return blas_call([&] {
    auto& product = object<Product>(handle);
    if (attribute == CUBLASLT_MATMUL_DESC_TRANSA) return assign(product.transposes[0], value, bytes);
    if (attribute == CUBLASLT_MATMUL_DESC_TRANSB) return assign(product.transposes[1], value, bytes);
    if (attribute == CUBLASLT_MATMUL_DESC_EPILOGUE) return assign(product.epilogue, value, bytes);
    require(attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER, cudaErrorNotSupported);
    assign(product.bias, value, bytes);
  });
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t attribute, const void* value,
                                                    size_t bytes) {
  return blas_call([&] {
    auto& preference = object<Preference>(handle);
    if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) return assign(preference.workspace_bytes, value, bytes);
    if (attribute == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) return assign(preference.reductions, value, bytes);
    const int matrix = attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
    require(matrix >= 0 && matrix < 4, cudaErrorNotSupported);
    assign(preference.alignments[matrix], value, bytes);
  });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t product,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t* results, int* found) {
  return with_context(reinterpret_cast<cublasHandle_t>(handle), [&](const cublasContext&) {
    const Algorithm algorithm{object<Preference>(preference), sizes_of(describe(object<Product>(product), a, b, c, d))};
    require(wanted > 0 && std::ranges::all_of(algorithm.offered.alignments, std::has_single_bit<std::uint32_t>));
    ++device().counters.heuristics;
    *found = 0;
    require(device().settings.cublas_lt != Cooperation::no_algorithms, cudaErrorNotSupported);
    results[(*found)++] = {.workspaceSize = algorithm.offered.workspace_bytes, .state = CUBLAS_STATUS_SUCCESS};
    std::memcpy(&results->algo, &algorithm, sizeof algorithm);
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t product, const void* alpha, const void* a,
                              cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout,
                              const void* beta, const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* chosen, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  return with_context(reinterpret_cast<cublasHandle_t>(handle), [&](const cublasContext&) {
    require(chosen && c == d && device().settings.cublas_lt == Cooperation::full, cudaErrorNotSupported);
    require(alpha && beta && space_of(alpha) != Space::device && space_of(beta) != Space::device);
    Gemm gemm = describe(object<Product>(product), a_layout, b_layout, c_layout, d_layout);
    gemm.a.data = a;
    gemm.b.data = b;
    gemm.c.data = c;
    gemm.alpha = load_element(alpha, CUDA_R_32F, 0);
    gemm.beta = load_element(beta, CUDA_R_32F, 0);

    Algorithm algorithm{};
    std::memcpy(static_cast<void*>(&algorithm), chosen, sizeof algorithm);
    require(algorithm.sizes == sizes_of(gemm) && workspace_bytes >= algorithm.offered.workspace_bytes);
    require(aligned(workspace, 256) && (workspace_bytes == 0 || is_allocated(workspace, workspace_bytes)));
    const std::array<const void*, 4> matrices{a, b, c, d};
    const bool fits =
        std::ranges::equal(matrices, algorithm.offered.alignments, aligned) && aligned(gemm.bias, vector_bytes);
    stream_of(stream).submit([gemm, fits] {
      fits ? run_gemm(gemm)
           : record_fault(cudaErrorMisalignedAddress, "an operand is less aligned than its cuBLASLt algorithm needs");
    });
  });
}
