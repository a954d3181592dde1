#pragma once

#include <algorithm>
#include <exception>
#include <span>
#include <vector>

#include <lamina/core/state.hpp>
#include <lamina/generate/detail/answer.hpp>
#include <lamina/generate/detail/ban_list.hpp>
#include <lamina/generate/detail/ban_mask.hpp>
#include <lamina/generate/sampler.hpp>

namespace lamina::detail {

/// What the decode loop knows of one stream.
template <Backend B>
struct Stream {
  State<B>* state;
  Sampler<B> sampler;
  BanList bans = {};
  BanMask<B> mask = {};
  Answer* answer = nullptr;  ///< Takes the chosen tokens. Without one, there is no rule to stop by.

  Index most_positions = StateOptions::kEndless;  ///< Where an answer ends, if that is before the capacity.

  std::vector<TokenId> text = {};  ///< The ids that are known of it.
  Index unfed = 0;                 ///< The last of them, which the state lacks.
  Index new_tokens = 0;            ///< Chosen since the last prompt.

  Index rows = 0;                   ///< Of the unfed ids, those that enter in the coming step,
  std::vector<TokenId> draft = {};  ///< and the guesses that follow them there.
  std::exception_ptr error = {};    ///< What went wrong with it alone in the last step.

  /// Whether the coming step ends in a token.
  bool chooses() const { return rows == unfed && (answer == nullptr || !answer->ended()); }

  /// Whether its prompt is behind it.
  bool answering() const { return unfed == 1 && new_tokens > 0; }

  void ban(Context<B>& ctx, Index vocab_size, const TokenBans& banned, std::span<const TokenId> stop_ids) {
    bans.set(banned, stop_ids);
    if (bans.active()) mask.set(ctx, vocab_size, bans.always());
  }

  /// Adds ids that the state holds or is about to, before any that it lacks.
  void remember(Context<B>& ctx, std::span<const TokenId> ids) {
    sampler.remember(ctx, ids);
    bans.append(ids);
    text.insert(text.end() - unfed, ids.begin(), ids.end());
  }

  /// Drops the ids that the state lacks, and lets `prompt` follow the others.
  void begin(Context<B>& ctx, std::span<const TokenId> prompt) {
    text.resize(std::min(std::ssize(text) - unfed, state->position()));
    unfed = new_tokens = 0;
    remember(ctx, prompt);
    unfed = std::ssize(prompt);
  }

  bool wants_host_logits() const { return answer != nullptr && answer->rules().reads_logits(); }

  /// The ids that the next choice bans besides the constant ones, at that position. Call it once for each choice.
  std::span<const TokenId> banned_next(Index position) {
    if (!bans.active()) return {};
    if (new_tokens > 0) bans.append({&text.back(), 1});
    return bans.list(new_tokens, position);
  }

  /// The part of a choice that runs in backend memory.
  void choose(Context<B>& ctx, MutableView<B, TokenId> id, MutableView<B> logits, View<B, TokenId> banned,
              View<B> uniform) const {
    if (bans.active()) mask.apply(ctx, logits, banned);
    sampler.choose_with(ctx, id, logits, uniform);
  }

  /// Plans a step of up to `most_rows`. Only a stream that is answering fills them with a draft.
  void plan(Index most_rows) {
    most_rows = std::min(most_rows, state->step_rows());
    rows = std::min(unfed, most_rows);
    draft.clear();
    if (answer == nullptr || !answering() || !chooses()) return;
    const Index room = std::min(most_positions, StateAccess::limit(*state)) - state->position();
    draft = answer->draft(text, std::min(most_rows, room) - 1);
  }
};

/// Throws unless a model of that vocabulary can take the prompt.
inline void check_prompt(std::span<const TokenId> prompt, Index vocab_size) {
  if (prompt.empty()) throw InputError("the input is empty; a model needs at least one token or row");
  for (const TokenId id : prompt) check_id(id, vocab_size);
}

}  // namespace lamina::detail
