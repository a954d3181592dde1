#pragma once

#include <algorithm>
#include <array>
#include <exception>
#include <span>
#include <utility>
#include <vector>

#include <lamina/core/detail/finite.hpp>
#include <lamina/core/detail/step_recorder.hpp>
#include <lamina/generate/detail/stream.hpp>
#include <lamina/generate/language_model.hpp>

namespace lamina::detail {

/// The one way from ids to the next tokens, for a Generator's stream and an engine's many. The model's part of a step
/// is replayed where the backend can. The choices follow it in backend memory, and only their ids come to the host,
/// unless an answer's rules want the logits.
template <Backend B>
class DecodeLoop {
 public:
  using Streams = std::span<Stream<B>* const>;

  DecodeLoop(Context<B>& ctx, const ModelRef<B>& model) : ctx_(ctx), model_(model) {}

  Context<B>& ctx() const { return ctx_; }
  Index vocab_size() const { return model_.vocab_size(); }

  /// Runs the planned rows of each stream, and chooses tokens for those whose input ends there. If the model throws,
  /// the streams are as they were. What goes wrong with one stream's choice is left in its `error`.
  void step(Streams streams) { step(streams, false); }

  /// Whether a step that threw had already moved its states on, as when the device fails during the choices.
  bool has_advanced() const { return advanced_; }

  /// Chooses one token from logits that the caller has, and throws what goes wrong.
  void choose(Stream<B>& stream, MutableView<B> logits);

  /// Plans and runs a step of one stream, and throws what goes wrong. Its choice may be recorded with the step, so
  /// every call must bring the same sampler and ban mask, or else plain greedy ones.
  void step_alone(Stream<B>& stream);

 private:
  /// A stream that is choosing, and the row of logits that it has reached.
  struct Turn {
    Stream<B>* stream;
    Index row = 0;
    Index accepted = 0;
    bool over = false;

    Index unchecked() const { return std::ssize(stream->draft) - accepted; }
    Index position() const { return stream->state->position() - unchecked(); }
  };

  void step(Streams streams, bool alone);
  Tensor<B> run_model(Streams streams, Outputs outputs, Index rows_out, bool alone);
  void take_turns(MutableView<B> logits);
  void launch_choices(MutableView<B> logits);
  void settle(Turn& turn, View<B> row, TokenId id);

  /// One stream's fault ends its turn and no other's.
  static void guard(Turn& turn, FunctionRef<void()> action) {
    try {
      if (!turn.over) action();
    } catch (...) {
      turn.stream->error = std::current_exception();
      turn.over = true;
    }
  }

