#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include <lamina/checkpoint/detail/integer_codes.hpp>
#include <lamina/checkpoint/detail/quantise.hpp>
#include <lamina/checkpoint/detail/saved_matrix.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina::detail {

inline int code_bits(WeightFormat format) { return format == WeightFormat::int8 ? 8 : 4; }

inline const char* values_name(WeightFormat format) {
  return format == WeightFormat::bf16 ? "bf16" : format == WeightFormat::int8 ? "int8" : "int4";
}

/// The names, dtypes and shapes of a matrix's parts. Those of integers are the codes, scales and column scales.
inline std::vector<BindReport::Binding> saved_parts(const SavedMatrix& matrix) {
  const std::string values = concat(matrix.stem, values_name(matrix.format));
  if (matrix.format == WeightFormat::bf16) return {{values, {DType::bf16, matrix.shape}}};
  const Index rows = matrix.shape[0];
  const Index cols = matrix.shape[1];
  return {{values, {DType::i32, {ceil_div(cols, 32 / code_bits(matrix.format)), rows}}},
          {matrix.stem + "scales", {DType::f16, {ceil_div(cols, kQuantisedGroup), rows}}},
          {matrix.stem + "column_scales", {DType::f16, {matrix.column_scales ? 1 : 0, cols}}}};
}

LAMINA_BODY std::optional<SavedMatrix> SavedMatrix::bind(Binder& binder, const std::string& stem,
                                                         const Shape& expected) {
  const TensorMap& stored = binder.source().tensors;
  const auto size_of = [&](const std::string& key, std::size_t axis) {
    const auto found = stored.find(key);
    return found != stored.end() && found->second.shape().size() == 2 ? found->second.shape()[axis] : 0;
  };
  for (const WeightFormat format : {WeightFormat::int4, WeightFormat::int8, WeightFormat::bf16}) {
    const std::string values = concat(stem, values_name(format));
    if (!stored.contains(values)) continue;
    const std::string columns = stem + "column_scales";
    SavedMatrix matrix{stem, format, expected, size_of(columns, 0) != 0};
    if (expected.empty()) {
      matrix.shape = format == WeightFormat::bf16 ? Shape{size_of(values, 0), size_of(values, 1)}
                                                  : Shape{size_of(values, 1), size_of(columns, 1)};
    }
    for (Index& size : matrix.shape) size = std::clamp<Index>(size, 1, INT32_MAX);
    for (const auto& [key, info] : saved_parts(matrix)) binder.require_exactly(key, info);
    return matrix;
  }
  return std::nullopt;
}

LAMINA_BODY HeldWeights SavedMatrix::read(Binder& binder) const {
  std::vector<StoredTensor> parts;
  for (const auto& [key, info] : saved_parts(*this)) parts.push_back(binder.read(key, info, {}));
  if (format == WeightFormat::bf16) return {parts[0]};
  const int bits = code_bits(format);
  GroupedWeights weights = quantised_layout(shape[0], shape[1], bits);
  weights.column_scales = parts[2].floats();
  set_streams(weights, parts[0], parts[1], std::vector<std::uint8_t>(parts[1].size(), 1 << (bits - 1)));
  return {{}, std::move(weights)};
}

/// Puts a tile's codes into `words`, [words, rows], and its scales into `scales`, [groups, rows].
inline void save_tile(const GroupedWeights& weights, const CodeTile& tile, std::byte* words, Half* scales) {
  constexpr Index outputs = CodeTile::kOutputs;
  const Index count = std::min(outputs, weights.rows - tile.first_output);
  const Index codes_a_word = 32 / weights.bits;
  for (Index first = 0; first < weights.cols(); first += codes_a_word) {
    std::uint32_t line[outputs]{};  // nvcc 13.0 hands the host compiler an invalid size for a std::array.
    for (Index col = first; col < std::min(first + codes_a_word, weights.cols()); ++col) {
      const auto shift = static_cast<int>(col - first) * weights.bits;
      for (Index out = 0; out < outputs; ++out) line[out] |= std::uint32_t{tile.codes[col * outputs + out]} << shift;
    }
    std::memcpy(words + (first / codes_a_word * weights.rows + tile.first_output) * 4, line, count * 4);
  }
  for (Index group = 0; group < weights.groups; ++group) {
    std::ranges::transform(std::span(tile.scales).subspan(group * outputs, count),
                           scales + group * weights.rows + tile.first_output, to_half);
  }
}

LAMINA_BODY TensorMap SavedMatrix::parts_of(const HeldWeights& weights, const std::string& stem, ThreadPool& threads) {
  if (!weights.grouped) return {{saved_parts({stem, WeightFormat::bf16, weights.dense.shape()})[0].key, weights.dense}};
  const GroupedWeights& grouped = *weights.grouped;
  const auto parts = saved_parts({stem,
                                  grouped.bits == 8 ? WeightFormat::int8 : WeightFormat::int4,
                                  {grouped.rows, grouped.cols()},
                                  !grouped.column_scales.empty()});
  TensorMap tensors;
  const auto add = [&](std::size_t part, FunctionRef<void(std::span<std::byte>)> fill) {
    tensors.emplace(parts[part].key, StoredTensor(parts[part].info, fill));
  };
  const auto halves = [](std::span<std::byte> bytes) { return reinterpret_cast<Half*>(bytes.data()); };
  add(0, [&](std::span<std::byte> words) {
    add(1, [&](std::span<std::byte> scales) {
      grouped.for_each_tile(threads,
                            [&](const CodeTile& tile) { save_tile(grouped, tile, words.data(), halves(scales)); });
    });
  });
  add(2, [&](std::span<std::byte> bytes) { std::ranges::transform(grouped.column_scales, halves(bytes), to_half); });
  return tensors;
}

}  // namespace lamina::detail
