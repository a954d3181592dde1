#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "allocations.hpp"
#include "device.hpp"
#include "gemm.hpp"

namespace lamina::emulator {
namespace {

float round_to(Rounding format, float value) {
  switch (format) {
    case Rounding::tf32:
      return std::isnan(value) ? value
                               : std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + 0x1000) & ~0x1fffU);
    case Rounding::f16:
      return __half2float(__float2half(value));
    case Rounding::bf16:
      return __bfloat162float(__float2bfloat16(value));
    default:
      return value;
  }
}

std::size_t index_of(const Operand& m, std::size_t row, std::size_t column) {
  return m.transposed ? row * m.leading + column : column * m.leading + row;
}

void store_element(const Operand& m, std::size_t index, float value) {
  void* data = const_cast<void*>(m.data);
  if (m.type == CUDA_R_32F) static_cast<float*>(data)[index] = value;
  if (m.type == CUDA_R_16F) static_cast<__half*>(data)[index] = __float2half(value);
  if (m.type == CUDA_R_16BF) static_cast<__nv_bfloat16*>(data)[index] = __float2bfloat16(value);
}

bool open_operand(const Operand& m, const char* name) {
  if (m.rows == 0 || m.columns == 0) return true;
  const std::size_t size = m.type == CUDA_R_32F ? 4 : 2;
  if (reinterpret_cast<std::uintptr_t>(m.data) % size != 0) {
    record_fault(cudaErrorMisalignedAddress, std::string(name) + " is misaligned");
    return false;
  }
  return open_range(m.data, (index_of(m, m.rows - 1, m.columns - 1) + 1) * size, name);
}

/// The operand as dense column-major floats.
std::vector<float> unpack(const Operand& m, Rounding format) {
  std::vector<float> values;
  values.reserve(static_cast<std::size_t>(m.rows) * m.columns);
  for (int column = 0; column < m.columns; ++column) {
    for (int row = 0; row < m.rows; ++row) {
      values.push_back(round_to(format, load_element(m.data, m.type, index_of(m, row, column))));
    }
  }
  return values;
}

}  // namespace

float load_element(const void* data, cudaDataType type, std::size_t index) {
  if (type == CUDA_R_16F) return __half2float(static_cast<const __half*>(data)[index]);
  if (type == CUDA_R_16BF) return __bfloat162float(static_cast<const __nv_bfloat16*>(data)[index]);
  return static_cast<const float*>(data)[index];
}

void run_gemm(const Gemm& gemm) {
  ++device().counters.gemms;
  if (!device().settings.run_kernels) return;
  begin_kernel(false);
  const Operand& c = gemm.c;
  if (!open_operand(gemm.a, "cuBLAS operand A") || !open_operand(gemm.b, "cuBLAS operand B") ||
      !open_operand(c, "cuBLAS operand C"))
    return;
  if (gemm.bias && !open_range(gemm.bias, c.rows * sizeof(float), "cuBLAS's bias")) return;
  note_kernel_write(c.data);
  const std::vector<float> a = unpack(gemm.a, gemm.inputs), b = unpack(gemm.b, gemm.inputs);
  const std::size_t rows = c.rows, columns = c.columns, depth = gemm.a.columns;
  std::vector<float> sums;
  for (std::size_t j = 0; j < columns; ++j) {
    sums.assign(rows, 0.0F);
    for (std::size_t k = 0; k < depth; ++k) {
      const float factor = b[j * depth + k];
      for (std::size_t i = 0; i < rows; ++i) sums[i] += a[k * rows + i] * factor;
      if (gemm.sums == Rounding::f32) continue;
      for (float& sum : sums) sum = round_to(gemm.sums, sum);
    }
    for (std::size_t i = 0; i < rows; ++i) {
      // With beta zero, C is not read, and may hold anything.
      const float old = gemm.beta == 0 ? 0 : gemm.beta * load_element(c.data, c.type, index_of(c, i, j));
      store_element(c, index_of(c, i, j), gemm.alpha * sums[i] + old + (gemm.bias ? gemm.bias[i] : 0));
    }
  }
}

}  // namespace lamina::emulator
