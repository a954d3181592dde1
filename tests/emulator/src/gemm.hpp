// The matrix product behind the cuBLAS calls.
#pragma once

#include <cstddef>

#include <library_types.h>

namespace lamina::emulator {

/// A column-major matrix, with the size that it has after any transposition.
struct Operand {
  const void* data;
  cudaDataType type;
  int rows, columns, leading;
  bool transposed;

  int stored_rows() const { return transposed ? columns : rows; }
};

/// What a value is rounded to.
enum class Rounding { f32, tf32, f16, bf16 };

struct Gemm {
  Operand a, b, c;
  float alpha, beta;
  Rounding inputs, sums;
  const float* bias = nullptr;  ///< one for each row of c
};

/// c = alpha a b + beta c + bias. Records a fault if an operand is misaligned or is not within an allocation.
void run_gemm(const Gemm& gemm);

float load_element(const void* data, cudaDataType type, std::size_t index);

}  // namespace lamina::emulator
