#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include <lamina/checkpoint/load.hpp>
#include <lamina/core/steps.hpp>
#include <lamina/layers/conv1d.hpp>
#include <lamina/layers/layer_norm.hpp>
#include <lamina/layers/learned_positions.hpp>
#include <lamina/layers/stack.hpp>
#include <lamina/models/detail/tied_output.hpp>
#include <lamina/models/whisper/config.hpp>

namespace lamina {

/// Whisper's network. A stream remembers one window of audio, and is then a language model for generate(). Its parts,
/// by their keys:
///
///     model.encoder.conv1, conv2          Conv1d, each with GELU
///     model.encoder.embed_positions       A row for each of the window's
///     model.encoder.layers.N              ResidualBlock of Attention that sees all rows and Mlp, with LayerNorm
///     model.decoder.embed_tokens          Embedding
///     model.decoder.embed_positions       LearnedPositions
///     model.decoder.layers.N              CrossBlock
///     model.{encoder,decoder}.layer_norm  LayerNorm
///     proj_out                            P, or the embedding if they are tied
template <Backend B, Projection<B> P = Linear<B>>
class Whisper {
 public:
  using Config = WhisperConfig;

  Whisper(Scope<B> at, const Config& c)
      : config_(c),
        features_(c.features),
        first_(at.sensitive() / "model.encoder.conv1", convolution(std::ssize(c.features.bands), 1)),
        second_(at / "model.encoder.conv2", convolution(c.width, 2)),
        audio_positions_(constant(at / "model.encoder.embed_positions", {c.audio_positions, c.width})),
        encoder_(at / "model.encoder.layers", c.encoder),
        encoder_norm_(at / "model.encoder.layer_norm", {c.width}),
        tokens_(with_ties(at, c) / "model.decoder.embed_tokens", {c.vocab_size, c.width}),
        positions_(at / "model.decoder.embed_positions", {c.max_positions, c.width}),
        decoder_(at / "model.decoder.layers", c.decoder),
        decoder_norm_(at / "model.decoder.layer_norm", {c.width}),
        head_(at / "proj_out", {c.width, c.vocab_size}) {}

  const Config& config() const { return config_; }
  Index vocab_size() const { return config_.vocab_size; }

  /// The encoder's rows for at most a window of samples, which silence fills up.
  Tensor<B> encode(Context<B>& ctx, std::span<const float> samples) const {
    if (std::ssize(samples) > config_.window())
      throw InputError("a window has at most ", config_.window(), " samples, not ", samples.size());
    std::vector<float> window(config_.window());
    std::ranges::copy(samples, window.begin());
    const HostTensor<> features = features_(window);
    Tensor<B> x = ctx.upload(features.span(), features.cols());
    ctx(op::Affine{0.25F, 1.0F}, x, x);
    for (const Conv1d<B>* layer : {&first_, &second_}) {
      x = (*layer)(ctx, x);
      ctx(op::Activate{Activation::gelu}, x, x);
    }
    ctx(op::Add{}, x, audio_positions_);
    encoder_.encode(ctx, x, std::array{x.rows()});
    return encoder_norm_(ctx, x);
  }

  /// A new stream, of at most the decoder's positions.
  State<B> make_state(const Context<B>& ctx, StateOptions options = {}) const {
    options.capacity = std::min(options.capacity, config_.max_positions);
    return decoder_.make_state(ctx, options);
  }

  /// Starts a stream afresh, on what encode() gave.
  void remember(Context<B>& ctx, View<B> audio, State<B>& state) const {
    decoder_.remember(ctx, audio, state);
    state.reset();
  }

  /// The logits of one step of streams that each have their own audio. The caller advances the batch.
  Tensor<B> operator()(Context<B>& ctx, View<B, TokenId> ids, const Batch<B>& batch,
                       Outputs outputs = Outputs::last) const {
    Tensor<B> x = tokens_(ctx, ids);
    positions_(ctx, x, batch.table());
    decoder_(ctx, x, batch);
    return head_(ctx, decoder_norm_(ctx, select_rows(ctx, std::move(x), batch, outputs)));
  }

  /// Continues one stream with any number of ids.
  Tensor<B> operator()(Context<B>& ctx, std::span<const TokenId> ids, State<B>& state,
                       Outputs outputs = Outputs::last) const {
    return run_in_steps(ctx, *this, upload_ids(ctx, ids, vocab_size()).view(), state, outputs);
  }

 private:
  using Mixer = Attention<B, P, NoPositions<B>>;

  Conv1dOptions convolution(Index in, Index stride) const {
    return {
        .in = in, .out = config_.width, .kernel = 3, .stride = stride, .padding = ConvPadding::symmetric, .bias = true};
  }

  static Parameter<B> constant(const Scope<B>& at, const Shape& shape) {
    const WeightRef weight = at.require("weight", shape);
    return at.build_constant(shape.back(), [&] { return weight.read().floats(); });
  }

  static Scope<B> with_ties(const Scope<B>& at, const Config& c) {
    if (c.tied) detail::tie_output_layer(at, "proj_out", "model.decoder.embed_tokens");
    return at;
  }

  Config config_;
  LogMel features_;
  Conv1d<B> first_;
  Conv1d<B> second_;
  Parameter<B> audio_positions_;
  Stack<B, ResidualBlock<B, Mixer, Mlp<B, P>, LayerNorm<B>>> encoder_;
  LayerNorm<B> encoder_norm_;
  Embedding<B> tokens_;
  LearnedPositions<B> positions_;
  Stack<B, CrossBlock<B, Mixer, Mlp<B, P>, LayerNorm<B>, P>> decoder_;
  LayerNorm<B> decoder_norm_;
  P head_;
};

}  // namespace lamina
