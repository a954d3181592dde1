#pragma once

#include <lamina/core/detail/fused_ops.hpp>

// A mixture of experts on a backend whose host must not learn which experts were chosen. In both operations, `ids` and
// `weights` are those of op::Route.
namespace lamina::detail {

/// A backend's form of one projection of every expert, made from their AffineMaps. It may be `empty()`.
template <class B>
struct ExpertMapsOf {
  struct Type {};
};

template <class B>
using ExpertMaps = typename ExpertMapsOf<B>::Type;

/// y[r] = the sum over j of weights[r, j] * expert(x[r]), for the gated feed-forward ids[r, j].
/// Where `gate` is empty, it is the first half of `up`.
struct MixExperts {
  Activation function = Activation::silu;

  template <class B>
  using Signature = void(MutableView<B> y, View<B> x, View<B, TokenId> ids, View<B> weights, const ExpertMaps<B>& gate,
                         const ExpertMaps<B>& up, const ExpertMaps<B>& down);
};

/// y[r] += weights[r, j] * x[r], for each j where ids[r, j] is `expert`.
struct AddWhereChosen {
  TokenId expert = 0;

  template <class B>
  using Signature = void(MutableView<B> y, View<B> x, View<B, TokenId> ids, View<B> weights);
};

}  // namespace lamina::detail
