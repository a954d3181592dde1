#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include <lamina/core/detail/finite.hpp>
#include <lamina/core/detail/step_recorder.hpp>
#include <lamina/generate/sampler.hpp>
#include <lamina/models/detail/audio_checks.hpp>
#include <lamina/models/maya3/model.hpp>
#include <lamina/pipelines/maya3/options.hpp>
#include <lamina/pipelines/maya3/script.hpp>

namespace lamina::maya3 {

/// One voice's frames, a step at a time: start(), and then logits(), complete() and advance() for each frame. Only the
/// logits of level 0 and the finished codes come to the host. complete() and advance() are each one upload, and
/// one replay where the backend can. The context and the model must outlive it.
template <Backend B, Projection<B> P>
class FrameStream {
 public:
  /// Folds the speaker and runs the reference clip, once for all prompts.
  FrameStream(Context<B>& ctx, const Maya3<B, P>& model, const Conditioning& voice, const FrameOptions& options = {})
      : ctx_(ctx),
        model_(model),
        audio_token_(voice.audio_token.value_or(config().audio_token)),
        frame_(checked_levels(options.codebooks)),
        logits_(config().codebook_size + 1),
        state_(model.backbone().make_state(ctx, {.capacity = options.capacity, .preallocate = true})),
        depth_(model.depth().make_frame(ctx)),
        sampler_(ctx, config().codebook_size, options.sampling),
        first_logits_(ctx.tensor(1, std::ssize(logits_))),
        drawn_(ctx.template tensor<TokenId>(1, codebooks() - 1)),
        uniforms_(codebooks() - 1),
        tables_(codebooks() - 1) {
    detail::tts::check_conditioning(voice, config());
    const Tensor<B> speaker = ctx.upload(voice.speaker, config().speaker_width);
    if (model.speaker_anchor()) anchor_ = (*model.speaker_anchor())(ctx, speaker);
    folded_ = model.depth().fold_speaker(ctx, speaker);
    if (!voice.reference_ids.empty()) run_reference(voice);
    prompt_position_ = state_.position();
  }

  Index codebooks() const { return std::ssize(frame_); }

  /// Forgets any earlier prompt and its frames, and runs this one.
  void start(std::span<const TokenId> prompt) {
    stage_ = Stage::idle;
    state_.rewind(prompt_position_);
    keep(run_in_steps(ctx_, model_.backbone(), text_rows(prompt).view(), state_, Outputs::last));
    stage_ = Stage::open;
  }

  /// Level 0 of the next frame: a raw logit for each code, and a last one for the end of the audio.
  std::span<const float> logits() {
    check_started();
    ctx_.read(first_logits_, logits_);
    detail::check_result(logits_);
    return logits_;
  }

  /// The next frame, with its other levels drawn after `first`.
  std::span<const TokenId> complete(TokenId first) {
    const auto given = begin_depth({&first, 1});
    for (float& uniform : uniforms_) uniform = sampler_.draw();
    const auto uniforms = depth_step_.add(uniforms_);
    depth_step_.run(ctx_, codebooks() > 1 ? detail::Record::at_once : detail::Record::never, [&] {
      for (Index level = 1; level < codebooks(); ++level) {
        const View<B, TokenId> below = level == 1 ? depth_step_[given] : drawn_.slice_cols(level - 2, 1);
        sampler_.choose_with(ctx_, drawn_.slice_cols(level - 1, 1), level_logits(level, below),
                             depth_step_[uniforms].slice_cols(level - 1, 1));
      }
    });
    ctx_.read(drawn_, std::span(frame_).subspan(1));
    detail::check_chosen(frame_);
    stage_ = Stage::complete;
    return completed_ = frame_;
  }

  /// Takes `frame` as the next one, and gives the raw logits of its levels above 0, [codebooks - 1, codebook_size].
  Tensor<B> force(std::span<const TokenId> frame) {
    if (std::ssize(frame) != codebooks())
      throw InputError("a frame has ", frame.size(), " codes; expected ", codebooks());
    const auto given = begin_depth(frame);
    Tensor<B> all = ctx_.tensor(codebooks() - 1, config().codebook_size);
    depth_step_.run(ctx_, detail::Record::never, [&] {
      for (Index level = 1; level < codebooks(); ++level) {
        ctx_(op::Copy{}, all.slice_rows(level - 1, 1),
             level_logits(level, depth_step_[given].slice_cols(level - 1, 1)));
      }
    });
    stage_ = Stage::complete;
    return all;
  }

