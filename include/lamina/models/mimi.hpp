#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include <lamina/checkpoint/load.hpp>
#include <lamina/layers/layer_norm.hpp>
#include <lamina/layers/stack.hpp>
#include <lamina/models/mimi/config.hpp>
#include <lamina/models/mimi/state.hpp>

namespace lamina {

/// Kyutai's causal audio codec. Samples are [frames * frame_size, 1], and codes [frames, n] for any leading n of the
/// codebooks. However a stream is cut into calls, the result is the same. Calls that take one stream a single frame
/// further are replayed where the backend can. Its parts, by their keys:
///
///     encoder.layers.N                    Seanet
///     encoder_transformer.layers.N        ResidualBlock of Attention and Mlp over P, with LayerNorm and layer scales
///     downsample.conv                     Conv1d, from the transformer's steps to frames
///     quantizer                           SplitRvq: semantic codebooks, then acoustic ones
///     upsample.conv                       ConvTranspose1d
///     decoder_transformer.layers.N        As the encoder's
///     decoder.layers.N                    Seanet
template <Backend B, Projection<B> P = Linear<B>>
class Mimi {
 public:
  using Config = MimiConfig;
  using EncoderState = MimiEncoderState<B>;
  using DecoderState = MimiDecoderState<B>;

  Mimi(Scope<B> at, const MimiConfig& config)
      : config_(config),
        encoder_(at / "encoder", seanet(false)),
        encoder_transformer_(at / "encoder_transformer.layers", config.blocks),
        downsample_(at / "downsample.conv",
                    {width(), width(), 2 * kSteps, kSteps, 1, 1, ConvPadding::causal, ConvFill::replicate}),
        quantizer_(at / "quantizer", config.quantizer),
        upsample_(at / "upsample.conv",
                  {width(), width(), 2 * kSteps, kSteps, config.upsample_groups, ConvPadding::causal}),
        decoder_transformer_(at / "decoder_transformer.layers", config.blocks),
        decoder_(at / "decoder", seanet(true)) {}

  const MimiConfig& config() const { return config_; }
  Index frame_size() const { return config_.frame_size(); }

  /// A new stream in one direction.
  EncoderState make_encoder_state(const Context<B>& ctx, const MimiStateOptions& options = {}) const;
  DecoderState make_decoder_state(const Context<B>& ctx, const MimiStateOptions& options = {}) const;

  /// The codes of a whole clip, whose last frame is filled up with zeros.
  Tensor<B, TokenId> encode(Context<B>& ctx, std::span<const float> samples, Index codebooks) const;

  /// Continues a stream with any number of samples, and gives the codes of the frames that they complete.
  Tensor<B, TokenId> encode(Context<B>& ctx, std::span<const float> samples, Index codebooks,
                            EncoderState& state) const;

  /// Ends a stream: the codes of its last samples, filled up with zeros, or none if it has only whole frames.
  Tensor<B, TokenId> finish(Context<B>& ctx, Index codebooks, EncoderState& state) const;

  /// One step of several streams on whole frames in backend memory. A segment's rows are its frames.
  Tensor<B, TokenId> encode(Context<B>& ctx, View<B> samples, Index codebooks,
                            std::span<const Segment<EncoderState>> segments) const;

  /// The samples of a whole clip, from `codebooks` codes for each frame in turn.
  Tensor<B> decode(Context<B>& ctx, std::span<const TokenId> codes, Index codebooks) const;

  /// Continues a stream with any number of frames.
  Tensor<B> decode(Context<B>& ctx, std::span<const TokenId> codes, Index codebooks, DecoderState& state) const;

  /// Continues a stream from codes in backend memory.
  Tensor<B> decode(Context<B>& ctx, View<B, TokenId> codes, DecoderState& state) const;

  /// One step of several streams. A segment's rows are its frames.
  Tensor<B> decode(Context<B>& ctx, View<B, TokenId> codes, std::span<const Segment<DecoderState>> segments) const;

 private:
  using Transformer = Stack<B, ResidualBlock<B, Attention<B, P>, Mlp<B, P>, LayerNorm<B>>>;
  static constexpr Index kSteps = MimiConfig::kFrameSteps;

  Index width() const { return config_.seanet.width; }

  SeanetOptions seanet(bool decoder) const {
    SeanetOptions options = config_.seanet;
    options.decoder = decoder;
    return options;
  }

  /// The network in each direction. Neither advances a stream.
  void stage_encoding(Context<B>& ctx, MutableView<B, TokenId> codes, View<B> samples,
                      std::span<const Segment<EncoderState>> segments, const Batch<B>& batch) const;
  Tensor<B> stage_decoding(Context<B>& ctx, View<B, TokenId> codes, std::span<const Segment<DecoderState>> segments,
                           const Batch<B>& batch) const;

  /// Calls `stage(batch)`, and advances the streams.
  template <class Stream>
  static void run_step(Context<B>& ctx, std::span<const Segment<Stream>> segments,
                       FunctionRef<void(const Batch<B>&)> stage);

  /// A step of one frame of one stream, whose recorder has the input: `stage(segments, batch)` fills `output`.
  /// The caller owns the output, but one who lets go of each gets the same block from the pool for the next. So a step
  /// is recorded once it repeats. The first frame never does, as it pads the convolutions.
  template <class Stream, class Output, class Stage>
  void run_frame(Context<B>& ctx, Stream& state, Output output, Stage stage) const;

  Tensor<B> decode_frame(Context<B>& ctx, DecoderState& state, FunctionRef<View<B, TokenId>()> codes) const;

  /// `samples` and then zeros complete the frame that the state has begun.
  void encode_frame(Context<B>& ctx, MutableView<B, TokenId> codes, std::span<const float> samples,
                    EncoderState& state) const;

  /// `samples` and then zeros complete as many frames as `codes` has rows.
  void encode_frames(Context<B>& ctx, MutableView<B, TokenId> codes, std::span<const float> samples,
                     EncoderState& state) const;

  void encode_step(Context<B>& ctx, MutableView<B, TokenId> codes, View<B> samples,
                   std::span<const Segment<EncoderState>> segments) const;

  Tensor<B, TokenId> encode_host(Context<B>& ctx, std::span<const float> samples, Index codebooks, EncoderState& state,
                                 bool last) const;

  MimiConfig config_;
  Seanet<B> encoder_;
  Transformer encoder_transformer_;
  Conv1d<B> downsample_;
  SplitRvq<B> quantizer_;
  ConvTranspose1d<B> upsample_;
  Transformer decoder_transformer_;
  Seanet<B> decoder_;
  std::shared_ptr<const void> identity_ = std::make_shared<char>();  // Stands for the weights, which copies share.
};

/// Loads Mimi from its own folder, or from Moshi's without the rest.
template <Backend B, Projection<B> P = Linear<B>>
Mimi<B, P> load_mimi(const std::filesystem::path& folder, LoadOptions options = {}) {
  const auto config = read_config<MimiConfig>(folder);
  const WeightSource source = open_checkpoint(folder);
  if (options.prefix.empty() && source.tensors.contains("audio_encoder.upsample.conv.weight")) {
    options.prefix = "audio_encoder";
  }
  return load<Mimi<B, P>>(source, config, options);
}

}  // namespace lamina

#include <lamina/models/mimi/detail/steps.hpp>

#ifdef LAMINA_COMPILED
#include <lamina/models/detail/mimi_instances.hpp>
#endif
