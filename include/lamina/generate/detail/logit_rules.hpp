#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include <lamina/generate/generation.hpp>
#include <lamina/generate/options.hpp>

namespace lamina::detail {

/// What one answer's options do with a row of logits on the host.
class LogitRules {
 public:
  /// The options must outlive the rules.
  explicit LogitRules(const GenerateOptions& options) : options_(options), json_(options.json) {}

  bool changes_logits() const;
  bool reads_logits() const { return options_.top_scores || changes_logits(); }

  /// `text` is all that comes before the token to be chosen.
  void apply(std::span<float> logits, std::span<const TokenId> text);

  /// Of a token in the logits that apply() was last given.
  TokenScores score(TokenId id) const;

  /// Notes a token of the answer.
  void accept(TokenId id);

  bool json_finished() const { return json_ && json_->finished(); }

 private:
  void keep_to_json(std::span<float> logits);

  const GenerateOptions& options_;
  std::optional<JsonMatcher> json_;
  std::map<TokenId, Index> counts_;  // Kept only for the penalties.
  std::vector<float> raw_;           // Kept only for the scores.
  std::vector<float> of_stop_ids_;
};

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/generate/detail/logit_rules.ipp>
#endif
