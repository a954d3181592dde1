#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/generate/detail/answer.hpp>

namespace lamina::detail {

LAMINA_BODY Answer::Answer(const GenerateOptions& options, Index vocab_size, PieceCallback on_piece)
    : options_(options),
      vocab_size_(vocab_size),
      on_piece_(std::move(on_piece)),
      rules_(options),
      decoder_(options.decoder),
      pace_(options.draft_cost),
      ended_(options.max_tokens == 0) {
  options.check(vocab_size);
}

LAMINA_BODY bool Answer::check_cancelled() {
  if (!ended_ && options_.cancelled && options_.cancelled()) end(StopReason::cancelled);
  return ended_;
}

LAMINA_BODY void Answer::take(TokenId id, bool has_room) {
  if (std::ranges::count(options_.stop_ids, id) != 0) return end(StopReason::stop_id);
  rules_.accept(id);
  result_.tokens.push_back(id);
  if (options_.top_scores) result_.scores.push_back(rules_.score(id));
  result_.text += decoder_.push(id);
  if (!options_.stop_strings.empty()) token_ends_.push_back(result_.text.size());
  if (cut_at_stop_string()) return end(StopReason::stop_string);
  if (!show(safe_bytes(), options_.stop_strings.empty())) return end(StopReason::cancelled);
  if (rules_.json_finished()) return end(StopReason::json_end);
  if (std::ssize(result_.tokens) == options_.max_tokens) return end(StopReason::max_tokens);
  if (!has_room) end(StopReason::context_full);
}

LAMINA_BODY void Answer::end(StopReason reason) {
  ended_ = true;
  result_.reason = reason;
  if (reason == StopReason::cancelled) return result_.text.resize(shown_bytes_);
  if (reason != StopReason::stop_string) {
    result_.text += decoder_.finish();
    if (cut_at_stop_string()) result_.reason = StopReason::stop_string;
  }
  show(result_.text.size(), result_.reason != StopReason::stop_string);
}

LAMINA_BODY bool Answer::cut_at_stop_string() {
  std::size_t first = std::string::npos;
  for (const std::string& stop : options_.stop_strings) first = std::min(first, result_.text.find(stop, shown_bytes_));
  if (first != std::string::npos) result_.text.resize(first);
  return first != std::string::npos;
}

LAMINA_BODY std::size_t Answer::safe_bytes() const {
  const std::string_view text = result_.text;
  for (std::size_t at = shown_bytes_; at < text.size(); ++at) {
    const auto begun = [&](const std::string& stop) { return stop.starts_with(text.substr(at)); };
    if (std::ranges::any_of(options_.stop_strings, begun)) return at;
  }
  return text.size();
}

LAMINA_BODY bool Answer::show(std::size_t bytes, bool all_tokens) {
  std::size_t tokens = all_tokens ? result_.tokens.size() : shown_tokens_;
  // A token that gave no text may hold the first bytes of a stop string's character, and so waits for the next.
  for (std::size_t at = tokens; at < token_ends_.size() && token_ends_[at] <= bytes; ++at) {
    if (token_ends_[at] > (at == 0 ? 0 : token_ends_[at - 1])) tokens = at + 1;
  }
  const std::size_t first = std::exchange(shown_tokens_, tokens);
  const std::size_t start = std::exchange(shown_bytes_, bytes);
  Piece piece{std::span(result_.tokens).subspan(first, tokens - first),
              std::string_view(result_.text).substr(start, bytes - start)};
  if (options_.top_scores) piece.scores = std::span(result_.scores).subspan(first, tokens - first);
  return (piece.tokens.empty() && piece.text.empty()) || on_piece_(piece);
}

LAMINA_BODY std::vector<TokenId> Answer::draft(std::span<const TokenId> text, Index most) {
  most = std::min({most, options_.max_draft, options_.max_tokens - std::ssize(result_.tokens) - 1});
  if (!options_.drafter || most <= 0) return {};
  most = pace_.allowance(most);
  std::vector<TokenId> ids = most == 0 ? std::vector<TokenId>() : options_.drafter(text, most);
  ids.resize(std::min(most, std::ssize(ids)));
  ids.erase(std::ranges::find_if(ids, [&](TokenId id) { return id < 0 || id >= vocab_size_; }), ids.end());
  return ids;
}

LAMINA_BODY void Answer::judge(Index drafted, Index accepted) {
  result_.drafted_tokens += drafted;
  result_.accepted_tokens += accepted;
  pace_.judge(drafted, accepted);
}

}  // namespace lamina::detail
