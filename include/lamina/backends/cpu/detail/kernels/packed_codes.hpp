#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include <lamina/backends/cpu/detail/codes.hpp>
#include <lamina/backends/cpu/detail/kernels/simd.hpp>
#include <lamina/core/grouped_weights.hpp>
#include <lamina/core/tensor.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

inline constexpr Index kBlock = GroupPlan::kBlock;
inline constexpr int kSteps = kBlock / 4;

/// The codes of one step of a block: each lane is an output, and its four bytes are four columns. A block is `Bits`
/// vectors. Codes of 2 or 4 bits share a byte with those of the next steps; a third bit comes from a vector of its own.
template <int Bits>
LAMINA_INLINE Ints codes_at(const std::byte* block, int step) {
  if constexpr (Bits == 3) {
    const Ints high = load_words(block + 2 * sizeof(Ints));
    return codes_at<2>(block, step) | ((step < 2 ? high << (2 - step) : high >> (step - 2)) & Ints(0x04040404));
  } else {
    constexpr int steps_a_byte = 8 / Bits;
    const Ints words = load_words(block + step / steps_a_byte * sizeof(Ints));
    if constexpr (Bits == 8) return words;
    return (words >> (step % steps_a_byte * Bits)) & Ints(0x01010101 * ((1 << Bits % 8) - 1));
  }
}

/// Calls `visit` with the bit width as a constant.
void visit_bits(int bits, auto visit) {
  if (bits == 4) return visit(std::integral_constant<int, 4>{});
  if (bits == 8) return visit(std::integral_constant<int, 8>{});
  if (bits == 3) return visit(std::integral_constant<int, 3>{});
  visit(std::integral_constant<int, 2>{});
}

/// Grouped integers in panels of one output a lane, so that no product needs a sum across lanes. A panel is one run of
/// memory: for each group a header (scales, then zero points unless all are the same) and the group's blocks.
/// 8-bit codes are stored less WideDot::kCodeCentre, and their zero points less WideDot::kZeroCentre.
class PackedCodes final : public Codes {
 public:
  PackedCodes(const GroupedWeights& weights, ThreadPool& threads)
      : plan_(weights),
        bits_(weights.bits),
        half_scales_(weights.half_scales),
        own_zeros_(!weights.shared_zero),
        shared_zero_(static_cast<float>(weights.shared_zero.value_or(0) - centre())),
        scale_bytes_(kLanes * (half_scales_ ? 2 : 4)),
        header_bytes_(scale_bytes_ + (own_zeros_ ? kLanes * 2 : 0)),
        panel_bytes_(plan_.groups() * header_bytes_ + plan_.blocks() * block_bytes()),
        data_(round_up(ceil_div(weights.rows, kLanes), 4), panel_bytes_) {
    for (std::int32_t group = 0; group < plan_.groups(); ++group) {
      group_of_block_.resize(plan_.first_block[group + 1], group);
      plain_blocks_ = plain_blocks_ && plan_.first_block[group + 1] == group + 1;
    }
    for (const float scale : plan_.reordered(weights.column_scales)) column_scales_.push_back(to_half(scale));
    const StoredTensor& words = weights.words;
    const bool from_words = words.size() != 0 && plan_.in_order && bits_ >= 4;
    const auto pack = [&](const CodeTile& tile) {
      pack_headers(tile);
      if (from_words) return pack_words(words, tile.first_output);
      visit_bits(bits_, [&](auto bits) { pack_bytes<bits()>(tile); });
    };
    for_each_tile(weights, threads, !from_words, pack);
  }

  const GroupPlan& plan() const { return plan_; }
  /// Every group is one block, and all have the same zero point, as after quantising on load.
  bool plain_blocks() const { return plain_blocks_; }
  int bits() const { return bits_; }
  /// In the order of the packed columns; empty if there are none.
  std::span<const Half> column_scales() const { return column_scales_; }
  Index bytes() const override { return data_.size() + std::ssize(std::as_bytes(column_scales())); }
  Index header_bytes() const { return header_bytes_; }
  Index block_bytes() const { return bits_ * Index{sizeof(Ints)}; }

  /// The number of panels is a multiple of 4.
  const std::byte* panel(Index index) const { return data_.row(index).data(); }
  Index header_offset(Index group) const { return group * header_bytes_ + plan_.first_block[group] * block_bytes(); }
  Index group_of(Index block) const { return group_of_block_[block]; }
  Index block_offset(Index block) const { return (group_of(block) + 1) * header_bytes_ + block * block_bytes(); }

  LAMINA_INLINE Floats scales(const std::byte* header) const {
    return half_scales_ ? load(reinterpret_cast<const Half*>(header)) : load(reinterpret_cast<const float*>(header));
  }

  LAMINA_INLINE Floats zeros(const std::byte* header) const {
    return own_zeros_ ? load(reinterpret_cast<const Half*>(header + scale_bytes_)) : Floats(shared_zero_);
  }

 private:
  static constexpr Index kOutputs = CodeTile::kOutputs;
  using Bytes = std::array<std::uint8_t, kOutputs>;

  int centre() const { return bits_ == 8 ? WideDot::kZeroCentre : 0; }

