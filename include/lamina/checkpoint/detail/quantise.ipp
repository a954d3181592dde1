#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

#include <lamina/checkpoint/detail/column_scales.hpp>
#include <lamina/checkpoint/detail/quantise.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/wide_vectors.hpp>

namespace lamina::detail {

/// Rounds dense weights to 4 or 8 bits, with an F16 scale for each 32 columns and no zero point to store.
/// It works on one group of all 64 outputs of a tile, so that every loop vectorises across the outputs.
class GroupQuantiser {
 public:
  static constexpr Index kGroup = kQuantisedGroup;
  static constexpr Index kOutputs = CodeTile::kOutputs;
  using Lanes = std::array<float, kOutputs>;

  explicit GroupQuantiser(int bits) : zero_(1 << (bits - 1)), search_(bits == 4) {}

  std::array<Lanes, kGroup> values{};  ///< [column, output]

  /// False if a weight is not finite, or too large for an F16 scale.
  bool quantise(Index cols, std::uint8_t* codes, float* scales) const {
    Lanes scale = fit_scales();
    Lanes inverse;
    bool finite = true;
    for (Index out = 0; out < kOutputs; ++out) {
      finite &= std::abs(scale[out]) <= kMaxHalf;
      scales[out] = to_float(to_half(scale[out]));
      inverse[out] = scales[out] == 0.0F ? 0.0F : 1.0F / scales[out];
    }
    for (Index col = 0; finite && col < cols; ++col) {
      std::uint8_t rounded[kOutputs];  // nvcc 13.0 hands the host compiler an invalid size for a std::array.
      for (Index out = 0; out < kOutputs; ++out)
        rounded[out] = static_cast<std::uint8_t>(code(values[col][out] * inverse[out]));
      std::memcpy(codes + col * kOutputs, rounded, kOutputs);
    }
    return finite;
  }

 private:
  int code(float steps) const {
    return std::min(std::max(static_cast<int>(steps + (static_cast<float>(zero_) + 0.5F)), 0), 2 * zero_ - 1);
  }

  /// The weight of the largest size goes to the lowest code, which has no positive twin. At 4 bits a few other places
  /// for it are tried too, each with the scale that then fits best.
  Lanes fit_scales() const {
    Lanes low{};
    Lanes high{};
    Lanes poison{};  // NaN where a weight is not finite.
    for (const Lanes& column : values) {
      for (Index out = 0; out < kOutputs; ++out) {
        low[out] = column[out] < low[out] ? column[out] : low[out];
        high[out] = column[out] > high[out] ? column[out] : high[out];
        poison[out] += column[out] * 0.0F;
      }
    }
    Lanes scale;
    for (Index out = 0; out < kOutputs; ++out) {
      scale[out] = (high[out] > -low[out] ? high[out] : low[out]) / static_cast<float>(-zero_) + poison[out];
    }
    if (search_ && std::ranges::all_of(scale, [](float value) { return std::abs(value) <= kMaxHalf; })) refine(scale);
    return scale;
  }

  /// Each squared error counts by its weight's size: a plain fit shrinks the large weights, which matter most.
  void refine(Lanes& scale) const {
    LAMINA_UNFUSED
    Lanes inverse;
    for (Index out = 0; out < kOutputs; ++out) inverse[out] = std::abs(scale[out]) < 1e-30F ? 0.0F : 1.0F / scale[out];
    Lanes best_gain{};
    for (const float stretch : {1.0F, 0.875F, 0.9375F, 1.0625F}) {
      Lanes cross{};
      Lanes square{};
      for (const Lanes& column : values) {
        for (Index out = 0; out < kOutputs; ++out) {
          const auto level = static_cast<float>(code(column[out] * inverse[out] * stretch) - zero_);
          const float counted = level * std::abs(column[out]);
          cross[out] += counted * column[out];
          square[out] += counted * level;
        }
      }
      for (Index out = 0; out < kOutputs; ++out) {
        const float fitted = cross[out] / (square[out] + 1e-30F);
        const float gain = fitted * cross[out];  // How far the error falls below that of all zeros.
        scale[out] = gain > best_gain[out] ? fitted : scale[out];
        best_gain[out] = gain > best_gain[out] ? gain : best_gain[out];
      }
    }
  }

  int zero_;
  bool search_;
};

LAMINA_BODY GroupedWeights quantised_layout(Index rows, Index cols, int bits) {
  return {rows, bits,           ceil_div(cols, kQuantisedGroup), consecutive_groups(cols, kQuantisedGroup),
          true, 1 << (bits - 1)};
}

LAMINA_BODY std::vector<float> balance_columns(const StoredTensor& dense, ThreadPool& threads) {
  return dense.shape()[0] < 160 ? std::vector<float>() : ColumnBalancer(dense).scales(threads);
}

LAMINA_BODY GroupedWeights quantise(const StoredTensor& dense, int bits, const std::string& key,
                                    const std::vector<float>& column_scales) {
  constexpr Index group = GroupQuantiser::kGroup;
  constexpr Index outputs = CodeTile::kOutputs;
  const Index rows = dense.shape()[0];
  const Index cols = dense.shape()[1];
  GroupedWeights weights = quantised_layout(rows, cols, bits);
  weights.column_scales = column_scales;
  std::vector<float> inverse(weights.groups * group, 1.0F);
  std::ranges::transform(column_scales, inverse.begin(), [](float scale) { return 1.0F / scale; });
  weights.fill = [=](CodeTile& tile) {
    const StoredTensor part = dense.slice(tile.first_output, std::min(outputs, rows - tile.first_output));
    const Index count = part.shape()[0];
    GroupQuantiser quantiser(bits);
    std::array<std::array<float, 4 * group>, outputs> run{};
    for (Index col = 0; col < cols; col += group) {
      const Index at = col % std::ssize(run[0]);
      for (Index out = 0; at == 0 && out < count; ++out) {
        if (cols - col < std::ssize(run[out])) run[out].fill(0.0F);
        part.read(out * cols + col, std::span(run[out]).first(std::min(std::ssize(run[out]), cols - col)));
      }
      bool finite = false;
      with_wide_vectors([&] {
        for (Index column = 0; column < group; ++column) {
          const float factor = inverse[col + column];
          for (Index out = 0; out < outputs; ++out) quantiser.values[column][out] = run[out][at + column] * factor;
        }
        finite = quantiser.quantise(std::min(group, cols - col), &tile.codes[col * outputs],
                                    &tile.scales[col / group * outputs]);
      });
      if (!finite) throw FileError(key, ": cannot quantise: a weight is NaN, infinite or too large");
      std::fill_n(&tile.zeros[col / group * outputs], count, 1 << (bits - 1));
    }
    part.release();
  };
  return weights;
}

LAMINA_BODY StoredTensor narrow_to_bf16(const StoredTensor& dense, ThreadPool& threads) {
  if (dense.dtype() != DType::f32) return dense;
  const Index cols = dense.shape()[1];
  return {{DType::bf16, dense.shape()}, [&](std::span<std::byte> bytes) {
            constexpr Index rows = 64;
            threads.run(ceil_div(dense.shape()[0], rows), [&](Index task, int /*thread*/) {
              const StoredTensor part = dense.slice(task * rows, std::min(rows, dense.shape()[0] - task * rows));
              std::ranges::transform(part.floats(), reinterpret_cast<BFloat*>(bytes.data()) + task * rows * cols,
                                     to_bfloat);
              part.release();
            });
          }};
}

}  // namespace lamina::detail
