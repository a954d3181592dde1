#pragma once

#include <algorithm>
#include <functional>
#include <span>

#include <lamina/models/detail/audio_checks.hpp>
#include <lamina/models/mimi.hpp>

// The members of Mimi: its network, and how streams are cut into steps and replayed.
namespace lamina {
namespace detail {

/// The options of a transformer's state in a stream of any length.
inline StateOptions endless_stream(const MimiStateOptions& options) {
  if (options.step_frames < 1 || options.step_frames > 65536) {
    throw InputError("step_frames is ", options.step_frames, "; expected 1 to 65536");
  }
  return {.capacity = StateOptions::kEndless,
          .step_rows = MimiConfig::kFrameSteps * options.step_frames,
          .widen_steps = false,
          .preallocate = true};
}

/// The segments of a part of each stream, which takes `rows` rows a frame.
template <Backend B, class Stream, class Part>
auto mimi_parts(Context<B>& ctx, std::span<const Segment<Stream>> segments, Part Stream::* part, Index rows) {
  return segments_of<Part>(ctx, segments, std::mem_fn(part), rows);
}

}  // namespace detail

template <Backend B, Projection<B> P>
void Mimi<B, P>::stage_encoding(Context<B>& ctx, MutableView<B, TokenId> codes, View<B> samples,
                                std::span<const Segment<EncoderState>> segments, const Batch<B>& batch) const {
  const Tensor<B> x =
      encoder_.stage(ctx, samples, detail::mimi_parts(ctx, segments, &EncoderState::seanet_, frame_size()).span());
  encoder_transformer_(ctx, x, batch);
  quantizer_.encode(
      ctx, codes,
      downsample_.stage(ctx, x, detail::mimi_parts(ctx, segments, &EncoderState::resampler_, kSteps).span()));
}

template <Backend B, Projection<B> P>
Tensor<B> Mimi<B, P>::stage_decoding(Context<B>& ctx, View<B, TokenId> codes,
                                     std::span<const Segment<DecoderState>> segments, const Batch<B>& batch) const {
  const Tensor<B> x = upsample_.stage(ctx, quantizer_.decode(ctx, codes),
                                      detail::mimi_parts(ctx, segments, &DecoderState::resampler_, 1).span());
  decoder_transformer_(ctx, x, batch);
  return decoder_.stage(ctx, x, detail::mimi_parts(ctx, segments, &DecoderState::seanet_, kSteps).span());
}

template <Backend B, Projection<B> P>
MimiEncoderState<B> Mimi<B, P>::make_encoder_state(const Context<B>& ctx, const MimiStateOptions& options) const {
  return {encoder_.make_state(), encoder_transformer_.make_state(ctx, detail::endless_stream(options)),
          downsample_.make_state(), frame_size()};
}

template <Backend B, Projection<B> P>
MimiDecoderState<B> Mimi<B, P>::make_decoder_state(const Context<B>& ctx, const MimiStateOptions& options) const {
  return {decoder_.make_state(), decoder_transformer_.make_state(ctx, detail::endless_stream(options)),
          upsample_.make_state(), frame_size()};
}

template <Backend B, Projection<B> P>
Tensor<B, TokenId> Mimi<B, P>::encode(Context<B>& ctx, std::span<const float> samples, Index codebooks) const {
  EncoderState state = make_encoder_state(ctx);
  return encode_host(ctx, samples, codebooks, state, true);
}

template <Backend B, Projection<B> P>
Tensor<B, TokenId> Mimi<B, P>::encode(Context<B>& ctx, std::span<const float> samples, Index codebooks,
                                      EncoderState& state) const {
  return encode_host(ctx, samples, codebooks, state, false);
}

template <Backend B, Projection<B> P>
Tensor<B, TokenId> Mimi<B, P>::finish(Context<B>& ctx, Index codebooks, EncoderState& state) const {
  return encode_host(ctx, {}, codebooks, state, true);
}

template <Backend B, Projection<B> P>
Tensor<B, TokenId> Mimi<B, P>::encode(Context<B>& ctx, View<B> samples, Index codebooks,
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

template <Backend B, Projection<B> P>
Tensor<B> Mimi<B, P>::decode(Context<B>& ctx, std::span<const TokenId> codes, Index codebooks) const {
  DecoderState state = make_decoder_state(ctx);
  return decode(ctx, codes, codebooks, state);
}

template <Backend B, Projection<B> P>
Tensor<B> Mimi<B, P>::decode(Context<B>& ctx, std::span<const TokenId> codes, Index codebooks,
                             DecoderState& state) const {
  detail::check_frames(codes, codebooks, config_.codebooks(), config_.codebook_size());
  if (std::ssize(codes) != codebooks) return decode(ctx, ctx.upload(codes, codebooks), state);
  state.recorder_.begin();
  const auto input = state.recorder_.add(codes);
  return decode_frame(ctx, state, [&] { return state.recorder_[input]; });
}

template <Backend B, Projection<B> P>
Tensor<B> Mimi<B, P>::decode(Context<B>& ctx, View<B, TokenId> codes, DecoderState& state) const {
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

template <Backend B, Projection<B> P>
Tensor<B> Mimi<B, P>::decode(Context<B>& ctx, View<B, TokenId> codes,
                             std::span<const Segment<DecoderState>> segments) const {
  detail::check_segments(segments, codes.rows());
  Tensor<B> samples;
  run_step(ctx, segments, [&](const Batch<B>& batch) { samples = stage_decoding(ctx, codes, segments, batch); });
  return samples;
}

template <Backend B, Projection<B> P>
template <class Stream>
void Mimi<B, P>::run_step(Context<B>& ctx, std::span<const Segment<Stream>> segments,
                          FunctionRef<void(const Batch<B>&)> stage) {
  const auto transformers = detail::mimi_parts(ctx, segments, &Stream::transformer_, kSteps);
  Batch<B> batch(ctx, transformers.span());
  stage(batch);
  batch.advance();
  for (const auto& segment : segments) segment.state->advance_convolutions();
}

template <Backend B, Projection<B> P>
template <class Stream, class Output, class Stage>
void Mimi<B, P>::run_frame(Context<B>& ctx, Stream& state, Output output, Stage stage) const {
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

template <Backend B, Projection<B> P>
Tensor<B> Mimi<B, P>::decode_frame(Context<B>& ctx, DecoderState& state, FunctionRef<View<B, TokenId>()> codes) const {
  Tensor<B> samples = ctx.tensor(frame_size(), 1);
  run_frame(ctx, state, samples.view(), [&](auto segments, const Batch<B>& batch) {
    ctx(op::Copy{}, samples, stage_decoding(ctx, codes(), segments, batch));
  });
  return samples;
}

template <Backend B, Projection<B> P>
void Mimi<B, P>::encode_frame(Context<B>& ctx, MutableView<B, TokenId> codes, std::span<const float> samples,
                              EncoderState& state) const {
  std::fill(std::ranges::copy(samples, state.pending_.begin() + state.pending_samples_).out, state.pending_.end(),
            0.0F);
  state.recorder_.begin();
  const auto input = state.recorder_.add(state.pending_);
  run_frame(ctx, state, codes, [&](auto segments, const Batch<B>& batch) {
    stage_encoding(ctx, codes, state.recorder_[input].reshaped(1), segments, batch);
  });
}

template <Backend B, Projection<B> P>
void Mimi<B, P>::encode_frames(Context<B>& ctx, MutableView<B, TokenId> codes, std::span<const float> samples,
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

template <Backend B, Projection<B> P>
void Mimi<B, P>::encode_step(Context<B>& ctx, MutableView<B, TokenId> codes, View<B> samples,
                             std::span<const Segment<EncoderState>> segments) const {
  run_step(ctx, segments, [&](const Batch<B>& batch) { stage_encoding(ctx, codes, samples, segments, batch); });
}

template <Backend B, Projection<B> P>
Tensor<B, TokenId> Mimi<B, P>::encode_host(Context<B>& ctx, std::span<const float> samples, Index codebooks,
                                           EncoderState& state, bool last) const {
  const Index frame = frame_size();
  detail::check_codebooks(codebooks, config_.codebooks());
  if (std::ssize(state.pending_) != frame) throw InputError("the state was made for another model");
  detail::check_samples(samples);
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

}  // namespace lamina