  void pack_header(const CodeTile& tile, Index first, std::byte* header) const {
    const Floats scales = load(tile.scales.data() + first);
    if (half_scales_) {
      store(reinterpret_cast<Half*>(header), scales);
    } else {
      store(reinterpret_cast<float*>(header), scales);
    }
    if (!own_zeros_) return;
    std::array<float, kLanes> zeros;
    for (int lane = 0; lane < kLanes; ++lane) zeros[lane] = static_cast<float>(tile.zeros[first + lane] - centre());
    store(reinterpret_cast<Half*>(header + scale_bytes_), load(zeros.data()));
  }

  /// The inverse of codes_at, for all 64 outputs: bytes[vector][column of the step][output].
  template <int Bits>
  void merge_steps(const CodeTile& tile, Index block, Bytes (&bytes)[Bits][4]) const {
    constexpr int low_bits = Bits == 3 ? 2 : Bits;
    LAMINA_UNROLL
    for (int step = 0; step < kSteps; ++step) {
      for (int column = 0; column < 4; ++column) {
        const Index source = plan_.source_col[block * kBlock + step * 4 + column];
        if (source == GroupPlan::kPadding) continue;
        Bytes codes;
        std::memcpy(codes.data(), tile.codes.data() + source * kOutputs, kOutputs);
        Bytes& low = bytes[step * low_bits / 8][column];
        for (Index out = 0; out < kOutputs; ++out) {
          low[out] |= Bits == 8 ? codes[out] ^ WideDot::kCodeCentre
                                : (codes[out] & ((1 << low_bits) - 1)) << (step * low_bits % 8);
          if constexpr (Bits == 3) bytes[2][column][out] |= codes[out] >> 2 << step;
        }
      }
    }
  }

  Index panels_from(Index first_panel) const { return std::min(kOutputs / kLanes, data_.rows() - first_panel); }

  void pack_headers(const CodeTile& tile) {
    const Index first_panel = tile.first_output / kLanes;
    for (Index group = 0; group < plan_.groups(); ++group) {
      for (Index at = 0; at < panels_from(first_panel); ++at) {
        pack_header(tile, group * kOutputs + at * kLanes, &data_.row(first_panel + at)[header_offset(group)]);
      }
    }
  }

  /// A word of GroupedWeights::words holds the same columns as a lane of ours. Of 4-bit codes, those of its upper half
  /// go between those of its lower half.
  LAMINA_INLINE Ints shuffled(Ints word) const {
    if (bits_ == 8) return word ^ Ints(WideDot::kCodeCentre == 0 ? 0 : INT32_MIN + 0x00808080);
    const auto swap = [&](int distance, int mask) {
      const Ints difference = (word ^ (word >> distance)) & Ints(mask);
      word = word ^ difference ^ (difference << distance);
    };
    swap(8, 0x0000FF00);
    swap(4, 0x00F000F0);
    return word;
  }

  [[gnu::flatten]] void pack_words(const StoredTensor& words, Index first_output) {
    const Index first_panel = first_output / kLanes;
    const Index stride = words.shape()[1] * 4;
    const Index lines = words.shape()[0];
    const Index count = std::min(kOutputs * 4, stride - first_output * 4);
    std::array<std::byte, kOutputs * 4> padded{};
    for (Index line = 0; line < plan_.blocks() * bits_; ++line) {
      // The columns that pad the last block meet zeros, so any codes will do for them.
      const std::byte* from = words.bytes().data() + std::min(line, lines - 1) * stride + first_output * 4;
      prefetch(from, 8 * stride, kOutputs * 4 + kCacheLine);
      if (count < std::ssize(padded)) from = static_cast<std::byte*>(std::memcpy(padded.data(), from, count));
      const Index offset = block_offset(line / bits_) + line % bits_ * Index{sizeof(Ints)};
      for (Index at = 0; at < panels_from(first_panel); ++at) {
        const Ints codes = shuffled(load_words(from + at * sizeof(Ints)));
        std::memcpy(&data_.row(first_panel + at)[offset], &codes, sizeof(codes));
      }
    }
  }

  template <int Bits>
  void pack_bytes(const CodeTile& tile) {
    const Index first_panel = tile.first_output / kLanes;
    const Index panels = panels_from(first_panel);
    for (Index block = 0; block < plan_.blocks(); ++block) {
      Bytes bytes[Bits][4]{};
      merge_steps<Bits>(tile, block, bytes);
      const Index offset = block_offset(block);
      for (int vector = 0; vector < Bits; ++vector) {
        std::array<std::uint8_t, 4 * kOutputs> words;
        for (Index out = 0; out < kOutputs; ++out) {
          LAMINA_UNROLL
          for (int column = 0; column < 4; ++column) words[4 * out + column] = bytes[vector][column][out];
        }
        for (Index at = 0; at < panels; ++at) {
          std::memcpy(&data_.row(first_panel + at)[offset + vector * sizeof(Ints)], &words[at * sizeof(Ints)],
                      sizeof(Ints));
        }
      }
    }
  }

  GroupPlan plan_;
  int bits_;
  bool half_scales_;
  bool own_zeros_;
  float shared_zero_;
  Index scale_bytes_;
  Index header_bytes_;
  Index panel_bytes_;
  HostTensor<std::byte> data_;
  std::vector<std::int32_t> group_of_block_;
  std::vector<Half> column_scales_;
  bool plain_blocks_ = !own_zeros_;
};

inline std::shared_ptr<const Codes> pack_codes(const GroupedWeights& weights, ThreadPool& threads) {
  return std::make_shared<PackedCodes>(weights, threads);
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
