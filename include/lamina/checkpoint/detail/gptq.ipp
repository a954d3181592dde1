#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include <lamina/checkpoint/detail/gptq.hpp>
#include <lamina/checkpoint/detail/integer_codes.hpp>
#include <lamina/core/detail/linkage.hpp>

namespace lamina::detail {

/// Word `index` of a stream whose every field is `value`.
inline std::uint32_t repeated_field(unsigned value, int bits, Index index) {
  std::uint32_t word = 0;
  for (Index bit = 0; bit < 32; ++bit) word |= (value >> (index * 32 + bit) % bits & 1U) << bit;
  return word;
}

LAMINA_BODY std::vector<std::uint8_t> decode_zeros(const StoredTensor& qzeros, int bits, const GptqConfig& config) {
  std::vector<std::uint32_t> words = words_of(qzeros);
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

/// The groups of a linear, which its `scales` decide.
struct StoredGroups {
  Index count = 1;
  Index size = 0;  ///< If they are consecutive; 0 if nothing settles it.

  StoredGroups(const StoredModule& module, Index group_size) {
    const Index in = module.in;
    const std::optional<TensorInfo> scales = module.find("scales");
    if (group_size > 0) count = ceil_div(in, group_size);
    if (scales && scales->shape.size() == 2) count = std::clamp<Index>(scales->shape[0], 1, in);
    const auto fits = [&](Index named) { return named > 0 && ceil_div(in, named) == count; };
    if (fits(group_size)) size = group_size;
    for (const Quantisation::Scheme& scheme : module.quantisation().schemes) {
      if (count == 1 || !fits(scheme.block_cols) || scheme.block_cols == size) continue;
      size = size == 0 ? scheme.block_cols : -1;
    }
    if (size == 0 && in % count == 0) size = in / count;
    size = std::max<Index>(size, 0);
  }
};

LAMINA_BODY std::optional<GroupedWeights> bind_gptq(const StoredModule& module) {
  const Index in = module.in;
  const Index out = module.out;
  const WeightSource& source = module.binder.source();
  if (module.find("zeros") && !module.find("qzeros"))
    return module.refuse("zeros", "lamina does not read the early GPTQ layout with \"zeros\"");
  if (!source.gptq) {
    return module.refuse(
        "qweight", "there is no quantization_config or quantize_config.json to say how its zero points are stored");
  }
  const GptqConfig& config = *source.gptq;
  const bool invented = source.invention.has_value();
  const TensorInfo stored = *module.find("qweight");
  const Index words = invented ? in * config.bits / 32 : stored.shape.size() == 2 ? std::min(stored.shape[0], in) : 0;
  const auto bits = static_cast<int>(32 * words / in);
  if (words * 32 != in * bits || out * bits % 32 != 0 || !((bits >= 2 && bits <= 4) || bits == 8) ||
      stored.dtype != DType::i32) {
    return module.refuse("qweight", concat("found ", name_of(stored.dtype), " ", describe(stored.shape),
                                           ", expected I32 words of 2, 3, 4 or 8-bit", " codes, wholly filled by ", in,
                                           " inputs and by ", out, " outputs"));
  }
  const StoredGroups stored_groups(module, config.group_size);
  const Index groups = stored_groups.count;
  const Index group_size = stored_groups.size;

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

  const WeightRef qweight = module.require("qweight", {words, out}, {.integers = true});
  const WeightRef qzeros = module.require("qzeros", {groups, out * bits / 32}, zero_spec);
  const WeightRef scales = module.require("scales", {groups, out}, {.mean = scale, .deviation = scale / 8});
  if (qzeros.info().dtype != DType::i32)
    return module.refuse("qzeros", concat("found ", name_of(qzeros.info().dtype), ", expected I32"));
  std::optional<WeightRef> g_idx;
  if (invented || module.find("g_idx") || (groups > 1 && (config.act_order || group_size == 0))) {
    g_idx = module.require("g_idx", {in}, {.integers = true, .word = invented_group});
  }
  if (!module.binder.reading()) return std::nullopt;
  GroupedWeights weights{out, bits, groups, g_idx ? read_groups(*g_idx, groups) : consecutive_groups(in, group_size)};
  set_streams(weights, qweight.read(), scales.read(), decode_zeros(qzeros.read(), bits, config));
  return weights;
}

/// Unpacks AWQ's words, each of which holds 4 bits of eight outputs, the even ones in its low half.
inline void unpack_awq(std::span<const std::byte> words, std::uint8_t* codes) {
  for (std::size_t at = 0; at < words.size(); at += 4, codes += 8) {
    std::uint32_t word = 0;
    std::memcpy(&word, &words[at], 4);
    for (int out = 0; out < 8; ++out) codes[out] = word >> (out % 2 * 16 + out / 2 * 4) & 15U;
  }
}

LAMINA_BODY std::optional<GroupedWeights> bind_awq(const StoredModule& module) {
  const Index out = module.out;
  const StoredGroups groups(module, 0);
  if (out % 8 != 0) return module.refuse("qweight", concat(out, " outputs do not fill AWQ's words"));
  if (groups.size == 0) {
    return module.refuse("scales",
                         concat("group_size does not say how ", module.in, " inputs make ", groups.count, " groups"));
  }
  const WeightRef qweight = module.require("qweight", {module.in, out / 8}, DType::i32);
  const WeightRef qzeros = module.require("qzeros", {groups.count, out / 8}, DType::i32);
  const WeightRef scales = module.require("scales", {groups.count, out});
  if (!module.binder.reading()) return std::nullopt;
  std::vector<std::uint8_t> zeros(groups.count * out);
  const StoredTensor packed_zeros = qzeros.read();
  unpack_awq(packed_zeros.bytes(), zeros.data());
  packed_zeros.release();
  const auto unpack = [out](const StoredTensor& codes, Index count, CodeTile& tile) {
    for (Index col = 0; col < codes.shape()[0]; ++col) {
      unpack_awq(codes.bytes().subspan((col * out + tile.first_output) / 2, count / 2),
                 &tile.codes[col * CodeTile::kOutputs]);
    }
  };
  GroupedWeights weights{out, 4, groups.count, consecutive_groups(module.in, groups.size)};
  set_tiles(weights, qweight.read(), unpack, scales.read(), std::move(zeros));
  return weights;
}

}  // namespace lamina::detail
