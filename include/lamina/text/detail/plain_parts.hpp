#pragma once

#include <vector>

#include <lamina/core/types.hpp>
#include <lamina/text/detail/strings.hpp>

namespace lamina::text::detail {

/// The parts of a text in which control tokens stay text.
struct PlainParts {
  /// In order, and not overlapping.
  std::vector<Range> ranges;
  /// Added tokens that count as control tokens, although they are not marked special.
  std::vector<TokenId> reserved;
};

}  // namespace lamina::text::detail
