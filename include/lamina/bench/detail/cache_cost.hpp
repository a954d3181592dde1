#pragma once

#include <algorithm>

#include <lamina/bench/cost.hpp>
#include <lamina/core/backend.hpp>
#include <lamina/core/cache_view.hpp>

namespace lamina::detail {

/// What attention to `past` cached positions costs: bytes a call, and operations a row. The options are those of an
/// attention, a block or a stack.
template <class Options>
bench::Cost cache_cost(const Options& options, Index past, const ContextOptions& context) {
  bench::Cost cost;
  if constexpr (requires { options.cache_shape().heads, options.heads; }) {
    const CacheShape shape = options.cache_shape();
    const Index element = context.precision == Precision::fast ? 2 : 4;
    const Index head_bytes = context.cache == CacheFormat::int8 ? shape.head_dim + 4 : shape.head_dim * element;
    const Index seen = shape.window != 0 ? std::min(past, shape.window) : past;
    cost = {static_cast<double>(2 * seen * shape.heads * head_bytes),
            static_cast<double>(4 * seen * options.heads * shape.head_dim)};
  } else if constexpr (requires { options.attention; }) {
    cost = cache_cost(options.attention, past, context);
  } else if constexpr (requires { options.front(); }) {
    for (const auto& block : options) {
      const bench::Cost own = cache_cost(block, past, context);
      cost = {cost.bytes + own.bytes, cost.flops + own.flops};
    }
  }
  return cost;
}

}  // namespace lamina::detail