  Context<B>& ctx_;
  ModelRef<B> model_;
  StepRecorder<B> recorder_;
  Tensor<B> replayed_logits_;  // A recording keeps none of its own tensors.
  Index logit_cols_ = 0;       // As last seen: a model may give logits for other ids than it takes.
  Tensor<B, TokenId> chosen_;
  bool chose_in_step_ = false;
  bool advanced_ = false;
  bool varied_ = false;  // Whether there have been steps of several shapes to record.
  std::vector<TokenId> ids_;
  std::vector<Segment<State<B>>> segments_;
  std::vector<Turn> turns_;
  std::vector<float> uniforms_;
  std::vector<float> host_logits_;
};

template <Backend B>
void DecodeLoop<B>::step(Streams streams, bool alone) {
  const bool drafts = std::ranges::any_of(streams, [](const Stream<B>* stream) { return !stream->draft.empty(); });
  advanced_ = false;
  ids_.clear();
  segments_.clear();
  turns_.clear();
  for (Stream<B>* stream : streams) {
    ids_.insert(ids_.end(), stream->text.end() - stream->unfed, stream->text.end() - stream->unfed + stream->rows);
    if (stream->chooses()) turns_.push_back({stream, drafts ? std::ssize(ids_) - 1 : std::ssize(segments_)});
    ids_.insert(ids_.end(), stream->draft.begin(), stream->draft.end());
    segments_.push_back({stream->state, stream->rows + std::ssize(stream->draft)});
  }
  const Outputs outputs = drafts ? Outputs::all : turns_.empty() ? Outputs::none : Outputs::last;
  const Index rows_out = drafts ? std::ssize(ids_) : std::ssize(streams);
  const Tensor<B> logits = run_model(streams, outputs, rows_out, alone);
  advanced_ = true;
  for (Stream<B>* stream : streams) stream->unfed -= stream->rows;
  take_turns(logits.empty() ? replayed_logits_.view() : logits.view());
}

/// Returns no logits if there are none, or they are in `replayed_logits_`.
template <Backend B>
Tensor<B> DecodeLoop<B>::run_model(Streams streams, Outputs outputs, Index rows_out, bool alone) {
  const auto answers = [](const Stream<B>* stream) { return stream->answering() && stream->chooses(); };
  const bool replays = Implements<B, op::Replay> && std::ranges::all_of(streams, answers);
  const Cut cut{std::ranges::any_of(streams, [](const Stream<B>* stream) { return stream->rows < stream->unfed; })};
  Stream<B>& first = *streams.front();
  recorder_.begin();
  const auto table = recorder_.add_table(segments_);
  const auto ids = recorder_.add(ids_);
  Record when = Record::never;
  if (replays) {
    if (replayed_logits_.rows() < rows_out) replayed_logits_ = Tensor<B>(2 * rows_out - 1, logit_cols_);
    recorder_.assume(replayed_logits_.view());
    varied_ = varied_ || rows_out > 1;
    when = varied_ ? Record::on_repeat : Record::at_once;
  }
  chose_in_step_ = replays && alone && rows_out == 1 && !first.wants_host_logits();
  typename StepRecorder<B>::template Input<float> uniform;
  typename StepRecorder<B>::template Input<TokenId> banned;
  if (chose_in_step_) {
    recorder_.assume(chosen_.view());
    uniform = recorder_.add(std::array{first.sampler.draw()});
    banned = recorder_.add(first.banned_next(first.state->position() + 1));
  }
  Tensor<B> logits;
  recorder_.run(ctx_, when, [&] {
    Tensor<B> made = model_(ctx_, recorder_[ids].reshaped(1), recorder_.batch(ctx_, table, cut), outputs);
    if (outputs == Outputs::none) return;
    check_shape("the model's logits", made, rows_out, made.cols());
    if (chose_in_step_) first.choose(ctx_, chosen_.slice_rows(0, 1), made, recorder_[banned], recorder_[uniform]);
    if constexpr (Implements<B, op::Replay>) {
      const Index cols = chose_in_step_ ? 1 : made.cols();  // The first is enough to tell a row of NaN.
      if (replays)
        return ctx_(op::Copy{}, replayed_logits_.slice_rows(0, rows_out).slice_cols(0, cols), made.slice_cols(0, cols));
    }
    logits = std::move(made);
  });
  recorder_.advance(table);
  return logits;
}

/// Each round chooses one token for every stream whose draft has been right so far.
template <Backend B>
void DecodeLoop<B>::take_turns(MutableView<B> logits) {
  while (!turns_.empty()) {
    logit_cols_ = logits.cols();
    const Index count = std::ssize(turns_);
    if (chosen_.rows() < count) chosen_ = Tensor<B, TokenId>(2 * count, 1);
    if (!std::exchange(chose_in_step_, false)) launch_choices(logits);
    ids_.resize(count);
    ctx_.read(chosen_.slice_rows(0, count), ids_);
    for (Index at = 0; at < count; ++at) {
      Turn& turn = turns_[at];
      guard(turn, [&] { settle(turn, logits.slice_rows(turn.row, 1), ids_[at]); });
      if (!turn.over || turn.stream->draft.empty()) continue;
      turn.stream->state->rewind(turn.position());
      turn.stream->answer->judge(std::ssize(turn.stream->draft), turn.accepted);
    }
    std::erase_if(turns_, [](const Turn& turn) { return turn.over; });
  }
}

template <Backend B>
void DecodeLoop<B>::launch_choices(MutableView<B> logits) {
  const Tensor<B> uniforms = ctx_.tensor(std::ssize(turns_), 1);
  uniforms_.clear();
  for (const Turn& turn : turns_) uniforms_.push_back(turn.stream->sampler.draw());
  if (std::ranges::any_of(turns_, [](const Turn& turn) { return !turn.stream->sampler.greedy(); }))
    ctx_.write(uniforms, uniforms_);
  for (Index at = 0; at < std::ssize(turns_); ++at) {
    Stream<B>& stream = *turns_[at].stream;
    const MutableView<B> row = logits.slice_rows(turns_[at].row, 1);
    guard(turns_[at], [&] {
      if (stream.wants_host_logits()) {
        host_logits_.resize(row.cols());
        ctx_.read(row, host_logits_);
        stream.answer->rules().apply(host_logits_, stream.text);
        if (stream.answer->rules().changes_logits()) ctx_.write(row, host_logits_);
      }
      const std::span<const TokenId> banned = stream.banned_next(turns_[at].position());
      const Tensor<B, TokenId> uploaded =
          banned.empty() ? Tensor<B, TokenId>() : ctx_.upload(banned, std::ssize(banned));
      stream.choose(ctx_, chosen_.slice_rows(at, 1), row, uploaded, uniforms.slice_rows(at, 1));
    });
  }
}

template <Backend B>
void DecodeLoop<B>::settle(Turn& turn, View<B> row, TokenId id) {
  Stream<B>& stream = *turn.stream;
  check_chosen({&id, 1});
  if (id == 0) {  // As a row with nothing to choose gives.
    float logit = 0.0F;
    ctx_.read(row.slice_cols(0, 1), std::span(&logit, 1));
    if (is_nan(logit)) refuse_nan();  // For a backend without op::RefuseNan.
    // Bans alone may leave nothing, as in transformers.
    if (logit < 0.0F && !is_finite(logit) && stream.answer != nullptr && stream.answer->rules().changes_logits())
      throw InputError(
          "no token is left: the logit bias, the hook, the JSON matcher and the bans rule out all of them");
  }
  stream.text.push_back(id);
  stream.unfed = 1;
  ++stream.new_tokens;
  if (stream.answer != nullptr)
    stream.answer->take(id, turn.position() < std::min(stream.most_positions, stream.state->capacity()));
  turn.over = turn.unchecked() == 0 || stream.answer->ended() || stream.draft[turn.accepted] != id;
  if (turn.over) return;
  stream.unfed = 0;
  ++turn.accepted;
  ++turn.row;
}

template <Backend B>
void DecodeLoop<B>::choose(Stream<B>& stream, MutableView<B> logits) {
  check_shape("the last logits of a prompt", logits, 1, logits.cols());
  stream.draft.clear();
  chose_in_step_ = false;
  turns_.assign({{&stream}});
  take_turns(logits);
  if (stream.error) std::rethrow_exception(std::exchange(stream.error, {}));
}

template <Backend B>
void DecodeLoop<B>::step_alone(Stream<B>& stream) {
  Stream<B>* const only = &stream;
  stream.plan(stream.state->step_rows());
  step({&only, 1}, true);
  if (stream.error) std::rethrow_exception(std::exchange(stream.error, {}));
}

}  // namespace lamina::detail
