#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace lamina {

/// The element types of the safetensors format. Weights are f32, f16 or bf16; the rest can be listed and copied.
enum class DType : std::uint8_t {
  f32,
  f16,
  bf16,
  f64,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  boolean,
  c64,
  f4,
  f6_e2m3,
  f6_e3m2,
  f8_e5m2,
  f8_e4m3,
  f8_e8m0,
  f8_e4m3fnuz,
  f8_e5m2fnuz
};

namespace detail {

static_assert(std::endian::native == std::endian::little, "lamina reads weights in place, and they are little-endian");

struct DTypeFacts {
  std::string_view name;
  int bits;
};

// clang-format off
inline constexpr std::array<DTypeFacts, 22> kDTypes{{
    {"F32", 32}, {"F16", 16}, {"BF16", 16}, {"F64", 64}, {"I8", 8}, {"I16", 16}, {"I32", 32}, {"I64", 64},
    {"U8", 8}, {"U16", 16}, {"U32", 32}, {"U64", 64}, {"BOOL", 8}, {"C64", 64}, {"F4", 4}, {"F6_E2M3", 6},
    {"F6_E3M2", 6}, {"F8_E5M2", 8}, {"F8_E4M3", 8}, {"F8_E8M0", 8}, {"F8_E4M3FNUZ", 8}, {"F8_E5M2FNUZ", 8}}};
// clang-format on

}  // namespace detail

/// As safetensors spells it: "BF16".
constexpr std::string_view name_of(DType dtype) { return detail::kDTypes[static_cast<std::size_t>(dtype)].name; }
/// The size of one element.
constexpr int bits_of(DType dtype) { return detail::kDTypes[static_cast<std::size_t>(dtype)].bits; }

namespace detail {

constexpr std::optional<DType> dtype_named(std::string_view name) {
  for (std::size_t at = 0; at < kDTypes.size(); ++at) {
    if (kDTypes[at].name == name) return static_cast<DType>(at);
  }
  return std::nullopt;
}

constexpr bool is_weight_type(DType dtype) {
  return dtype == DType::f32 || dtype == DType::f16 || dtype == DType::bf16;
}

struct Half {
  std::uint16_t bits;
};

struct BFloat {
  std::uint16_t bits;
};

inline constexpr float kMaxHalf = 65504.0F;

inline float to_float(float value) { return value; }
inline float to_float(BFloat value) { return std::bit_cast<float>(std::uint32_t{value.bits} << 16); }

/// Masks in place of branches, so that loops over it vectorise.
inline float to_float(Half value) {
  constexpr std::uint32_t rebias = 112U << 23;
  const std::uint32_t exponent = value.bits & 0x7C00U;
  const std::uint32_t special = -static_cast<std::uint32_t>(exponent == 0x7C00U);
  const std::uint32_t tiny = -static_cast<std::uint32_t>(exponent == 0);
  const std::uint32_t normal = ((value.bits & 0x7FFFU) << 13) + rebias + (special & rebias);
  const auto subnormal = std::bit_cast<std::uint32_t>(std::bit_cast<float>(normal + (1U << 23)) - 0x1p-14F);
  return std::bit_cast<float>((subnormal & tiny) | (normal & ~tiny) | (value.bits & 0x8000U) << 16);
}

/// Rounds to the nearest value, ties to even.
inline Half to_half(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7FFFFFFFU;
  std::uint32_t half = (magnitude - (112U << 23) + 0xFFFU + (magnitude >> 13 & 1U)) >> 13;
  // Adding 0.5 leaves a subnormal's rounded digits at the bottom of the sum.
  if (magnitude < 0x38800000U) half = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0x7FFU;
  if (magnitude >= 0x47800000U) half = magnitude > 0x7F800000U ? 0x7E00U : 0x7C00U;
  return {static_cast<std::uint16_t>(half | (bits >> 16 & 0x8000U))};
}

inline BFloat to_bfloat(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const bool nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;
  return {static_cast<std::uint16_t>(nan ? 0x7FC0U : (bits + 0x7FFFU + (bits >> 16 & 1U)) >> 16)};
}

/// Calls `visit` with a value of the C++ type of a weight dtype.
template <class Visit>
decltype(auto) visit_weight_type(DType dtype, Visit visit) {
  if (dtype == DType::f16) return visit(Half{});
  if (dtype == DType::bf16) return visit(BFloat{});
  return visit(0.0F);
}

}  // namespace detail
}  // namespace lamina
