#pragma once

#include <array>
#include <cmath>
#include <concepts>
#include <span>

#include <lamina/core/detail/finite.hpp>
#include <lamina/core/detail/step_recorder.hpp>
#include <lamina/core/steps.hpp>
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

  /// Subjects ids that the state already holds to the repetition penalty.
  void remember(std::span<const TokenId> ids) { sampler_.remember(ctx_, ids); }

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
    TokenId id = 0;
    ctx_.read(token_, std::span(&id, 1));
    return id;
  }

  Context<B>& ctx_;
  const Model& model_;
  State<B>& state_;
  Sampler<B> sampler_;
  Tensor<B, TokenId> token_;
  detail::StepRecorder<B> recorder_;
};

// The entry points stand outside the class, as compilers instantiate inline members even of an extern template.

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
  recorder_.run(ctx_, detail::Record::at_once, [&] {
    const Batch<B> batch = recorder_.batch(ctx_, table);
    sampler_.choose_with(ctx_, token_, model_(ctx_, View<B, TokenId>(token_), batch, Outputs::last),
                         recorder_[uniform]);
  });
  recorder_.advance(table);
  return chosen();
}

}  // namespace lamina
