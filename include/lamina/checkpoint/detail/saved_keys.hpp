#pragma once

// The keys of a checkpoint that lamina has quantised. docs/saving.md describes the format.
#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include <lamina/checkpoint/safetensors.hpp>

namespace lamina::detail::saved_key {

inline constexpr std::string_view kMark = ".lamina_quantised_v";
inline constexpr std::string_view kVersion = "1";

/// What all the keys that stand for `key` start with.
inline std::string under(std::string_view key) { return concat(key, kMark, kVersion, '.'); }

/// Of an empty tensor that has the dtype of the one that was replaced, and its shape after a leading 0.
inline std::string stub(std::string_view key) { return under(key) + "was"; }

/// What the parts of a layer's matrix start with. A layer may make several from one key.
inline std::string matrix(std::string_view key, Index ordinal) { return concat(under(key), ordinal, '.'); }

/// Whether `key` is stored, as it was or quantised.
inline bool is_held(const TensorMap& tensors, const std::string& key) {
  return tensors.contains(key) || tensors.contains(stub(key));
}

/// Nothing for any other key.
inline std::optional<std::string_view> version_in(std::string_view key) {
  const std::size_t mark = key.find(kMark);
  if (mark == std::string_view::npos) return std::nullopt;
  key.remove_prefix(mark + kMark.size());
  return key.substr(0, key.find('.'));
}

inline bool any_in(const TensorMap& tensors) {
  return std::ranges::any_of(tensors, [](const auto& named) { return version_in(named.first).has_value(); });
}

}  // namespace lamina::detail::saved_key
