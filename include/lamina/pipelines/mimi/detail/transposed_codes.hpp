#pragma once

#include <vector>

#include <lamina/core/types.hpp>

namespace lamina::detail {

/// Rows of `cols` codes, column by column.
std::vector<TokenId> transposed_codes(const auto& codes, Index cols) {
  std::vector<TokenId> turned(codes.size());
  const Index rows = std::ssize(codes) / cols;
  for (Index at = 0; at < rows * cols; ++at) turned[at % cols * rows + at / cols] = static_cast<TokenId>(codes[at]);
  return turned;
}

}  // namespace lamina::detail
