#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include <lamina/checkpoint/load.hpp>
#include <lamina/layers/layer_norm.hpp>
#include <lamina/layers/stack.hpp>
#include <lamina/models/mimi/config.hpp>
#include <lamina/models/mimi/state.hpp>

namespace lamina {

/// Kyutai's causal audio codec. Samples are [frames * frame_size, 1], and codes [frames, n] for any leading n of the
/// codebooks. However a stream is cut into calls, the result is the same. Calls that take one stream a single frame
/// further are replayed where the backend can.
template <Backend B>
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

  EncoderState make_encoder_state(const Context<B>& ctx, const MimiStateOptions& options = {}) const {
    return {encoder_.make_state(), encoder_transformer_.make_state(ctx, endless(options)), downsample_.make_state(),
            frame_size()};
  }

  DecoderState make_decoder_state(const Context<B>& ctx, const MimiStateOptions& options = {}) const {
    return {decoder_.make_state(), decoder_transformer_.make_state(ctx, endless(options)), upsample_.make_state(),
            frame_size()};
  }

  /// The codes of a whole clip, whose last frame is filled up with zeros.
  Tensor<B, TokenId> encode(Context<B>& ctx, std::span<const float> samples, Index codebooks) const {
    EncoderState state = make_encoder_state(ctx);
    return encode_host(ctx, samples, codebooks, state, true);
  }

  /// Continues a stream with any number of samples, and gives the codes of the frames that they complete.
  Tensor<B, TokenId> encode(Context<B>& ctx, std::span<const float> samples, Index codebooks,
                            EncoderState& state) const {
    return encode_host(ctx, samples, codebooks, state, false);
  }

  /// Ends a stream: the codes of its last samples, filled up with zeros, or none if it has only whole frames.
  Tensor<B, TokenId> finish(Context<B>& ctx, Index codebooks, EncoderState& state) const {
    return encode_host(ctx, {}, codebooks, state, true);
  }

  /// One step of several streams on whole frames in backend memory. A segment's rows are its frames.
  Tensor<B, TokenId> encode(Context<B>& ctx, View<B> samples, Index codebooks,
                            std::span<const Segment<EncoderState>> segments) const {
    detail::check_codebooks(codebooks, config_.codebooks());
    detail::check_multiple("the number of samples in a step", samples.rows(), frame_size());
    detail::check_segments(segments, samples.rows() / frame_size());
    for (const auto& segment : segments) {
      if (segment.state->pending_samples_ != 0) throw InputError("a stream in a shared step holds part of a frame");
    }
    Tensor<B, TokenId> codes = ctx.template tensor<TokenId>(samples.rows() / frame_size(), codebooks);
    encode_step(ctx, codes, samples, segments);
    return codes;
  }

  /// The samples of a whole clip, from `codebooks` codes for each frame in turn.
  Tensor<B> decode(Context<B>& ctx, std::span<const TokenId> codes, Index codebooks) const {
    DecoderState state = make_decoder_state(ctx);
    return decode(ctx, codes, codebooks, state);
  }

  /// Continues a stream with any number of frames.
  Tensor<B> decode(Context<B>& ctx, std::span<const TokenId> codes, Index codebooks, DecoderState& state) const {
    check_codes(codes, codebooks);
    if (std::ssize(codes) != codebooks) return decode(ctx, ctx.upload(codes, codebooks), state);
    state.recorder_.begin();
    const auto input = state.recorder_.add(codes);
    return decode_frame(ctx, state, [&] { return state.recorder_[input]; });
  }

  /// The same from codes in backend memory.
  Tensor<B> decode(Context<B>& ctx, View<B, TokenId> codes, DecoderState& state) const {
    if (codes.rows() == 1) {
      state.recorder_.begin();
      state.recorder_.assume(codes);
      return decode_frame(ctx, state, [&] { return codes; });
    }
    const auto step = [&](Index first, Index frames) {
      const Segment<DecoderState> only{&state, frames};
      return decode(ctx, codes.slice_rows(first, frames), std::span(&only, 1));
    };
    if (codes.rows() > 0 && codes.rows() <= state.step_frames()) return step(0, codes.rows());
    Tensor<B> samples = ctx.tensor(codes.rows() * frame_size(), 1);
    for (Index first = 0; first < codes.rows(); first += state.step_frames()) {
      const Tensor<B> part = step(first, std::min(state.step_frames(), codes.rows() - first));
      ctx(op::Copy{}, samples.slice_rows(first * frame_size(), part.rows()), part);
    }
    return samples;
  }

