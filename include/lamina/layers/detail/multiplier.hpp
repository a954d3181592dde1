#pragma once

#include <lamina/core/context.hpp>

namespace lamina::detail {

/// x *= factor. A backend needs the operation only for a factor other than 1.
template <Backend B>
void multiply(Context<B>& ctx, MutableView<B> x, float factor) {
  if (factor == 1.0F) return;
  if constexpr (Supports<B, op::Affine>) {
    ctx(op::Affine{factor}, x, x);
  } else {
    throw ConfigError("a multiplier needs a backend with op::Affine");
  }
}

}  // namespace lamina::detail
