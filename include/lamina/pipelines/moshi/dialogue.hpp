#pragma once

#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <lamina/core/detail/finite.hpp>
#include <lamina/pipelines/moshi/generator.hpp>

namespace lamina {

/// How a MoshiDialogue samples, spells its words and ends.
struct MoshiOptions {
  MoshiSampling sampling;
  /// Gives the text that a token completes, as text::StreamDecoder::push does. It never sees the padding between words.
  std::function<std::string(TokenId)> decode_text;
  Index capacity = StateOptions::kEndless;  ///< The most steps, which are one more than the frames.
};

/// What Moshi says in one frame. `samples` is valid until the next step.
struct MoshiReply {
  std::span<const float> samples;
  TokenId token = 0;
  std::string text;  ///< Empty between words, and without MoshiOptions::decode_text.
};

/// A conversation: a frame of the user's samples in, a frame of Moshi's and any text out.
/// The context and the model must outlive it.
template <Backend B, Projection<B> P = Linear<B>>
class MoshiDialogue {
 public:
  MoshiDialogue(Context<B>& ctx, const Moshi<B, P>& model, MoshiOptions options = {})
      : ctx_(ctx),
        codec_(model.codec()),
        decode_text_(std::move(options.decode_text)),
        ear_(codec_.make_encoder_state(ctx, {.step_frames = 1})),
        voice_(codec_.make_decoder_state(ctx, {.step_frames = 1})),
        state_(ctx, model, options.capacity),
        generator_(ctx, model, state_, options.sampling),
        heard_(model.config().codebooks),
        samples_(codec_.frame_size()) {
    generator_.start();
  }
  MoshiDialogue(const MoshiDialogue&) = delete;
  MoshiDialogue& operator=(const MoshiDialogue&) = delete;

  Index frame_size() const { return codec_.frame_size(); }
  Index sample_rate() const { return codec_.config().sample_rate; }
  Index frames() const { return voice_.frames(); }
  MoshiState<B>& state() { return state_; }

  /// `samples` is one frame, mono at sample_rate().
  MoshiReply step(std::span<const float> samples) {
    if (std::ssize(samples) != frame_size()) {
      throw InputError("a frame has ", frame_size(), " samples, not ", samples.size());
    }
    state_.temporal.check_room(1);
    const Index codebooks = std::ssize(heard_);
    ctx_.read(codec_.encode(ctx_, samples, codebooks, ear_), heard_);
    detail::check_chosen(heard_);
    const MoshiFrame said = generator_.step(heard_);
    ctx_.read(codec_.decode(ctx_, said.codes, codebooks, voice_), samples_);
    detail::check_result(samples_);
    const bool spoken = decode_text_ && said.text != kPadding && said.text != kEndOfPadding;
    return {samples_, said.text, spoken ? decode_text_(said.text) : std::string()};
  }

  /// Starts a new conversation. The random numbers go on.
  void reset() {
    ear_.reset();
    voice_.reset();
    state_.reset();
    generator_.start();
  }

 private:
  static constexpr TokenId kEndOfPadding = 0;
  static constexpr TokenId kPadding = 3;

  Context<B>& ctx_;
  const Mimi<B>& codec_;
  std::function<std::string(TokenId)> decode_text_;
  MimiEncoderState<B> ear_;
  MimiDecoderState<B> voice_;
  MoshiState<B> state_;
  MoshiGenerator<B, P> generator_;
  std::vector<TokenId> heard_;
  std::vector<float> samples_;
};

}  // namespace lamina
