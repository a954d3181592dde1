#pragma once

#include <lamina/core/context.hpp>

namespace lamina {
namespace detail {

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

}  // namespace detail

/// x = cap * tanh(x / cap), which for a cap of 1 is the plain tanh.
template <Backend B>
  requires Supports<B, op::Affine, op::Activate>
void soft_cap(Context<B>& ctx, MutableView<B> x, float cap) {
  ctx(op::Affine{2.0F / cap}, x, x);
  ctx(op::Activate{Activation::sigmoid}, x, x);
  ctx(op::Affine{2.0F * cap, -cap}, x, x);
}

}  // namespace lamina
