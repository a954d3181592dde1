#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include <lamina/core/detail/finite.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/generate/detail/logit_rules.hpp>

namespace lamina::detail {

inline constexpr float kRuledOut = -std::numeric_limits<float>::infinity();

/// The logarithm of the softmax's denominator.
inline double log_sum_exp(std::span<const float> logits) {
  constexpr float kNegligible = -30.0F;
  float top = kRuledOut;
  for (const float logit : logits) top = logit > top ? logit : top;
  double sum = 0.0;
  for (const float logit : logits) {
    if (logit - top > kNegligible) sum += std::exp(logit - top);
  }
  return top + std::log(sum);
}

LAMINA_BODY bool LogitRules::changes_logits() const {
  return !options_.logit_bias.empty() || !counts_.empty() || options_.on_logits || json_;
}

LAMINA_BODY void LogitRules::apply(std::span<float> logits, std::span<const TokenId> text) {
  if (holds_nan(logits)) refuse_nan();
  if (options_.top_scores) raw_.assign(logits.begin(), logits.end());
  for (const auto& [id, bias] : options_.logit_bias) {
    if (id < std::ssize(logits)) logits[id] += bias;
  }
  for (const auto& [id, count] : counts_)
    logits[id] -= options_.presence_penalty + options_.frequency_penalty * static_cast<float>(count);
  if (options_.on_logits) options_.on_logits(logits, text);
  if (json_) keep_to_json(logits);
}

/// A stop id is allowed just where the value may end, whatever its own bytes are.
LAMINA_BODY void LogitRules::keep_to_json(std::span<float> logits) {
  const auto known = [&](TokenId id) { return id >= 0 && id < std::ssize(logits); };
  const bool may_end = json_->complete();
  of_stop_ids_.clear();
  for (const TokenId id : options_.stop_ids) of_stop_ids_.push_back(may_end && known(id) ? logits[id] : kRuledOut);
  json_->mask(logits);
  for (Index at = 0; const TokenId id : options_.stop_ids) {
    if (known(id)) logits[id] = of_stop_ids_[at];
    ++at;
  }
}

LAMINA_BODY TokenScores LogitRules::score(TokenId id) const {
  const double whole = log_sum_exp(raw_);
  const auto scored = [&](TokenId token) { return ScoredToken{token, static_cast<float>(raw_[token] - whole)}; };
  const auto likelier = [&](TokenId a, TokenId b) { return raw_[a] > raw_[b] || (raw_[a] == raw_[b] && a < b); };
  const Index wanted = options_.top_scores.value_or(0);
  std::vector<TokenId> top;  // A heap, with the least likely in front.
  for (TokenId token = 0; wanted > 0 && token < std::ssize(raw_); ++token) {
    if (!(raw_[token] > (std::ssize(top) == wanted ? raw_[top.front()] : kRuledOut))) continue;
    top.push_back(token);
    std::ranges::push_heap(top, likelier);
    if (std::ssize(top) <= wanted) continue;
    std::ranges::pop_heap(top, likelier);
    top.pop_back();
  }
  std::ranges::sort_heap(top, likelier);
  TokenScores scores{scored(id), {}};
  for (const TokenId token : top) scores.top.push_back(scored(token));
  return scores;
}

LAMINA_BODY void LogitRules::accept(TokenId id) {
  if (json_) json_->accept(id);
  if (options_.presence_penalty != 0.0F || options_.frequency_penalty != 0.0F) ++counts_[id];
}

}  // namespace lamina::detail
