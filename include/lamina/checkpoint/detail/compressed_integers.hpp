#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

#include <lamina/checkpoint/detail/integer_codes.hpp>
#include <lamina/checkpoint/detail/scale_grid.hpp>

// compressed-tensors' integers: W = scale * (q - zero), with q and the zero point signed. A packed field holds its
// value plus half the range, which cancels, so fields are lamina's codes as they are.

namespace lamina::detail {

/// Unpacks `count` outputs of `codes`, whose rows are bit streams: I32 words of fields, or signed I8 values.
inline void unpack_rows(const StoredTensor& codes, Index count, int bits, CodeTile& tile) {
  const Index row_bytes = codes.info().bytes() / codes.shape()[0];
  const std::uint32_t signs = codes.dtype() == DType::i8 ? 0x80808080U : 0U;
  std::vector<std::uint32_t> row(ceil_div(row_bytes, 4));
  const StoredTensor columns({DType::i32, {std::ssize(row), count}}, [&](std::span<std::byte> bytes) {
    auto* words = reinterpret_cast<std::uint32_t*>(bytes.data());
    for (Index out = 0; out < count; ++out) {
      std::memcpy(row.data(), &codes.bytes()[(tile.first_output + out) * row_bytes], row_bytes);
      for (Index at = 0; at < std::ssize(row); ++at) words[at * count + out] = row[at] ^ signs;
    }
  });
  with_wide_vectors([&] { unpack_columns(columns, 0, count, bits, tile); });
}

/// The zero points as codes, [groups, outputs]. They are stored as I8 on the grid, or as I32 words down each column.
inline std::vector<std::uint8_t> compressed_zeros(const WeightRef& stored, const ScaleGrid& grid, Index out, int bits) {
  const StoredTensor points = stored.read();
  std::vector<std::uint8_t> zeros(grid.cols * out);
  if (points.dtype() == DType::i32) {
    const std::vector<std::uint32_t> words = words_of(points);
    std::vector<std::uint32_t> column(points.shape()[0]);
    for (Index group = 0; group < grid.cols; ++group) {
      for (Index at = 0; at < std::ssize(column); ++at) column[at] = words[at * grid.cols + group];
      for (Index row = 0; row < out; ++row)
        zeros[group * out + row] = bit_field(column.data(), row / grid.scheme.block_rows, bits);
    }
    return zeros;
  }
  for (Index at = 0; at < std::ssize(zeros); ++at) {
    const int code =
        (std::to_integer<int>(points.bytes()[grid.at(at % out, at / out)]) ^ 128) - 128 + (1 << (bits - 1));
    if (code < 0 || code >= 1 << bits) throw FileError(stored.key(), ": a zero point does not fit ", bits, " bits");
    zeros[at] = static_cast<std::uint8_t>(code);
  }
  return zeros;
}

/// Requires the tensors of a module that stores `weight_packed` or an I8 `weight`. Only the second pass gives weights.
inline std::optional<GroupedWeights> bind_compressed_integers(const StoredModule& module) {
  const Index in = module.in;
  const Index out = module.out;
  const std::optional<TensorInfo> packed = module.find("weight_packed");
  const char* name = packed ? "weight_packed" : "weight";
  if (module.quantisation().layout != Quantisation::Layout::compressed_tensors)
    return module.refuse(name, "there is no quantization_config of compressed-tensors to describe these integers");
  const auto packed_shape = [&](int bits) { return Shape{out, ceil_div(in * bits, 32)}; };
  const std::optional<ScaleGrid> grid = find_grid(module, "weight_scale", [&](const Quantisation::Scheme& scheme) {
    return !scheme.floats && (!packed || packed->shape == packed_shape(scheme.bits));
  });
  if (!grid) return std::nullopt;
  const int bits = packed ? grid->scheme.bits : 8;
  const Shape scale_shape = module.find("weight_scale").value_or(TensorInfo{}).shape;

  const Shape code_shape = packed ? packed_shape(bits) : Shape{out, in};
  const WeightRef codes = module.require(name, code_shape, packed ? DType::i32 : DType::i8);
  const WeightRef scales = module.require("weight_scale", scale_shape);
  std::optional<WeightRef> zeros;
  if (const auto stored = module.find("weight_zero_point"); stored || !grid->scheme.symmetric) {
    zeros = packed && stored && stored->dtype == DType::i32
                ? module.require("weight_zero_point", {ceil_div(grid->rows * bits, 32), grid->cols}, DType::i32)
                : module.require("weight_zero_point", scale_shape, DType::i8);
  }
  std::optional<WeightRef> g_idx;
  if (module.find("weight_g_idx") || (grid->scheme.act_order && grid->cols > 1))
    g_idx = module.require("weight_g_idx", {in}, {.integers = true});
  std::optional<WeightRef> shape;
  if (module.find("weight_shape")) shape = module.require("weight_shape", {2}, {.integers = true});
  if (!module.binder.reading()) return std::nullopt;

  if (shape) {
    const std::vector<std::int64_t> sizes = shape->read().integers();
    if (sizes[0] != out || sizes[1] != in)
      throw FileError(shape->key(), ": found ", describe({sizes[0], sizes[1]}), ", expected ", describe({out, in}));
  }
  // A g_idx of -1 throughout was never set.
  const bool shuffled = g_idx && std::ranges::count(g_idx->read().integers(), -1) != in;
  GroupedWeights weights{out, bits > 4 ? 8 : std::max(bits, 2), grid->cols,
                         shuffled ? read_groups(*g_idx, grid->cols) : consecutive_groups(in, grid->scheme.block_cols)};
  const std::vector<float> on_grid = scales.read().floats();
  weights.half_scales = std::ranges::all_of(on_grid, [](float scale) { return to_float(to_half(scale)) == scale; });
  std::vector<float> by_group(grid->cols * out);
  for (Index row = 0; row < out; ++row) {
    for (Index group = 0; group < grid->cols; ++group) by_group[group * out + row] = on_grid[grid->at(row, group)];
  }
  const auto unpack = [bits](const StoredTensor& rows, Index count, CodeTile& tile) {
    unpack_rows(rows, count, bits, tile);
  };
  set_tiles(
      weights, codes.read(), unpack, StoredTensor({grid->cols, out}, by_group),
      zeros ? compressed_zeros(*zeros, *grid, out, bits) : std::vector<std::uint8_t>(by_group.size(), 1 << (bits - 1)));
  return weights;
}

}  // namespace lamina::detail
