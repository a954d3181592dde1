#pragma once

#include <cstddef>
#include <cstdint>

namespace lamina {

/// Sizes, positions and offsets.
using Index = std::int64_t;

/// An entry of a vocabulary or a codebook.
using TokenId = std::int32_t;

namespace detail {

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index multiple) { return ceil_div(value, multiple) * multiple; }

}  // namespace detail
}  // namespace lamina
