#pragma once

#include <concepts>

#include <lamina/core/context.hpp>
#include <lamina/core/detail/fused_ops.hpp>

namespace lamina::detail {

/// How a layer takes part in a fused operation. Each stock layer specialises it for exactly its own type, so a class
/// that derives from one, and may do something else, is always called as it is.
template <class L>
struct Fusion {};

/// `Fusion<P>::map(ctx, projection)` is empty if, in the step in progress, the projection is more than an AffineMap.
template <class P, class B>
concept MappedProjection = requires(const Context<B>& ctx, const P projection) {
  { Fusion<P>::map(ctx, projection) } -> std::same_as<AffineMap<B>>;
};

template <class N>
concept DescribedNorm = requires(const N norm) { Fusion<N>::describe(norm); };

/// `Fusion<L>::add(ctx, branch, x, norm, ...)` does x += branch(norm(x), ...), or does nothing and returns false.
template <class L>
concept AddingBranch = Fusion<L>::kAdds;

}  // namespace lamina::detail
