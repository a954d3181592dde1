#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

#include <lamina/backends/reference/backend.hpp>
#include <lamina/core/detail/finite.hpp>
#include <lamina/core/detail/least_kept.hpp>

namespace lamina {
namespace detail::reference {

inline std::vector<double> without_nan(std::span<const float> logits) {
  std::vector<double> values(logits.begin(), logits.end());
  std::ranges::replace_if(values, is_nan, -HUGE_VAL);
  return values;
}

inline TokenId first_largest(const std::vector<double>& values) {
  return static_cast<TokenId>(std::ranges::max_element(values) - values.begin());
}

inline TokenId draw(const op::Sample& op, std::vector<double> weights, float uniform) {
  const TokenId best = first_largest(weights);
  const double top = weights[best];
  if (!is_finite(top)) return best;
  for (double& weight : weights) weight = std::exp((weight - top) / op.temperature);
  std::vector<double> ranked;
  const double least = std::max<double>(least_kept(weights, op.top_k, op.top_p, ranked), op.min_p);
  std::ranges::replace_if(weights, [&](double weight) { return weight < least; }, 0.0);
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  double sum = 0.0;
  for (TokenId id = 0; id < std::ssize(weights); ++id) {
    if ((sum += weights[id]) > uniform * total) return id;
  }
  return best;
}

}  // namespace detail::reference

inline void run(Reference& /*backend*/, op::ArgMax /*op*/, MutableView<Reference, TokenId> ids, View<Reference> x) {
  using namespace detail::reference;
  for (Index row = 0; row < x.rows(); ++row) ids.row(row)[0] = first_largest(without_nan(x.row(row)));
}

inline void run(Reference& /*backend*/, const op::Sample& op, MutableView<Reference, TokenId> ids,
                View<Reference> logits, View<Reference> uniform) {
  using namespace detail::reference;
  for (Index row = 0; row < ids.rows(); ++row) {
    ids.row(row)[0] = draw(op, without_nan(logits.row(row)), uniform.row(row)[0]);
  }
}

inline void run(Reference& /*backend*/, op::Penalize op, MutableView<Reference> logits, View<Reference> marks) {
  using detail::reference::array;
  for (Index row = 0; row < logits.rows(); ++row) {
    auto x = array(logits.row(row));
    x = (array(marks.row(row)) == 0.0F).select(x, (x > 0.0F).select(x / op.penalty, x * op.penalty));
  }
}

}  // namespace lamina
