#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <lamina/generate/detail/draft_pace.hpp>
#include <lamina/generate/detail/logit_rules.hpp>
#include <lamina/generate/generation.hpp>
#include <lamina/generate/options.hpp>

namespace lamina::detail {

/// One answer in progress, on the host: it takes the chosen tokens, passes on what is safe to show, and says when to
/// stop.
class Answer {
 public:
  /// The options must outlive the answer.
  Answer(const GenerateOptions& options, Index vocab_size, PieceCallback on_piece);

  const GenerateOptions& options() const { return options_; }
  LogitRules& rules() { return rules_; }
  Generation& result() { return result_; }
  bool ended() const { return ended_; }

  /// Asks the caller's function, ends the answer if it says so, and returns ended().
  bool check_cancelled();

  /// `has_room` says whether the state could take the token.
  void take(TokenId id, bool has_room);

  void end(StopReason reason);

  /// The tokens to verify after `text`: at most `most`, and often none.
  std::vector<TokenId> draft(std::span<const TokenId> text, Index most);

  /// Notes how many of a draft's tokens were right.
  void judge(Index drafted, Index accepted);

 private:
  /// Cuts the text before a stop string, if it has one.
  bool cut_at_stop_string();

  /// The length of the text, less any end of it that may begin a stop string.
  std::size_t safe_bytes() const;

  /// Passes on the text up to there, and the tokens that lie in it. False if the callback cancels.
  bool show(std::size_t bytes, bool all_tokens);

  const GenerateOptions& options_;
  Index vocab_size_;
  PieceCallback on_piece_;
  LogitRules rules_;
  TokenDecoder decoder_;
  DraftPace pace_;
  Generation result_;
  std::vector<std::size_t> token_ends_;  // In the text; kept only with stop strings.
  std::size_t shown_tokens_ = 0;
  std::size_t shown_bytes_ = 0;
  bool ended_ = false;
};

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/generate/detail/answer.ipp>
#endif
