#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>

#include <lamina/backends/detail/host.hpp>
#include <lamina/core/detail/finite.hpp>

// Routing is too little work beside the experts for a kernel of each backend's own.
namespace lamina::detail {

inline void score_experts(RouteScore kind, std::span<float> scores, std::span<const float> logits) {
  if (kind == RouteScore::sigmoid) {
    std::ranges::transform(logits, scores.begin(), [](float logit) { return 1.0F / (1.0F + std::exp(-logit)); });
    return;
  }
  const float top = std::ranges::max(logits);
  std::ranges::transform(logits, scores.begin(), [&](float logit) { return std::exp(logit - top); });
  const float total = std::accumulate(scores.begin(), scores.end(), 0.0F);
  for (float& score : scores) score /= total;
}

/// Fills `order` with the indices of `merits`, of which the first `count` are those of the best.
inline void rank_best(std::span<TokenId> order, std::span<const float> merits, Index count) {
  std::iota(order.begin(), order.end(), 0);
  std::partial_sort(order.begin(), order.begin() + count, order.end(),
                    [&](TokenId a, TokenId b) { return merits[a] > merits[b] || (merits[a] == merits[b] && a < b); });
}

/// `worth` is room for a value of each group, and `order` for one of each expert.
inline void drop_groups(std::span<float> merits, std::span<float> worth, std::span<TokenId> order, Index kept) {
  constexpr float lowest = std::numeric_limits<float>::lowest();
  const std::size_t size = merits.size() / worth.size();
  for (std::size_t group = 0; group < worth.size(); ++group) {
    const std::span<const float> own = merits.subspan(group * size, size);
    rank_best(order.first(size), own, std::min<Index>(2, std::ssize(own)));
    worth[group] = own[order[0]] + (size > 1 ? own[order[1]] : 0.0F);
  }
  rank_best(order.first(worth.size()), worth, kept);
  for (const TokenId group : order.first(worth.size()).subspan(kept))
    std::ranges::fill(merits.subspan(group * size, size), lowest);
}

inline void run(HostBackend& host, const op::Route& op, HostView<TokenId> ids, HostView<> weights, HostInput logits,
                HostInput bias) {
  const HostTensor<> room(3, logits.cols(), host.pool());
  const HostTensor<TokenId> order(1, logits.cols(), host.pool());
  const std::span<float> scores = room.row(0);
  const std::span<float> merits = room.row(1);
  for (Index row = 0; row < logits.rows(); ++row) {
    score_experts(op.score, scores, logits.row(row));
    for (Index at = 0; at < logits.cols(); ++at) {
      if (!bias.empty() && is_nan(bias.data()[at])) scores[at] = bias.data()[at];
      merits[at] = is_nan(scores[at]) ? kNanMerit : scores[at] + (bias.empty() ? 0.0F : bias.data()[at]);
    }
    if (op.kept_groups < op.groups) drop_groups(merits, room.row(2).first(op.groups), order.span(), op.kept_groups);
    rank_best(order.span(), merits, ids.cols());
    std::copy_n(order.data(), ids.cols(), ids.row(row).data());
    float total = kLeastRouteTotal;
    for (const TokenId id : ids.row(row)) total += scores[id];
    for (Index at = 0; at < ids.cols(); ++at) {
      weights.row(row)[at] = scores[ids.row(row)[at]] / (op.normalize ? total : 1.0F) * op.scale;
    }
  }
}

}  // namespace lamina::detail
