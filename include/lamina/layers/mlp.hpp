#pragma once

#include <array>
#include <optional>
#include <string>

#include <lamina/layers/linear.hpp>

namespace lamina {

/// The names of a feed-forward's projections under its prefix.
struct MlpKeys {
  std::string gate = "gate_proj";  ///< Empty if `up` holds the gate too, as its first half.
  std::string up = "up_proj";
  std::string down = "down_proj";
};

/// The sizes, activation and keys of an Mlp or a GatedMlp.
struct MlpOptions {
  Index width = 0;
  Index inner = 0;
  Activation activation = Activation::silu;
  bool bias = false;
  MlpKeys keys;
  std::optional<bool> gate_bias = std::nullopt;  ///< If set, these take the place of `bias` for one projection.
  std::optional<bool> down_bias = std::nullopt;
};

/// y = down(activation(up(x)))
template <Backend B, Projection<B> P = Linear<B>>
  requires Supports<B, op::Activate>
class Mlp {
 public:
  using Options = MlpOptions;

  Mlp(Scope<B> at, const MlpOptions& o)
      : name_(at.name()),
        up_(at / o.keys.up, {o.width, o.inner, o.bias}),
        down_(at / o.keys.down, {o.inner, o.width, o.down_bias.value_or(o.bias)}),
        activate_{o.activation} {}

  Tensor<B> operator()(Context<B>& ctx, View<B> x) const {
    return ctx.observe(name_, [&] {
      const Tensor<B> inner = up_(ctx, x);
      ctx(activate_, inner, inner);
      return down_(ctx, inner);
    });
  }

 private:
  friend struct detail::Fusion<Mlp>;

  std::string name_;
  P up_;
  P down_;
  op::Activate activate_;
};

/// y = down(activation(gate(x)) * up(x))
template <Backend B, Projection<B> P = Linear<B>>
  requires Supports<B, op::Gate>
class GatedMlp {
 public:
  using Options = MlpOptions;

  GatedMlp(Scope<B> at, const MlpOptions& o)
      : name_(at.name()),
        gate_(o.keys.gate.empty()
                  ? std::nullopt
                  : std::optional(P(at / o.keys.gate, {o.width, o.inner, o.gate_bias.value_or(o.bias)}))),
        up_(at / o.keys.up, {o.width, gate_ ? o.inner : 2 * o.inner, o.bias}),
        down_(at / o.keys.down, {o.inner, o.width, o.down_bias.value_or(o.bias)}),
        open_{o.activation} {
    if (!gate_ && o.gate_bias.value_or(o.bias) != o.bias) throw ConfigError("a gate within `up` has the bias of `up`");
  }

  Tensor<B> operator()(Context<B>& ctx, View<B> x) const {
    return ctx.observe(name_, [&] {
      if (gate_) {
        const auto [gate, up] = project(ctx, x, *gate_, up_);
        return combine(ctx, gate, up);
      }
      const Tensor<B> both = up_(ctx, x);
      const Index inner = both.cols() / 2;
      return combine(ctx, both.slice_cols(0, inner), both.slice_cols(inner, inner));
    });
  }

 private:
  friend struct detail::Fusion<GatedMlp>;

  Tensor<B> combine(Context<B>& ctx, MutableView<B> gate, View<B> up) const {
    ctx(open_, gate, gate, up);
    return down_(ctx, gate);
  }

  std::string name_;
  std::optional<P> gate_;
  P up_;
  P down_;
  op::Gate open_;
};

namespace detail {

template <Backend B, class P>
bool add_feed_forward(Context<B>& ctx, AddFeedForward op, MutableView<B> x, const InputNorm<B>& norm, const P* gate,
                      const P& up, const P& down) {
  const AffineMap<B> gate_map = gate != nullptr ? Fusion<P>::map(ctx, *gate) : AffineMap<B>();
  const AffineMap<B> up_map = Fusion<P>::map(ctx, up);
  const AffineMap<B> down_map = Fusion<P>::map(ctx, down);
  if ((gate != nullptr && !gate_map) || !up_map || !down_map) return false;
  ctx(op, x, norm, gate_map, up_map, down_map);
  return true;
}

template <class B, MappedProjection<B> P>
struct Fusion<Mlp<B, P>> {
  static constexpr bool kAdds = true;

  static bool add(Context<B>& ctx, const Mlp<B, P>& mlp, MutableView<B> x, const InputNorm<B>& norm) {
    return add_feed_forward<B, P>(ctx, {mlp.activate_.function}, x, norm, nullptr, mlp.up_, mlp.down_);
  }
};

template <class B, MappedProjection<B> P>
struct Fusion<GatedMlp<B, P>> {
  static constexpr bool kAdds = true;

  static bool add(Context<B>& ctx, const GatedMlp<B, P>& mlp, MutableView<B> x, const InputNorm<B>& norm) {
    const auto [gate, up, down] = projections(mlp);
    return add_feed_forward(ctx, {mlp.open_.function, true}, x, norm, gate, *up, *down);
  }

  /// The gate, which may be null, up and down.
  static std::array<const P*, 3> projections(const GatedMlp<B, P>& mlp) {
    return {mlp.gate_ ? &*mlp.gate_ : nullptr, &mlp.up_, &mlp.down_};
  }
};

}  // namespace detail
}  // namespace lamina
