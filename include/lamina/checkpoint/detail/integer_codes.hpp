#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include <lamina/core/detail/wide_vectors.hpp>
#include <lamina/core/grouped_weights.hpp>

// What the readers of all the integer formats share.

namespace lamina::detail {

inline std::vector<std::uint32_t> words_of(const StoredTensor& packed) {
  std::vector<std::uint32_t> words(packed.size());
  std::memcpy(words.data(), packed.bytes().data(), packed.bytes().size());
  packed.release();
  return words;
}

/// Field `index` of a little-endian bit stream of words.
inline std::uint8_t bit_field(const std::uint32_t* words, Index index, int bits) {
  const Index first = index * bits;
  std::uint64_t window = words[first / 32];
  if (first % 32 + bits > 32) window |= std::uint64_t{words[first / 32 + 1]} << 32;
  return static_cast<std::uint8_t>(window >> (first % 32) & ((1U << bits) - 1));
}

/// Unpacks the codes of `count` outputs from `first_column` on of I32 `streams`, whose columns are bit streams.
inline void unpack_columns(const StoredTensor& streams, Index first_column, Index count, int bits, CodeTile& tile) {
  constexpr Index outputs = CodeTile::kOutputs;
  const Index stride = streams.shape()[1] * 4;
  const Index last_row = streams.shape()[0] - 1;
  const std::byte* first = streams.bytes().data() + first_column * 4;
  std::array<std::uint32_t, outputs> words{};
  std::array<std::uint8_t, outputs> codes;
  const auto mask = static_cast<std::uint8_t>((1U << bits) - 1);
  Index row = 0;
  for (Index col = 0, used = 32; col * outputs < std::ssize(tile.codes); ++col, used += bits) {
    const int left = static_cast<int>(32 - used);  // Bits of this code in the words at hand.
    const int shift = static_cast<int>(used % 32);
    for (Index out = 0; left > 0 && out < outputs; ++out)
      codes[out] = static_cast<std::uint8_t>(words[out] >> shift) & mask;
    if (left < bits) {
      for (Index line = 0; line < 4; ++line)
        __builtin_prefetch(first + std::min(row + 8, last_row) * stride + line * 64);
      std::memcpy(words.data(), first + row++ * stride, count * 4);
      if (left == 0) codes.fill(0);
      for (Index out = 0; out < outputs; ++out) codes[out] |= static_cast<std::uint8_t>(words[out] << left) & mask;
      used -= 32;
    }
    std::memcpy(&tile.codes[col * outputs], codes.data(), outputs);
  }
}

/// Writes the codes of the first `count` outputs of a tile.
using UnpackCodes = std::function<void(const StoredTensor& codes, Index count, CodeTile& tile)>;

/// Fills in the rest of `weights`, whose shape, bits and groups are set. The scales and zero points are
/// [groups, outputs].
inline void set_tiles(GroupedWeights& weights, const StoredTensor& codes, const UnpackCodes& unpack,
                      const StoredTensor& scales, std::vector<std::uint8_t> zero_points) {
  auto zeros = std::make_shared<const std::vector<std::uint8_t>>(std::move(zero_points));
  if (std::ranges::count(*zeros, zeros->front()) == std::ssize(*zeros)) weights.shared_zero = zeros->front();
  weights.half_scales = weights.half_scales || scales.dtype() == DType::f16;
  // Every tile may read from every page, so they are released together, with the last copy of the callback.
  const std::shared_ptr<void> release(nullptr, [=](void*) {
    codes.release();
    scales.release();
  });
  weights.fill = [codes, unpack, scales, zeros, release, rows = weights.rows](CodeTile& tile) {
    const Index count = std::min(CodeTile::kOutputs, rows - tile.first_output);
    unpack(codes, count, tile);
    for (Index group = 0; group < scales.shape()[0]; ++group) {
      const Index first = group * rows + tile.first_output;
      scales.read(first, std::span(tile.scales).subspan(group * CodeTile::kOutputs, count));
      std::copy_n(zeros->data() + first, count, &tile.zeros[group * CodeTile::kOutputs]);
    }
  };
}

/// The same for codes that are stored as GroupedWeights::words.
inline void set_streams(GroupedWeights& weights, const StoredTensor& words, const StoredTensor& scales,
                        std::vector<std::uint8_t> zero_points) {
  const auto unpack = [bits = weights.bits](const StoredTensor& codes, Index count, CodeTile& tile) {
    with_wide_vectors([&] { unpack_columns(codes, tile.first_output, count, bits, tile); });
  };
  weights.words = words;
  set_tiles(weights, words, unpack, scales, std::move(zero_points));
}

}  // namespace lamina::detail
