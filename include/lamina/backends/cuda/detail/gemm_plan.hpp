#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <cublasLt.h>

#include <lamina/backends/cuda/detail/runtime.hpp>

// y = x W^T through cuBLASLt, which is column-major, so that to it the product is y^T = W x^T.
namespace lamina::detail::gpu {

/// How a matrix lies in memory.
struct GemmLayout {
  int stride;
  std::uint32_t alignment;  ///< In bytes, of every row.

  auto operator<=>(const GemmLayout&) const = default;
};

/// All that the choice of an algorithm depends on.
struct GemmShape {
  cudaDataType type;  ///< Of x and W.
  cublasComputeType_t compute;
  int rows, outputs, depth;
  GemmLayout y, x, weights;
  std::uint32_t bias_alignment;  ///< 0 without a bias.

  auto operator<=>(const GemmShape&) const = default;
};

struct GemmOperands {
  float* y;
  const void* x;
  const void* weights;
  const float* bias;
  float beta;  ///< The factor of what y holds.
};

/// The descriptors of one shape, and the algorithm that cuBLASLt expects to be the fastest for it, if it has any.
class GemmPlan {
 public:
  GemmPlan(cublasHandle_t blas, const GemmShape& shape, const float* bias, DeviceView<std::byte> workspace)
      : weights_(describe(shape.type, shape.depth, shape.outputs, shape.weights)),
        x_(describe(shape.type, shape.depth, shape.rows, shape.x)),
        y_(describe(CUDA_R_32F, shape.outputs, shape.rows, shape.y)),
        workspace_(workspace) {
    cublasLtMatmulDesc_t product = nullptr;
    check(cublasLtMatmulDescCreate(&product, shape.compute, CUDA_R_32F), kAction);
    product_.reset(product);
    set(CUBLASLT_MATMUL_DESC_TRANSA, std::int32_t{CUBLAS_OP_T});
    if (bias != nullptr) {
      set(CUBLASLT_MATMUL_DESC_EPILOGUE, std::uint32_t{CUBLASLT_EPILOGUE_BIAS});
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);  // The heuristics look at its alignment.
    }
    algorithm_ = choose(blas, shape);
  }

  /// False, with nothing submitted, if cuBLASLt cannot do it.
  bool submit(cublasHandle_t blas, const GemmOperands& at, cudaStream_t stream) {
    if (!algorithm_) return false;
    if (at.bias != nullptr) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, at.bias);
    const float one = 1.0F;
    const cublasStatus_t status =
        cublasLtMatmul(light(blas), product_.get(), &one, at.weights, weights_.get(), at.x, x_.get(), &at.beta, at.y,
                       y_.get(), at.y, y_.get(), &*algorithm_, workspace_.data(), workspace_.size(), stream);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) {
      algorithm_.reset();  // The heuristics can offer what the product then declines.
      return false;
    }
    check(status, "multiply with cuBLASLt");
    return true;
  }

 private:
  struct Algorithm : cublasLtMatmulAlgo_t {};  // nvcc 13.0 fails on an optional of a struct that only a typedef names.
  using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;
  static constexpr const char* kAction = "plan a product for cuBLASLt";

  /// A cuBLAS handle is documented to serve as one of cuBLASLt's.
  static cublasLtHandle_t light(cublasHandle_t blas) { return reinterpret_cast<cublasLtHandle_t>(blas); }

  static Layout describe(cudaDataType type, int length, int count, GemmLayout layout) {
    cublasLtMatrixLayout_t described = nullptr;
    check(cublasLtMatrixLayoutCreate(&described, type, length, count, layout.stride), kAction);
    return Layout(described);
  }

  template <class T>
  void set(cublasLtMatmulDescAttributes_t attribute, T value) {
    check(cublasLtMatmulDescSetAttribute(product_.get(), attribute, static_cast<const void*>(&value), sizeof(T)),
          kAction);
  }

  std::optional<Algorithm> choose(cublasHandle_t blas, const GemmShape& shape) const {
    cublasLtMatmulPreference_t wishes = nullptr;
    check(cublasLtMatmulPreferenceCreate(&wishes), kAction);
    const Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> owner(wishes);
    const auto wish = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      check(cublasLtMatmulPreferenceSetAttribute(wishes, attribute, &value, sizeof value), kAction);
    };
    wish(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, static_cast<std::uint64_t>(workspace_.size()));
    wish(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, shape.weights.alignment);
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, shape.x.alignment);
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, shape.y.alignment);
    wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, shape.y.alignment);

    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(light(blas), product_.get(), weights_.get(), x_.get(),
                                                                 y_.get(), y_.get(), wishes, 1, &best, &found);
    if (status != CUBLAS_STATUS_SUCCESS || found == 0 || best.state != CUBLAS_STATUS_SUCCESS) return std::nullopt;
    return Algorithm{best.algo};
  }

  Layout weights_, x_, y_;
  DeviceView<std::byte> workspace_;
  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> product_;
  std::optional<Algorithm> algorithm_;
};

}  // namespace lamina::detail::gpu
