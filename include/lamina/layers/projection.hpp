#pragma once

#include <array>
#include <concepts>
#include <cstddef>

#include <lamina/checkpoint/scope.hpp>
#include <lamina/core/context.hpp>
#include <lamina/layers/detail/fusion.hpp>

namespace lamina {

/// The sizes of any projection.
struct LinearOptions {
  Index in = 0;
  Index out = 0;
  bool bias = false;
};

/// Built from a scope and `Options`, and maps [rows, channels] to a new tensor.
template <class L, class B, class Options>
concept Layer = Backend<B> && std::constructible_from<L, Scope<B>, const Options&> &&
                requires(const L layer, Context<B>& ctx, View<B> x) {
                  { layer(ctx, x) } -> std::same_as<Tensor<B>>;
                };

/// Maps [rows, in] to [rows, out].
template <class P, class B>
concept Projection = Layer<P, B, LinearOptions>;

/// A projection that is a product with `matrix()` and `bias()`, followed by `finish(ctx, y, x)`. It says so by naming
/// itself as `Fusable`, so that a derived class with a call of its own is not taken for one.
template <class P>
concept FusableProjection = std::same_as<typename P::Fusable, P>;

/// Applies several projections to one input, as one operation where they allow it.
template <Backend B, Projection<B>... P>
std::array<Tensor<B>, sizeof...(P)> project(Context<B>& ctx, View<B> x, const P&... projections) {
  if constexpr ((FusableProjection<P> && ...)) {
    if (!ctx.observed()) {
      std::array<Tensor<B>, sizeof...(P)> outputs{ctx.tensor(x.rows(), projections.matrix().rows())...};
      const Tensor<B>* output = outputs.data();
      const std::array products{Product<B>{*output++, &projections.matrix(), projections.bias()}...};
      ctx(op::MatMulMany{}, products, x);
      output = outputs.data();
      (projections.finish(ctx, *output++, x), ...);
      return outputs;
    }
  }
  return {projections(ctx, x)...};
}

namespace detail {

inline void check_positive(const std::string& layer, std::initializer_list<Index> sizes) {
  for (const Index size : sizes) {
    if (size <= 0) throw InputError(layer, layer.empty() ? "" : ": ", "a layer's sizes must be positive, not ", size);
  }
}

}  // namespace detail
}  // namespace lamina
