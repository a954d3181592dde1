#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <span>

#include <lamina/core/detail/finite.hpp>
#include <lamina/core/detail/step_recorder.hpp>
#include <lamina/core/steps.hpp>
#include <lamina/generate/bans.hpp>
#include <lamina/generate/detail/ban_list.hpp>
#include <lamina/generate/detail/ban_mask.hpp>
#include <lamina/generate/sampler.hpp>
#include <lamina/layers/embedding.hpp>

namespace lamina {

/// Gives the logits of one step from ids in backend memory.
template <class M, class B>
concept LanguageModel = requires(const M model, Context<B>& ctx, View<B, TokenId> ids, const Batch<B>& batch) {
  { model.vocab_size() } -> std::convertible_to<Index>;
  { model(ctx, ids, batch, Outputs::last) } -> std::same_as<Tensor<B>>;
};

/// The decode loop of one stream, a token at a time. A token stays in backend memory for the next step, which is
/// replayed where the backend can, and only its id comes to the host. The context, model and state must outlive it.
template <Backend B, LanguageModel<B> Model>
class Generator {
 public:
  Generator(Context<B>& ctx, const Model& model, State<B>& state, const SamplingOptions& sampling = {})
      : ctx_(ctx), model_(model), state_(state), sampler_(ctx, model.vocab_size(), sampling) {}

  /// Shows ids that the state already holds, in their order, to the repetition penalty and the bans.
  void remember(std::span<const TokenId> ids) {
    sampler_.remember(ctx_, ids);
    bans_.append(ids);
  }

  /// Replaces the bans, from the next choice on. They look back on every prompt, but only on the tokens that next() fed
  /// while some ban was set. `stop_ids` are those that the minimum lengths hold back.
  void ban(const TokenBans& bans, std::span<const TokenId> stop_ids = {});

  /// Feeds a prompt and chooses the token that follows it.
  TokenId start(std::span<const TokenId> prompt);

  /// Chooses from the last logits of a prompt that the caller has fed, as embeddings for instance.
  TokenId start(MutableView<B> logits);

  /// Whether the state can take the token last chosen.
  bool has_room() const { return state_.position() < state_.capacity(); }

  /// Feeds the token last chosen and chooses another.
  TokenId next();

 private:
  TokenId chosen() {
    ctx_.read(token_, std::span(&last_, 1));
    ++new_tokens_;
    return last_;
  }

  Context<B>& ctx_;
  const Model& model_;
  State<B>& state_;
  Sampler<B> sampler_;
  detail::BanList bans_;
  detail::BanMask<B> mask_;
  Tensor<B, TokenId> token_;
  TokenId last_ = 0;      // What `token_` holds.
  Index new_tokens_ = 0;  // Chosen since the last prompt.
  detail::StepRecorder<B> recorder_;
};

// The entry points stand outside the class, as compilers instantiate inline members even of an extern template.

template <Backend B, LanguageModel<B> Model>
void Generator<B, Model>::ban(const TokenBans& bans, std::span<const TokenId> stop_ids) {
  bans_.set(bans, stop_ids);
  if (bans_.active()) mask_.set(ctx_, model_.vocab_size(), bans_.always());
}

template <Backend B, LanguageModel<B> Model>
TokenId Generator<B, Model>::start(std::span<const TokenId> prompt) {
  const Tensor<B> logits =
      run_in_steps(ctx_, model_, upload_ids(ctx_, prompt, model_.vocab_size()).view(), state_, Outputs::last);
  remember(prompt);
  return start(logits.view());
}

template <Backend B, LanguageModel<B> Model>
TokenId Generator<B, Model>::start(MutableView<B> logits) {
  if (token_.empty()) token_ = ctx_.template tensor<TokenId>(1, 1);
  new_tokens_ = 0;
  if (bans_.active()) {
    bans_.reserve(std::min<Index>(state_.capacity() - state_.position(), 1 << 17));
    const std::span<const TokenId> banned = bans_.list(0, state_.position());
    mask_.apply(ctx_, logits, ctx_.upload(banned, std::ssize(banned)));
  }
  sampler_.prepare(ctx_);
  sampler_.choose(ctx_, token_, logits);
  const TokenId id = chosen();
  float logit = 0.0F;
  ctx_.read(logits.slice_cols(id, 1), std::span(&logit, 1));
  if (detail::is_nan(logit)) throw InputError("the logits are NaN: the weights or the input hold a NaN or an infinity");
  return id;
}

template <Backend B, LanguageModel<B> Model>
TokenId Generator<B, Model>::next() {
  if (token_.empty()) throw InputError("a generator must start with a prompt");
  recorder_.begin();
  const auto table = recorder_.add_table(state_, 1);
  const auto uniform = recorder_.add(std::array{sampler_.draw()});
  typename detail::StepRecorder<B>::template Input<TokenId> banned;
  if (bans_.active()) {
    bans_.append({&last_, 1});
    banned = recorder_.add(bans_.list(new_tokens_, state_.position() + 1));
  }
  recorder_.run(ctx_, detail::Record::at_once, [&] {
    const Batch<B> batch = recorder_.batch(ctx_, table);
    const Tensor<B> logits = model_(ctx_, View<B, TokenId>(token_), batch, Outputs::last);
    if (bans_.active()) mask_.apply(ctx_, logits, recorder_[banned]);
    sampler_.choose_with(ctx_, token_, logits, recorder_[uniform]);
  });
  recorder_.advance(table);
  return chosen();
}

}  // namespace lamina
