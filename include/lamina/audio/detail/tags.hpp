#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include <lamina/core/types.hpp>

namespace lamina::detail {

/// The size of the ID3 or APE tag that `bytes` start with, or 0. Decoders take one between two files for damage.
inline Index tag_size(std::string_view bytes) {
  if (bytes.starts_with("TAG")) return 128;
  if (bytes.starts_with("APETAGEX") && bytes.size() >= 16) {
    std::uint32_t size = 0;
    std::memcpy(&size, &bytes[12], sizeof(size));
    return Index{size} + 32;
  }
  if (!bytes.starts_with("ID3") || bytes.size() < 10) return 0;
  Index size = 0;
  for (std::size_t i = 6; i < 10; ++i) size = size * 128 + (bytes[i] & 127);
  const bool footer = (bytes[5] & 0x10) != 0;
  return size + (footer ? 20 : 10);
}

}  // namespace lamina::detail