  /// One step of several streams. A segment's rows are its frames.
  Tensor<B> decode(Context<B>& ctx, View<B, TokenId> codes, std::span<const Segment<DecoderState>> segments) const {
    detail::check_segments(segments, codes.rows());
    Tensor<B> samples;
    run_step(ctx, segments, [&](const Batch<B>& batch) { samples = stage_decoding(ctx, codes, segments, batch); });
    return samples;
  }

 private:
  using Transformer = Stack<B, ResidualBlock<B, Attention<B>, Mlp<B>, LayerNorm<B>>>;
  static constexpr Index kSteps = MimiConfig::kFrameSteps;

  Index width() const { return config_.seanet.width; }

  SeanetOptions seanet(bool decoder) const {
    SeanetOptions options = config_.seanet;
    options.decoder = decoder;
    return options;
  }

  static StateOptions endless(const MimiStateOptions& options) {
    if (options.step_frames < 1 || options.step_frames > 65536) {
      throw InputError("step_frames is ", options.step_frames, "; expected 1 to 65536");
    }
    return {.capacity = StateOptions::kEndless, .step_rows = kSteps * options.step_frames, .widen_steps = false};
  }

  void check_codes(std::span<const TokenId> codes, Index codebooks) const {
    detail::check_codebooks(codebooks, config_.codebooks());
    detail::check_multiple("the number of codes", std::ssize(codes), codebooks);
    for (const TokenId code : codes) {
      if (code < 0 || code >= config_.codebook_size()) {
        throw InputError("code ", code, " is out of range; expected 0 to ", config_.codebook_size() - 1);
      }
    }
  }

  /// The segments of a part of each stream, which takes `rows` rows a frame.
  template <class Stream, class Part>
  static auto parts(Context<B>& ctx, std::span<const Segment<Stream>> segments, Part Stream::* part, Index rows) {
    return detail::segments_of<Part>(ctx, segments, std::mem_fn(part), rows);
  }

  void stage_encoding(Context<B>& ctx, MutableView<B, TokenId> codes, View<B> samples,
                      std::span<const Segment<EncoderState>> segments, const Batch<B>& batch) const {
    const Tensor<B> x = encoder_.stage(ctx, samples, parts(ctx, segments, &EncoderState::seanet_, frame_size()).span());
    encoder_transformer_(ctx, x, batch);
    quantizer_.encode(ctx, codes,
                      downsample_.stage(ctx, x, parts(ctx, segments, &EncoderState::resampler_, kSteps).span()));
  }

  Tensor<B> stage_decoding(Context<B>& ctx, View<B, TokenId> codes, std::span<const Segment<DecoderState>> segments,
                           const Batch<B>& batch) const {
    const Tensor<B> x =
        upsample_.stage(ctx, quantizer_.decode(ctx, codes), parts(ctx, segments, &DecoderState::resampler_, 1).span());
    decoder_transformer_(ctx, x, batch);
    return decoder_.stage(ctx, x, parts(ctx, segments, &DecoderState::seanet_, kSteps).span());
  }

  /// Calls `stage(batch)`, and advances the streams.
  template <class Stream>
  static void run_step(Context<B>& ctx, std::span<const Segment<Stream>> segments, auto stage) {
    const auto transformers = parts(ctx, segments, &Stream::transformer_, kSteps);
    Batch<B> batch(ctx, transformers.span());
    stage(batch);
    batch.advance();
    for (const auto& segment : segments) segment.state->advance_convolutions();
  }

  /// The same for one frame of one stream, whose recorder has the input: `stage(segments, batch)` fills `output`.
  /// The caller owns the output, but one who lets go of each gets the same block from the pool for the next. So a step
  /// is recorded once it repeats. The first frame never does, as it pads the convolutions.
  template <class Stream>
  void run_frame(Context<B>& ctx, Stream& state, auto output, auto stage) const {
    detail::StepRecorder<B>& recorder = state.recorder_;
    const auto table = recorder.add_table(state.transformer_, kSteps);
    recorder.assume(identity_);
    recorder.assume(output);
    recorder.assume(Index{state.swapped_});
    const bool started = state.frames() > 0;
    const Segment<Stream> only{&state, 1};
    recorder.run(ctx, started && detail::kHighFixedCost<B> ? detail::Record::on_repeat : detail::Record::never,
                 [&] { stage(std::span(&only, 1), recorder.batch(ctx, table)); });
    if (started) state.restage_convolutions();
    recorder.advance(table);
    state.advance_convolutions();
  }

