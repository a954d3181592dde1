#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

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
      : temporal(model.temporal().make_state(ctx, {capacity, 1})),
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
/// in and come out have no such delay. Tokens go from the sampler to the next embedding in backend memory, and steps
/// are replayed where the backend can. The context, model and state must outlive it.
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
        tokens_(ctx.template tensor<TokenId>(1, 1 + 2 * codebooks_)),
        hidden_(ctx.tensor(1, model.config().width())),
        said_(1 + codebooks_, kUnknown),
        delayed_(codebooks_),
        frame_(codebooks_),
        depth_recordings_(codebooks_) {}

  /// Runs the step that precedes the first frame, unless the state has had it. step() does so too.
  void start() {
    if (std::ssize(state_.said) != 1 + codebooks_ || std::ssize(state_.heard) != codebooks_) {
      throw InputError("the state was made for another model");
    }
    if (state_.temporal.position() > 0) return;
    const auto audio_start = static_cast<TokenId>(model_.config().audio_vocab_size);
    for (auto* ids : {&state_.said, &state_.heard, &delayed_}) std::ranges::fill(*ids, audio_start);
    state_.said[0] = static_cast<TokenId>(model_.config().vocab_size);
    predict(1);  // The other codes would be those of a frame before the first, so they stay start tokens.
  }

  /// Takes the user's next frame, a code for each codebook, and gives Moshi's.
  MoshiFrame step(std::span<const TokenId> user) {
    if (std::ssize(user) != codebooks_) throw InputError("a frame has ", codebooks_, " codes, not ", user.size());
    for (const TokenId code : user) detail::check_id(code, model_.config().audio_vocab_size);
    start();
    const TokenId text = state_.said[0];
    const TokenId semantic = state_.said[1];
    delayed_ = state_.heard;
    delayed_[0] = user[0];
    predict(codebooks_);
    std::ranges::copy(user, state_.heard.begin());
    std::copy(said_.begin() + 1, said_.end(), frame_.begin());
    frame_[0] = semantic;
    return {text, frame_};
  }

 private:
  static constexpr TokenId kUnknown = -1;

  /// What a recorded step takes for granted about the state.
  using Frozen = std::tuple<const SegmentEntry*, Index, std::shared_ptr<const Adapter<B>>, float>;

  /// One step: the text token, and then `codes` codes.
  void predict(Index codes) {
    const MutableView<B, TokenId> own = tokens_.slice_cols(0, 1 + codebooks_);
    State<B>& temporal = state_.temporal;
    Batch<B> batch(ctx_, temporal, 1);
    const Frozen frozen{batch.table().entries, temporal.capacity(), temporal.adapter(), temporal.adapter_scale()};
    if (std::exchange(frozen_, frozen) != frozen) temporal_recording_ = {};
    if (said_ != state_.said) ctx_.write(own, state_.said);
    said_[0] = kUnknown;
    ctx_.write(tokens_.slice_cols(own.cols(), codebooks_), delayed_);
    text_sampler_.prepare(ctx_);
    ctx_.replay(temporal_recording_, [&] {
      ctx_(op::Copy{}, hidden_, model_.temporal()(ctx_, tokens_, batch));
      text_sampler_.choose(ctx_, own.slice_cols(0, 1), model_.temporal().text_logits(ctx_, hidden_));
    });
    depth_.reset();
    for (Index codebook = 0; codebook < codes; ++codebook) {
      Batch<B> level(ctx_, depth_, 1);
      audio_sampler_.prepare(ctx_);
      ctx_.replay(depth_recordings_[codebook], [&] {
        const Tensor<B> logits = model_.depth()(ctx_, hidden_, own.slice_cols(codebook, 1), level);
        audio_sampler_.choose(ctx_, own.slice_cols(codebook + 1, 1), logits);
      });
      level.advance();
    }
    ctx_.read(own, said_);
    state_.said = said_;
    batch.advance();
  }

  Context<B>& ctx_;
  const Moshi<B, P>& model_;
  MoshiState<B>& state_;
  Index codebooks_;
  Sampler<B> text_sampler_;
  Sampler<B> audio_sampler_;
  State<B> depth_;
  Tensor<B, TokenId> tokens_;  // A step's input, whose text token and own codes the step replaces by its choices.
  Tensor<B> hidden_;
  std::vector<TokenId> said_;  // What those hold, where that is known.
  std::vector<TokenId> delayed_;
  std::vector<TokenId> frame_;
  Frozen frozen_;
  Recording temporal_recording_;
  std::vector<Recording> depth_recordings_;
};

}  // namespace lamina
