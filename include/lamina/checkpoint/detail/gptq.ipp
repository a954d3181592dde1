#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <string_view>

#include <lamina/checkpoint/detail/gptq.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/wide_vectors.hpp>

namespace lamina::detail {

/// Field `index` of a little-endian bit stream of words.
inline std::uint8_t bit_field(const std::uint32_t* words, Index index, int bits) {
  const Index first = index * bits;
  std::uint64_t window = words[first / 32];
  if (first % 32 + bits > 32) window |= std::uint64_t{words[first / 32 + 1]} << 32;
  return static_cast<std::uint8_t>(window >> (first % 32) & ((1U << bits) - 1));
}

/// Word `index` of a stream whose every field is `value`.
inline std::uint32_t repeated_field(unsigned value, int bits, Index index) {
  std::uint32_t word = 0;
  for (Index bit = 0; bit < 32; ++bit) word |= (value >> (index * 32 + bit) % bits & 1U) << bit;
  return word;
}

LAMINA_BODY std::vector<std::uint8_t> decode_zeros(const StoredTensor& qzeros, int bits, const GptqConfig& config) {
  std::vector<std::uint32_t> words(qzeros.size());
  std::memcpy(words.data(), qzeros.bytes().data(), qzeros.bytes().size());
  qzeros.release();
  std::vector<std::uint8_t> zeros(words.size() * 32 / bits);
  const auto unpack = [&](int add) {
    for (Index at = 0; at < std::ssize(zeros); ++at)
      zeros[at] = (bit_field(words.data(), at, bits) + add) & ((1 << bits) - 1);
  };
  // A symmetric file whose fields are already the middle code is mislabelled.
  const std::array<std::uint32_t, 3> middle{repeated_field(1U << (bits - 1), bits, 0),
                                            repeated_field(1U << (bits - 1), bits, 1),
                                            repeated_field(1U << (bits - 1), bits, 2)};
  bool plain = config.symmetric;
  for (std::size_t at = 0; plain && at < words.size(); ++at) plain = words[at] == middle[at % 3];
  if (plain || !config.zeros_less_one) {
    unpack(0);
  } else if (config.gptqmodel_version >= 0 && (bits != 3 || config.gptqmodel_version < 7)) {
    constexpr std::array<std::uint32_t, 3> three_bit_offsets{0x24924924U, 0x92492492U, 0x49249249U};
    const std::uint32_t ones = repeated_field(1, bits, 0);
    for (std::size_t at = 0; at < words.size(); ++at) words[at] += bits == 3 ? three_bit_offsets[at % 3] : ones;
    unpack(0);
  } else {
    unpack(1);
  }
  return zeros;
}

/// Unpacks the codes of `count` outputs from qweight, whose columns are bit streams.
inline void unpack_codes(const StoredTensor& qweight, int bits, Index count, CodeTile& tile) {
  constexpr Index outputs = CodeTile::kOutputs;
  const Index stride = qweight.shape()[1] * 4;
  const Index last_row = qweight.shape()[0] - 1;
  const std::byte* first = qweight.bytes().data() + tile.first_output * 4;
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

/// The size of the consecutive groups of a linear with no g_idx; 0 if nothing settles it.
inline Index implied_group_size(Index in, Index groups, const GptqConfig& config) {
  if (config.group_size > 0 && ceil_div(in, config.group_size) == groups) return config.group_size;
  return in % groups == 0 ? in / groups : 0;
}

inline std::vector<std::int32_t> read_groups(const WeightRef& g_idx, Index groups) {
  std::vector<std::int32_t> group_of_col;
  for (const std::int64_t group : g_idx.read().integers()) {
    if (group < 0 || group >= groups)
      throw FileError(g_idx.key(), ": found group ", group, "; expected 0 to ", groups - 1);
    group_of_col.push_back(static_cast<std::int32_t>(group));
  }
  return group_of_col;
}

/// Fills in the rest of `weights`, whose shape, bits and groups are set.
inline void read_gptq(GroupedWeights& weights, const StoredTensor& qweight, const StoredTensor& qzeros,
                      const StoredTensor& scales, const GptqConfig& config) {
  auto zeros = std::make_shared<const std::vector<std::uint8_t>>(decode_zeros(qzeros, weights.bits, config));
  if (std::ranges::count(*zeros, zeros->front()) == std::ssize(*zeros)) weights.shared_zero = zeros->front();
  weights.half_scales = scales.dtype() == DType::f16;
  // Every tile reads from every page, so they are released together, with the last copy of the callback.
  const std::shared_ptr<void> release(nullptr, [=](void*) {
    qweight.release();
    scales.release();
  });
  weights.fill = [qweight, scales, zeros, release, rows = weights.rows, bits = weights.bits](CodeTile& tile) {
    const Index count = std::min(CodeTile::kOutputs, rows - tile.first_output);
    with_wide_vectors([&] { unpack_codes(qweight, bits, count, tile); });
    for (Index group = 0; group < scales.shape()[0]; ++group) {
      const Index first = group * rows + tile.first_output;
      scales.read(first, std::span(tile.scales).subspan(group * CodeTile::kOutputs, count));
      std::copy_n(zeros->data() + first, count, &tile.zeros[group * CodeTile::kOutputs]);
    }
  };
}

LAMINA_BODY std::optional<GroupedWeights> bind_gptq(Binder& binder, const std::string& module, Index in, Index out) {
  const auto find = [&](std::string_view name) { return binder.find(join_key(module, name)); };
  const auto require = [&](std::string_view name, const Shape& shape, const WeightSpec& spec) {
    return WeightRef(binder, join_key(module, name), shape, spec);
  };
  const GptqConfig config = binder.source().gptq.value_or(GptqConfig{});
  const auto refuse = [&](std::string_view name, const std::string& reason) {
    binder.reject(join_key(module, name), reason);
    for (const char* part : {"qweight", "qzeros", "scales", "g_idx"}) binder.ignore(join_key(module, part));
    return std::nullopt;
  };
  if (find("zeros") && !find("qzeros"))
    return refuse("zeros", "lamina does not read the early GPTQ layout with \"zeros\"");
  if (!binder.source().gptq) {
    return refuse("qweight",
                  "there is no quantization_config or quantize_config.json to say how its zero points are stored");
  }
  const bool invented = binder.source().invention.has_value();
  const TensorInfo stored = *find("qweight");
  const Index words = invented ? in * config.bits / 32 : stored.shape.size() == 2 ? std::min(stored.shape[0], in) : 0;
  const auto bits = static_cast<int>(32 * words / in);
  if (words * 32 != in * bits || out * bits % 32 != 0 || !((bits >= 2 && bits <= 4) || bits == 8) ||
      stored.dtype != DType::i32) {
    return refuse("qweight", concat("found ", name_of(stored.dtype), " ", describe(stored.shape),
                                    ", expected I32 words of 2, 3, 4 or 8-bit", " codes, wholly filled by ", in,
                                    " inputs and by ", out, " outputs"));
  }
  const std::optional<TensorInfo> stored_scales = find("scales");
  Index groups = config.group_size > 0 ? ceil_div(in, config.group_size) : 1;
  if (stored_scales && stored_scales->shape.size() == 2) groups = std::clamp<Index>(stored_scales->shape[0], 1, in);
  const Index group_size = implied_group_size(in, groups, config);

  const float scale = 3.5F / std::sqrt(static_cast<float>(in)) / static_cast<float>(1 << bits);
  const unsigned middle = (1U << (bits - 1)) - (config.zeros_less_one ? 1 : 0);
  WeightSpec zero_spec{.integers = true};
  if (config.symmetric)
    zero_spec.word = [=](Index at_word) {
      return static_cast<std::int32_t>(repeated_field(middle, bits, at_word % 3));
    };
  // A stride that shares no factor with the width visits every column once.
  const Index shuffle = config.act_order ? 1000003 : 1;
  const auto invented_group = [=](Index col) { return static_cast<std::int32_t>(col * shuffle % in / group_size); };

  const WeightRef qweight = require("qweight", {words, out}, {.integers = true});
  const WeightRef qzeros = require("qzeros", {groups, out * bits / 32}, zero_spec);
  const WeightRef scales = require("scales", {groups, out}, {.mean = scale, .deviation = scale / 8});
  if (qzeros.info().dtype != DType::i32)
    return refuse("qzeros", concat("found ", name_of(qzeros.info().dtype), ", expected I32"));
  std::optional<WeightRef> g_idx;
  if (invented || find("g_idx") || (groups > 1 && (config.act_order || group_size == 0))) {
    g_idx = require("g_idx", {in}, {.integers = true, .word = invented_group});
  }
  if (!binder.reading()) return std::nullopt;
  GroupedWeights weights{out, bits, groups};
  if (g_idx) weights.group_of_col = read_groups(*g_idx, groups);
  for (Index col = weights.cols(); col < in; ++col)
    weights.group_of_col.push_back(static_cast<std::int32_t>(col / group_size));
  read_gptq(weights, qweight.read(), qzeros.read(), scales.read(), config);
  return weights;
}

}  // namespace lamina::detail