  Tensor<B> decode_frame(Context<B>& ctx, DecoderState& state, FunctionRef<View<B, TokenId>()> codes) const {
    Tensor<B> samples = ctx.tensor(frame_size(), 1);
    run_frame(ctx, state, samples.view(), [&](auto segments, const Batch<B>& batch) {
      ctx(op::Copy{}, samples, stage_decoding(ctx, codes(), segments, batch));
    });
    return samples;
  }

  /// `samples` and then zeros complete the frame that the state has begun.
  void encode_frame(Context<B>& ctx, MutableView<B, TokenId> codes, std::span<const float> samples,
                    EncoderState& state) const {
    std::fill(std::ranges::copy(samples, state.pending_.begin() + state.pending_samples_).out, state.pending_.end(),
              0.0F);
    state.recorder_.begin();
    const auto input = state.recorder_.add(state.pending_);
    run_frame(ctx, state, codes, [&](auto segments, const Batch<B>& batch) {
      stage_encoding(ctx, codes, state.recorder_[input].reshaped(1), segments, batch);
    });
  }

  /// The same for as many frames as `codes` has rows.
  void encode_frames(Context<B>& ctx, MutableView<B, TokenId> codes, std::span<const float> samples,
                     EncoderState& state) const {
    const Tensor<B> x = ctx.tensor(codes.rows() * frame_size(), 1);
    const Index held = state.pending_samples_;
    const Index given = held + std::ssize(samples);
    ctx.write(x.slice_rows(0, held), std::span(state.pending_).first(held));
    ctx.write(x.slice_rows(held, given - held), samples);
    if (given < x.rows()) ctx(op::Fill{}, x.slice_rows(given, x.rows() - given));
    const Segment<EncoderState> only{&state, codes.rows()};
    encode_step(ctx, codes, x, {&only, 1});
  }

  void encode_step(Context<B>& ctx, MutableView<B, TokenId> codes, View<B> samples,
                   std::span<const Segment<EncoderState>> segments) const {
    run_step(ctx, segments, [&](const Batch<B>& batch) { stage_encoding(ctx, codes, samples, segments, batch); });
  }

  Tensor<B, TokenId> encode_host(Context<B>& ctx, std::span<const float> samples, Index codebooks, EncoderState& state,
                                 bool last) const {
    const Index frame = frame_size();
    detail::check_codebooks(codebooks, config_.codebooks());
    if (std::ssize(state.pending_) != frame) throw InputError("the state was made for another model");
    const auto bad = std::ranges::find_if(samples, [](float sample) { return !std::isfinite(sample); });
    if (bad != samples.end()) throw InputError("sample ", bad - samples.begin(), " is NaN or infinite");
    const Index frames = (state.pending_samples_ + std::ssize(samples) + (last ? frame - 1 : 0)) / frame;
    Tensor<B, TokenId> codes = ctx.template tensor<TokenId>(frames, codebooks);
    for (Index first = 0; first < frames; first += state.step_frames()) {
      const auto part = codes.slice_rows(first, std::min(state.step_frames(), frames - first));
      const Index taken = std::min(part.rows() * frame - state.pending_samples_, std::ssize(samples));
      if (frames == 1) {
        encode_frame(ctx, part, samples.first(taken), state);
      } else {
        encode_frames(ctx, part, samples.first(taken), state);
      }
      state.pending_samples_ = 0;
      samples = samples.subspan(taken);
    }
    std::ranges::copy(samples, state.pending_.begin() + state.pending_samples_);
    state.pending_samples_ += std::ssize(samples);
    return codes;
  }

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
template <Backend B>
Mimi<B> load_mimi(const std::filesystem::path& folder, LoadOptions options = {}) {
  const auto config = read_config<MimiConfig>(folder);
  const WeightSource source = open_checkpoint(folder);
  if (options.prefix.empty() && source.tensors.contains("audio_encoder.upsample.conv.weight")) {
    options.prefix = "audio_encoder";
  }
  return load<Mimi<B>>(source, config, options);
}

}  // namespace lamina
