#pragma once

#include <concepts>
#include <string>

#include <lamina/layers/linear.hpp>

namespace lamina {

/// The experts that each row has chosen, and their weights. Both are [rows, chosen], and stay in backend memory.
template <class B>
struct Routing {
  Tensor<B, TokenId> ids;
  Tensor<B> weights;
};

/// Chooses experts for rows. Its `Options` have the members `experts` and `chosen`.
template <class R, class B>
concept Router = std::constructible_from<R, Scope<B>, const typename R::Options&> &&
                 requires(const R router, const typename R::Options options, Context<B>& ctx, View<B> x) {
                   { router(ctx, x) } -> std::same_as<Routing<B>>;
                   { options.experts } -> std::convertible_to<Index>;
                   { options.chosen } -> std::convertible_to<Index>;
                 };

/// The sizes and the rule of a TopKRouter.
struct RouterOptions {
  Index width = 0;
  Index experts = 0;
  Index chosen = 0;  ///< By each row.
  op::Route rule = {};
  std::string choice_bias = {};  ///< Unless empty, the key of [experts], which sways the choice but not the weights.
};

/// Scores the experts with one projection, which is not quantised on load, and takes the best.
template <Backend B, Projection<B> P = Linear<B>>
  requires Supports<B, op::Route>
class TopKRouter {
 public:
  using Options = RouterOptions;

  TopKRouter(Scope<B> at, const RouterOptions& o)
      : logits_(at.sensitive(), {o.width, o.experts}), rule_(o.rule), chosen_(o.chosen) {
    rule_.check_counts(o.experts, o.chosen);
    if (!o.choice_bias.empty()) bias_ = at.vector(o.choice_bias, o.experts);
  }

  Routing<B> operator()(Context<B>& ctx, View<B> x) const {
    Routing<B> routing{ctx.template tensor<TokenId>(x.rows(), chosen_), ctx.tensor(x.rows(), chosen_)};
    ctx(rule_, routing.ids, routing.weights, logits_(ctx, x), bias_);
    return routing;
  }

 private:
  P logits_;
  op::Route rule_;
  Index chosen_;
  Parameter<B> bias_;
};

}  // namespace lamina