  /// Feeds the frame to the backbone.
  void advance() {
    if (stage_ != Stage::complete) throw InputError("a frame must be completed before the stream advances");
    backbone_step_.begin();
    const auto table = backbone_step_.add_table(state_, 1);
    const auto codes = backbone_step_.add(frame_);
    backbone_step_.run(ctx_, detail::Record::at_once, [&] {
      const Batch<B> batch = backbone_step_.batch(ctx_, table);
      keep(model_.backbone()(ctx_, View<B>(model_.audio_input()(ctx_, backbone_step_[codes])), batch));
    });
    backbone_step_.advance(table);
    stage_ = Stage::open;
  }

 private:
  using Recorder = detail::StepRecorder<B>;
  enum class Stage { idle, open, complete };

  const Maya3Config& config() const { return model_.config(); }

  Index checked_levels(Index asked) const {
    if (asked < 0 || asked > config().codebooks)
      throw InputError("cannot use ", asked, " codebooks; the model has ", config().codebooks);
    return asked == 0 ? config().codebooks : asked;
  }

  void check_started() const {
    if (stage_ == Stage::idle) throw InputError("a frame stream must start with a prompt");
  }

  Tensor<B> text_rows(std::span<const TokenId> ids) {
    Tensor<B> rows = model_.backbone().embedding()(ctx_, ids);
    for (Index row = 0; row < rows.rows() && !anchor_.empty(); ++row) {
      if (ids[row] == audio_token_) ctx_(op::Add{}, rows.slice_rows(row, 1), anchor_);
    }
    return rows;
  }

  /// As one input, so that the weights are read as few times as may be.
  void run_reference(const Conditioning& voice) {
    state_.check_room(voice.rows(config()));
    const Tensor<B> rows = ctx_.tensor(voice.rows(config()), config().backbone.width);
    const Tensor<B, TokenId> codes = ctx_.upload(voice.reference_codes, config().codebooks);
    const Index text = std::ssize(voice.reference_ids);
    ctx_(op::Copy{}, rows.slice_rows(0, text), text_rows(voice.reference_ids));
    ctx_(op::Copy{}, rows.slice_rows(text, codes.rows()), model_.audio_input()(ctx_, codes.slice_cols(0, codebooks())));
    ctx_(op::Copy{}, rows.slice_rows(rows.rows() - 1, 1), model_.audio_input().end_row(ctx_));
    run_in_steps(ctx_, model_.backbone(), rows.view(), state_, Outputs::none);
  }

  void keep(View<B> hidden) {
    if (codebooks() > 1) model_.depth().put_state(ctx_, depth_, hidden);
    ctx_(op::Copy{}, first_logits_, model_.first_logits(ctx_, hidden));
  }

  /// Takes the leading codes of a frame, and adds them and the table of each level to the depth decoder's step.
  auto begin_depth(std::span<const TokenId> codes) {
    check_started();
    detail::check_codes(codes, config().codebook_size);  // A larger code would read the rows of the next level.
    stage_ = Stage::open;
    std::ranges::copy(codes, frame_.begin());
    depth_step_.begin();
    for (Index level = 1; level < codebooks(); ++level) {
      tables_[level - 1] = depth_step_.add_table(depth_.cache, model_.depth().begin_level(depth_, level));
      depth_step_.advance(tables_[level - 1]);
    }
    return depth_step_.add(codes);
  }

  Tensor<B> level_logits(Index level, View<B, TokenId> below) {
    return model_.depth()(ctx_, level, below, folded_, depth_, depth_step_.batch(ctx_, tables_[level - 1]));
  }

  Context<B>& ctx_;
  const Maya3<B, P>& model_;
  TokenId audio_token_;
  std::vector<TokenId> frame_;
  std::vector<TokenId> completed_ = frame_;  // What complete() last returned, which force() leaves alone.
  std::vector<float> logits_;
  State<B> state_;
  typename Maya3Depth<B, P>::Frame depth_;
  Sampler<B> sampler_;
  Tensor<B> anchor_;
  Tensor<B> folded_;
  Tensor<B> first_logits_;
  Tensor<B, TokenId> drawn_;  // This and the next two have an entry for each level above 0.
  std::vector<float> uniforms_;
  std::vector<typename Recorder::Table> tables_;
  Recorder depth_step_;
  Recorder backbone_step_;
  Index prompt_position_ = 0;
  Stage stage_ = Stage::idle;
};

}  // namespace lamina::maya3
