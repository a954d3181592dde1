#pragma once

#include <lamina/core/detail/check.hpp>
#include <lamina/core/tensor.hpp>
#include <lamina/core/types.hpp>

namespace lamina {

/// How a router's logits become the scores of the experts.
enum class RouteScore { softmax, sigmoid };

namespace detail {

inline constexpr float kNanMerit = 1e38F;          // What a NaN ranks as. Two of them have a finite sum.
inline constexpr float kLeastRouteTotal = 1e-20F;  // Sigmoids may all be 0.

}  // namespace detail

namespace op {

/// Chooses the `ids.cols()` best experts of each row by score + bias, the best first and the lowest id among equals,
/// and gives their scores as weights. The bias may be empty. A NaN is chosen first, so that it reaches the result.
struct Route {
  static constexpr Index kMostExperts = 2048;

  RouteScore score = RouteScore::softmax;
  bool normalize = false;  ///< The chosen weights are divided by their sum,
  float scale = 1.0F;      ///< and then multiplied by this.
  Index groups = 1;        ///< Runs of consecutive experts. A group is worth the sum of its two best,
  Index kept_groups = 1;   ///< and only experts of this many best groups are chosen.

  template <class B>
  using Signature = void(MutableView<B, TokenId> ids, MutableView<B> weights, View<B> logits, View<B> bias);

  void check_counts(Index experts, Index chosen) const {
    if (experts < 1 || experts > kMostExperts)
      throw InputError("there are ", experts, " experts; expected 1 to ", kMostExperts);
    if (kept_groups < 1 || kept_groups > groups || experts % groups != 0)
      throw InputError("cannot keep ", kept_groups, " of ", groups, " equal groups of ", experts, " experts");
    if (chosen < 1 || chosen > experts / groups * kept_groups)
      throw InputError("cannot choose ", chosen, " among ", experts / groups * kept_groups, " experts");
  }

  void check(const auto& ids, const auto& weights, const auto& logits, const auto& bias) const {
    check_counts(logits.cols(), ids.cols());
    detail::check_shape("the chosen experts", ids, logits.rows(), ids.cols());
    detail::check_shape("the weights of the chosen experts", weights, ids.rows(), ids.cols());
    detail::check_optional_row("a router's bias", bias, logits.cols());
  }
};

}  // namespace op
}  // namespace lamina
