#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <span>

#include <lamina/backends/cpu/detail/kernels/byte_blocks.hpp>
#include <lamina/backends/cpu/detail/kernels/product_tasks.hpp>

#ifdef LAMINA_CPU_AMX

// Brings inputs and weights of every format into the pairs of BF16 values that MatrixUnit multiplies. A block of 32
// columns becomes `kTerms` of its steps.
namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

inline constexpr Index kSide = MatrixUnit::kSide;
inline constexpr Index kStepWords = MatrixUnit::kStep * kSide;

/// `count` runs of `bytes` bytes, `stride` apart.
struct ByteRuns {
  const std::byte* first = nullptr;
  Index stride = 0;
  Index count = 0;
  Index bytes = 0;
};

/// Up to 32 values as their nearest BF16 values, and with `Rest`, what that leaves of them.
template <bool Rest, class T>
LAMINA_INLINE Floats round_block(const T* from, Index count) {
  Floats first = load(from, count);
  Floats second = count > kLanes ? load(from + kLanes, count - kLanes) : Floats(0.0F);
  if constexpr (Rest) {
    const auto nearest = std::bit_cast<std::array<BFloat, kBlock>>(BFloatPairs::round(first, second));
    first -= load(nearest.data());
    second -= load(nearest.data() + kLanes);
  }
  return BFloatPairs::round(first, second);
}

/// With one term, the weights are BF16 and the input is rounded to that. With three, both are split into a BF16 value
/// and a rest, and only the product of the rests is left out, so about 16 bits of each count.
template <int Terms>
struct DenseOperands {
  static constexpr Index kTerms = Terms;
  const Matrix& weights;

  Index blocks() const { return ceil_div(weights.cols(), kBlock); }

  [[gnu::flatten]] void arrange(std::span<const float> row, float* out) const {
    for (Index col = 0; col < std::ssize(row); col += kBlock, out += Terms * kLanes) {
      const Floats nearest = round_block<false>(&row[col], std::ssize(row) - col);
      store(out, nearest);
      if constexpr (Terms == 3) {
        store(out + kLanes, round_block<true>(&row[col], std::ssize(row) - col));
        store(out + 2 * kLanes, nearest);
      }
    }
  }

  ByteRuns source(Index output, Index block, Index count) const {
    const Index size = weights.bytes() / weights.rows() / weights.cols();
    return {weights.dense_bytes() + (output * weights.cols() + block * kBlock) * size, weights.cols() * size,
            std::min(kSide, weights.rows() - output), count * kBlock * size};
  }

  /// The last row of the weights stands in for those beyond it.
  void fill(Index output, Index block, Index count, float* tile) const {
    visit_dense(weights, [&]<class T>(Strided<const T> rows) __attribute__((flatten)) {
      for (Index half = 0; half < kSide; half += kLanes) {
        const T* from[kLanes];
        for (Index at = 0; at < kLanes; ++at) from[at] = rows[std::min(output + half + at, weights.rows() - 1)];
        for (Index at = 0; at < count; ++at) {
          const Index col = (block + at) * kBlock;
          float* to = tile + at * Terms * kStepWords + half;
          if (col + kBlock <= weights.cols()) {
            fill_block(from, col, to);
          } else {
            T padded[kLanes][kBlock]{};
            const T* ends[kLanes];
            for (Index row = 0; row < kLanes; ++row) {
              std::memcpy(padded[row], from[row] + col, (weights.cols() - col) * sizeof(T));
              ends[row] = padded[row];
            }
            fill_block(ends, 0, to);
          }
        }
      }
    });
  }

 private:
  template <class T>
  static void fill_block(const T* const (&rows)[kLanes], Index col, float* to) {
    const auto put = [&](Index first, Index last, auto pairs_of) {
      Floats square[kLanes];
      LAMINA_UNROLL
      for (int at = 0; at < kLanes; ++at) square[at] = pairs_of(rows[at] + col);
      transpose(square);
      for (Index term = first; term <= last; ++term) {
        LAMINA_UNROLL
        for (int at = 0; at < kLanes; ++at) store(to + term * kStepWords + at * kSide, square[at]);
      }
    };
    if constexpr (Terms == 3) {
      put(0, 1, [](const T* from) { return round_block<false>(from, kBlock); });
      put(2, 2, [](const T* from) { return round_block<true>(from, kBlock); });
    } else if constexpr (std::same_as<T, BFloat>) {
      put(0, 0, [](const T* from) { return load(reinterpret_cast<const float*>(from)); });
    }
  }
};

/// Each weight is rounded to BF16 with its scale, so that no sum has to leave the unit at the end of a group.
struct CodeOperands {
  static constexpr Index kTerms = 1;
  const Matrix& weights;
  const PackedCodes& codes = *codes_of(weights);

  Index blocks() const { return codes.plan().blocks(); }

  [[gnu::flatten]] void arrange(std::span<const float> row, float* out) const {
    for (Index block = 0; block < blocks(); ++block) {
      float x[kBlock];
      gather_block(row, codes, block, x);
      store(out + block * kLanes, round_block<false>(x, kBlock));
    }
  }

  ByteRuns source(Index output, Index block, Index count) const {
    const Index begin = codes.block_offset(block) - codes.header_bytes();
    return {codes.panel(output / kLanes) + begin, codes.panel(1) - codes.panel(0), kSide / kLanes,
            codes.block_offset(block + count - 1) + codes.block_bytes() - begin};
  }

  void fill(Index output, Index block, Index count, float* tile) const {
    visit_bits(codes.bits(), [&](auto bits) __attribute__((flatten)) {
      for (Index at = 0; at < count; ++at) {
        for (Index half = 0; half < kSide; half += kLanes)
          fill_block<bits()>(codes.panel((output + half) / kLanes), block + at, tile + at * kStepWords + half);
      }
    });
  }

 private:
  template <int Bits>
  void fill_block(const std::byte* panel, Index block, float* to) const {
    const std::byte* header = panel + codes.header_offset(codes.group_of(block));
    const std::byte* from = panel + codes.block_offset(block);
    const Floats scales = codes.scales(header);
    const Floats offsets = codes.zeros(header) * scales;
    LAMINA_UNROLL
    for (int step = 0; step < kSteps; ++step) {
      const Ints four = codes_at<Bits>(from, step);
      const auto weight = [&](int which) { return fms(byte_as_float(four, which), scales, offsets); };
      store(to + 2 * step * kSide, round_to_pairs(weight(0), weight(1)));
      store(to + (2 * step + 1) * kSide, round_to_pairs(weight(2), weight(3)));
    }
  }
};

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
#endif
