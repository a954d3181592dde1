#pragma once

#include <vector>

#include <lamina/layers/embedding.hpp>
#include <lamina/layers/stack.hpp>
#include <lamina/layers/step_linear.hpp>
#include <lamina/models/moshi/checkpoint.hpp>
#include <lamina/models/moshi/config.hpp>

namespace lamina {

/// The transformer that runs once a step. Each table has one more row than its vocabulary, for the start token.
template <Backend B, Projection<B> P = Linear<B>>
class MoshiTemporal {
 public:
  MoshiTemporal(Scope<B> at, const MoshiConfig& config)
      : text_(at / "decoder.model.embed_tokens", {config.vocab_size + 1, config.width()}),
        layers_(at / "decoder.model.layers", detail::as_spelled(at / "decoder.model.layers", config.temporal)),
        norm_(at / "decoder.model.norm", {config.width(), config.temporal[0].norm_eps}),
        head_(at / "decoder.lm_head", {config.width(), config.vocab_size}) {
    for (Index stream = 0; stream < 2 * config.codebooks; ++stream) {
      audio_.emplace_back(at / "embed_tokens" / stream, EmbeddingOptions{config.audio_vocab_size + 1, config.width()});
    }
  }

  State<B> make_state(const Context<B>& ctx,
                      const StateOptions& options = {
                          .capacity = StateOptions::kEndless, .step_rows = 1, .preallocate = true}) const {
    return layers_.make_state(ctx, options);
  }

  /// The normed hidden row of each step. A row of `tokens` is the text token, Moshi's codes and the user's codes, with
  /// their delays. The caller advances the batch.
  Tensor<B> operator()(Context<B>& ctx, View<B, TokenId> tokens, const Batch<B>& batch) const {
    detail::check_shape("the tokens of Moshi's step", tokens, batch.rows(), 1 + std::ssize(audio_));
    const Tensor<B> x = text_(ctx, tokens.slice_cols(0, 1));
    const auto table_of = [&](Index stream) { return detail::Lookup{&audio_[stream].table()}; };
    detail::sum_rows(ctx, {.accumulate = true}, x, table_of, tokens.slice_cols(1, std::ssize(audio_)));
    layers_(ctx, x, batch);
    return norm_(ctx, x);
  }

  Tensor<B> text_logits(Context<B>& ctx, View<B> hidden) const { return head_(ctx, hidden); }

 private:
  Embedding<B> text_;
  std::vector<Embedding<B>> audio_;
  Stack<B, DecoderBlock<B, P>> layers_;
  RMSNorm<B> norm_;
  P head_;
};

/// The transformer that runs once for each codebook of a step, with other matrices each time.
template <Backend B>
class MoshiDepth {
 public:
  MoshiDepth(Scope<B> at, const MoshiConfig& config)
      : input_(at.with_steps(config.codebooks) / "input_projections", {config.width(), config.depth_width()}),
        layers_(at.with_steps(config.codebooks) / "layers", detail::as_spelled(at / "layers", config.depth)),
        heads_(at.with_steps(config.codebooks) / "lm_heads", {config.depth_width(), config.audio_vocab_size}) {
    previous_.emplace_back(at / "text_embed_tokens", EmbeddingOptions{config.vocab_size + 1, config.depth_width()});
    for (Index codebook = 0; codebook + 1 < config.codebooks; ++codebook) {
      previous_.emplace_back(at / "embed_tokens" / codebook,
                             EmbeddingOptions{config.audio_vocab_size + 1, config.depth_width()});
    }
  }

  /// Its position is the next codebook. Reset it at each step.
  State<B> make_state(const Context<B>& ctx) const { return layers_.make_state(ctx, {std::ssize(previous_), 1}); }

  /// The logits of the next codebook of each stream, from the step's hidden row and the token before: the text token,
  /// then each code. The streams have a row each and are at one position. The caller advances the batch.
  Tensor<B> operator()(Context<B>& ctx, View<B> hidden, View<B, TokenId> previous, const Batch<B>& batch) const {
    const Index codebook = batch.segments().front().state->position();
    for (const auto& segment : batch.segments()) {
      if (segment.rows == 1 && segment.state->position() == codebook) continue;
      throw InputError("the streams in a step of the depth decoder need one row each, for the same codebook");
    }
    const Tensor<B> x = input_(ctx, hidden, codebook);
    ctx(op::GatherRows{.accumulate = true}, x, previous_[codebook].table(), previous);
    layers_(ctx, x, batch);
    return heads_(ctx, x, codebook);
  }

 private:
  using Block = ResidualBlock<B, Attention<B, StepLinear<B>, NoPositions<B>>, GatedMlp<B, StepLinear<B>>>;

  std::vector<Embedding<B>> previous_;
  StepLinear<B> input_;
  Stack<B, Block> layers_;
  StepLinear<B> heads_;
};

}  // namespace lamina
