#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include <lamina/core/detail/finite.hpp>
#include <lamina/core/detail/step_recorder.hpp>
#include <lamina/generate/sampler.hpp>
#include <lamina/models/moshi/model.hpp>

namespace lamina {

/// The authors' defaults. A temperature of 0 is greedy.
struct MoshiSampling {
  SamplingOptions text{.temperature = 0.7F, .top_k = 25};
  SamplingOptions audio{.temperature = 0.8F, .top_k = 250, .seed = 1};
};

/// One dialogue at the level of codes. A copy forks it.
template <Backend B>
struct MoshiState {
  /// A `capacity` limits the steps; the memory is that of the window at most.
  template <class P>
  MoshiState(const Context<B>& ctx, const Moshi<B, P>& model, Index capacity = StateOptions::kEndless)
      : temporal(model.temporal().make_state(ctx, {.capacity = capacity, .step_rows = 1, .preallocate = true})),
        said(1 + model.config().codebooks),
        heard(model.config().codebooks) {}

  void reset() { temporal.reset(); }

  State<B> temporal;           ///< Its position is the next step.
  std::vector<TokenId> said;   ///< The last step's text token and codes.
  std::vector<TokenId> heard;  ///< The user's last frame.
};

/// One frame of what Moshi says. `codes` is valid until the next step.
struct MoshiFrame {
  TokenId text = 0;
  std::span<const TokenId> codes;
};

/// Moshi's loop over frames of codes. All but the first codebook lag by a step, for both speakers; the frames that go
/// in and come out have no such delay. Tokens go from the sampler to the next embedding in backend memory, and a step
/// is one upload, one replay where the backend can, and one download. The context, model and state must outlive it.
template <Backend B, Projection<B> P = Linear<B>>
class MoshiGenerator {
 public:
  MoshiGenerator(Context<B>& ctx, const Moshi<B, P>& model, MoshiState<B>& state, const MoshiSampling& sampling = {})
      : ctx_(ctx),
        model_(model),
        state_(state),
        codebooks_(model.config().codebooks),
        text_sampler_(ctx, model.config().vocab_size, sampling.text),
        audio_sampler_(ctx, model.config().audio_vocab_size, sampling.audio),
        depth_(model.depth().make_state(ctx)),
        chosen_(ctx.template tensor<TokenId>(1, 1 + codebooks_)),
        tokens_(1 + 2 * codebooks_),
        frame_(codebooks_),
        levels_(codebooks_) {}

  /// Runs the step that precedes the first frame, unless the state has had it. step() does so too.
  void start() {
    if (std::ssize(state_.said) != 1 + codebooks_ || std::ssize(state_.heard) != codebooks_) {
      throw InputError("the state was made for another model");
    }
    if (state_.temporal.position() > 0) return;
    const auto audio_start = static_cast<TokenId>(model_.config().audio_vocab_size);
    for (auto* ids : {&state_.said, &state_.heard}) std::ranges::fill(*ids, audio_start);
    state_.said[0] = static_cast<TokenId>(model_.config().vocab_size);
    // The other codes would be those of a frame before the first, so they stay start tokens.
    predict(audio_start, 1, detail::Record::never);
  }

  /// Takes the user's next frame, a code for each codebook, and gives Moshi's.
  MoshiFrame step(std::span<const TokenId> user) {
    if (std::ssize(user) != codebooks_) throw InputError("a frame has ", codebooks_, " codes, not ", user.size());
    for (const TokenId code : user) detail::check_id(code, model_.config().audio_vocab_size);
    start();
    const TokenId text = state_.said[0];
    const TokenId semantic = state_.said[1];
    predict(user[0], codebooks_, detail::Record::at_once);
    std::ranges::copy(user, state_.heard.begin());
    std::copy(state_.said.begin() + 1, state_.said.end(), frame_.begin());
    frame_[0] = semantic;
    return {text, frame_};
  }

 private:
  using Recorder = detail::StepRecorder<B>;

  /// What the step of one transformer and its choice are given.
  struct Level {
    typename Recorder::Table table;
    typename Recorder::template Input<float> uniform;
  };

  Level add_level(State<B>& state, Sampler<B>& sampler) {
    return {recorder_.add_table(state, 1), recorder_.add(std::array{sampler.draw()})};
  }

  /// One step, on the user's first code of this frame and their others of the last: the text token, then `codes` codes.
  void predict(TokenId user_semantic, Index codes, detail::Record when) {
    std::ranges::copy(state_.heard, std::ranges::copy(state_.said, tokens_.begin()).out);
    tokens_[1 + codebooks_] = user_semantic;
    recorder_.begin();
    const auto tokens = recorder_.add(tokens_);
    const Level text = add_level(state_.temporal, text_sampler_);
    const std::span<Level> levels = std::span(levels_).first(codes);
    depth_.reset();
    for (Level& level : levels) {
      level = add_level(depth_, audio_sampler_);
      recorder_.advance(level.table);
    }
    recorder_.run(ctx_, when, [&] { choose_codes(choose_text(recorder_[tokens], text), levels); });
    const std::span<TokenId> said = std::span(tokens_).first(1 + codes);
    ctx_.read(chosen_.slice_cols(0, 1 + codes), said);
    detail::check_chosen(said);
    std::ranges::copy(said, state_.said.begin());
    recorder_.advance(text.table);
  }

  /// Gives the step's hidden row.
  Tensor<B> choose_text(View<B, TokenId> tokens, const Level& text) {
    const Batch<B> batch = recorder_.batch(ctx_, text.table);
    Tensor<B> hidden = model_.temporal()(ctx_, tokens, batch);
    text_sampler_.choose_with(ctx_, chosen_.slice_cols(0, 1), model_.temporal().text_logits(ctx_, hidden),
                              recorder_[text.uniform]);
    return hidden;
  }

  /// The depth decoder picks its matrices by its state's position, so that walks through the levels once more.
  void choose_codes(View<B> hidden, std::span<const Level> levels) {
    depth_.reset();
    for (Index codebook = 0; const Level& level : levels) {
      Batch<B> batch = recorder_.batch(ctx_, level.table);
      const Tensor<B> logits = model_.depth()(ctx_, hidden, chosen_.slice_cols(codebook, 1), batch);
      audio_sampler_.choose_with(ctx_, chosen_.slice_cols(++codebook, 1), logits, recorder_[level.uniform]);
      batch.advance();
    }
  }

  Context<B>& ctx_;
  const Moshi<B, P>& model_;
  MoshiState<B>& state_;
  Index codebooks_;
  Sampler<B> text_sampler_;
  Sampler<B> audio_sampler_;
  State<B> depth_;
  Tensor<B, TokenId> chosen_;    // A step's text token and codes.
  std::vector<TokenId> tokens_;  // A step's input: the last step's choices, and the user's delayed codes.
  std::vector<TokenId> frame_;
  std::vector<Level> levels_;
  Recorder recorder_;
};

}  // namespace lamina
