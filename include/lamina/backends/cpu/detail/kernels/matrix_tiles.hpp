#pragma once

#include <algorithm>

#include <lamina/backends/cpu/detail/kernels/matrix_operands.hpp>

#ifdef LAMINA_CPU_AMX

// Weights of any format times many rows, on the matrix unit. A tile of 32 outputs is brought into the L1 cache as BF16,
// and meets every row there while the next is fetched.
namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

inline constexpr Index kMatrixSteps = 16;

/// A task reads all its rows of the input, perhaps from beyond the L2 cache, so it needs many outputs.
inline constexpr TaskWidth kMatrixWidth{kSide, 256, 512};

/// Asks for some lines into the L2 cache at each call, and for all within `calls`.
class Fetcher {
 public:
  Fetcher(ByteRuns runs, Index calls)
      : runs_(runs), lines_a_call_(ceil_div(runs.count * (runs.bytes / kCacheLine + 1), calls)) {}

  LAMINA_INLINE void operator()() {
    for (Index line = 0; line < lines_a_call_ && runs_.count > 0; ++line) {
      __builtin_prefetch(runs_.first + at_, 0, 2);
      at_ += kCacheLine;
      if (at_ <= runs_.bytes) continue;
      at_ = 0;
      if (--runs_.count > 0) runs_.first += runs_.stride;
    }
  }

 private:
  ByteRuns runs_;
  Index lines_a_call_;
  Index at_ = 0;
};

/// `x` holds the share's rows, padded to a multiple of 32. `sums` is [outputs / 32, those rows, 32].
template <class Operands>
void matrix_share(const Share& share, Strided<const float> x, float* sums) {
  constexpr Index depth = kMatrixSteps / Operands::kTerms;
  const Operands operands{*share.product.weights};
  const Index blocks = operands.blocks();
  const Index rows = round_up(share.rows, kSide);
  const MatrixUnit unit;
  alignas(kCacheLine) float tile[kMatrixSteps * kStepWords];
  for (Index block = 0; block < blocks; block += depth) {
    const Index count = std::min(depth, blocks - block);
    const Index steps = count * Operands::kTerms;
    for (Index output = 0; output < share.outputs; output += kSide) {
      operands.fill(share.first_output + output, block, count, tile);
      const bool wraps = output + kSide >= share.outputs;
      const Index next = wraps ? block + depth : block;
      const Index next_output = share.first_output + (wraps ? 0 : output + kSide);
      Fetcher fetch(next < blocks ? operands.source(next_output, next, std::min(depth, blocks - next)) : ByteRuns{},
                    rows / kSide * steps);
      for (Index row = 0; row < rows; row += kSide) {
        unit.multiply(sums + output * rows + row * kSide, block == 0, x[row] + block * Operands::kTerms * kLanes,
                      x.stride, tile, steps, fetch);
      }
    }
  }
  for (Index row = 0; row < share.rows; ++row) {
    for_each_vector(share.outputs, [&](Index at, Index count) {
      share.finish(row, at, load(sums + at / kSide * kSide * rows + row * kSide + at % kSide), count);
    });
  }
}

/// All the products must arrange their input alike.
template <class Operands>
void multiply_on_matrix_unit(Cpu& cpu, const Products& products) {
  const HostInput x = products.x;
  const Operands operands{*products.each[0].weights};
  const Index slab = round_up(std::min(slab_rows(x.cols()), x.rows()), kSide);
  const Index width = (operands.blocks() * Operands::kTerms | 1) * kLanes;  // Off the cache's period.
  const HostTensor<> arranged = scratch(cpu, slab, width);
  const HostTensor<> sums = scratch(cpu, cpu.threads().size(), std::min(slab, kShareRows) * kMatrixWidth.most);
  for (Index first = 0; first < x.rows(); first += slab) {
    const Index rows = std::min(slab, x.rows() - first);
    for_each_row(cpu, round_up(rows, kSide), x.cols(), [&](Index row) {
      const std::span<float> out = arranged.row(row);
      row < rows ? operands.arrange(x.row(first + row), out.data()) : void(std::ranges::fill(out, 0.0F));
    });
    for_each_share(cpu, products, first, rows, kMatrixWidth, [&](const Share& share, int thread) {
      matrix_share<Operands>(share, {arranged.row(share.first_row - first).data(), width}, sums.row(thread).data());
    });
  }
}

/// Converting the weights costs the same however few rows use them, so the rows must fill the unit at least once.
inline bool suits_matrix_unit(const Products& products) {
  return products.x.rows() >= kSide && !products.keep_float32 && MatrixUnit::granted();
}

inline void multiply_on_matrix_unit(Cpu& cpu, const Products& products) {
  const PackedCodes* codes = codes_of(*products.each[0].weights);
  if (codes == nullptr) {
    if (products.all_bf16()) return multiply_on_matrix_unit<DenseOperands<1>>(cpu, products);
    return multiply_on_matrix_unit<DenseOperands<3>>(cpu, products);
  }
  const auto alike = [&](const Product<Cpu>& product) { return share_input(*codes, *codes_of(*product.weights)); };
  if (std::ranges::all_of(products.each, alike)) return multiply_on_matrix_unit<CodeOperands>(cpu, products);
  for (const Product<Cpu>& product : products.each)
    multiply_on_matrix_unit<CodeOperands>(cpu, {{&product, 1}, products.x, products.accumulate});
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
#endif
