#pragma once

#include <cmath>
#include <cstring>
#include <memory>
#include <vector>

#include <lamina/checkpoint/invent.hpp>

#include "rig.hpp"

namespace lamina::test {

/// Random weights that keep a product near 1 in size, as often as not at an odd address.
inline StoredTensor dense_weights(Dice& dice, Index rows, Index cols, DType dtype) {
  struct Shifted : Storage {
    std::vector<std::byte> bytes;
  };
  ThreadPool threads(1);
  const WeightSpec spec{.deviation = 1.0F / std::sqrt(static_cast<float>(cols))};
  const StoredTensor aligned = detail::invent(dice.between(0, 1000), "weight", {dtype, {rows, cols}}, spec, threads);
  const auto lead = dice.one_of<std::size_t>({0, 0, 1, 4});
  const auto shifted = std::make_shared<Shifted>();
  shifted->bytes.resize(lead + aligned.bytes().size());
  std::memcpy(shifted->bytes.data() + lead, aligned.bytes().data(), aligned.bytes().size());
  return {aligned.info(), std::span(shifted->bytes).subspan(lead), shifted};
}

struct CodeFormat {
  Index rows;
  Index cols;
  int bits;
  Index group_size;
  bool own_zeros = false;
  bool half_scales = true;
  bool shuffled = false;
  bool uneven = false;  ///< Each column joins any group, so that some are empty.
  bool column_scales = false;
  bool words = false;  ///< The codes also come as GroupedWeights::words.
};

/// Random integer weights, which use every code.
struct RandomCodes {
  RandomCodes(Dice& dice, const CodeFormat& given)
      : format(given), groups(detail::ceil_div(given.cols, given.group_size)) {
    const Index levels = Index{1} << format.bits;
    for (Index col = 0; col < format.cols; ++col) {
      group_of_col.push_back(
          static_cast<std::int32_t>(format.uneven ? dice.between(0, groups - 1) : col / format.group_size));
      if (format.shuffled) std::swap(group_of_col.back(), group_of_col[dice.between(0, col)]);
    }
    for (Index at = 0; at < format.rows * format.cols; ++at) codes.push_back(dice.between(0, levels - 1));
    for (const float value : dice.values(groups * format.rows)) {
      const float scale = (2.0F + value) / static_cast<float>(levels) / std::sqrt(static_cast<float>(format.cols));
      scales.push_back(format.half_scales ? detail::to_float(detail::to_half(scale)) : scale);
      zeros.push_back(format.own_zeros ? dice.between(0, levels - 1) : levels / 2);
    }
    for (Index col = 0; format.column_scales && col < format.cols; ++col)
      column_scales.push_back(static_cast<float>(dice.between(200, 1024)) / 1024);
  }

  /// The definition of a weight.
  float at(Index row, Index col) const {
    const Index group = group_of_col[col] * format.rows + row;
    return scales[group] * static_cast<float>(codes[col * format.rows + row] - zeros[group]) *
           (format.column_scales ? column_scales[col] : 1.0F);
  }

  StoredTensor words() const {
    const Index lines = detail::ceil_div(format.cols * format.bits, 32);
    std::vector<std::uint32_t> packed(lines * format.rows);
    for (Index bit = 0; bit < format.cols * format.bits; ++bit) {
      for (Index row = 0; row < format.rows; ++row) {
        const std::uint32_t code = codes[bit / format.bits * format.rows + row];
        packed[bit / 32 * format.rows + row] |= (code >> bit % format.bits & 1U) << bit % 32;
      }
    }
    return {{DType::i32, {lines, format.rows}},
            [&](std::span<std::byte> bytes) { std::memcpy(bytes.data(), packed.data(), bytes.size()); }};
  }

  GroupedWeights weights() const {
    const auto fill = [self = *this](CodeTile& tile) {
      const Index rows = self.format.rows;
      const auto take = [&](const auto& from, auto& to) {
        for (Index line = 0; line * rows < std::ssize(from); ++line) {
          std::copy_n(&from[line * rows + tile.first_output], std::min(CodeTile::kOutputs, rows - tile.first_output),
                      &to[line * CodeTile::kOutputs]);
        }
      };
      if (!tile.codes.empty()) take(self.codes, tile.codes);
      take(self.scales, tile.scales);
      take(self.zeros, tile.zeros);
    };
    const std::optional<int> shared_zero = format.own_zeros ? std::nullopt : std::optional<int>(zeros[0]);
    return {format.rows,  format.bits,        groups,
            group_of_col, format.half_scales, shared_zero,
            fill,         column_scales,      format.words ? words() : StoredTensor()};
  }

  CodeFormat format;
  Index groups;
  std::vector<std::int32_t> group_of_col;
  std::vector<std::uint8_t> codes;
  std::vector<float> scales;
  std::vector<std::uint8_t> zeros;
  std::vector<float> column_scales;
};

struct ProductShape {
  Index rows;
  Index in;
  Index out;
};

/// One product with a random choice of bias, accumulation and overlapping rows.
template <Backend B>
std::vector<float> run_product(Rig<B>& rig, ProductShape shape, const auto& weights) {
  const typename B::Matrix matrix(weights, rig.threads);
  const Index hop = rig.dice.between(1, shape.in);
  const View<B> x = rig.dice.between(0, 3) == 0
                        ? View<B>(rig.random(1, shape.rows * hop + shape.in).data(), shape.rows, shape.in, hop)
                        : View<B>(rig.random(shape.rows, shape.in));
  const View<B> bias = rig.dice.coin() ? rig.random(1, shape.out) : MutableView<B>();
  const op::MatMul multiply{rig.dice.coin()};
  rig.ctx(multiply, rig.random(shape.rows, shape.out), x, matrix, bias);
  return rig.contents();
}

}  // namespace lamina::test
