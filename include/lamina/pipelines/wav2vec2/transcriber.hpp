#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include <lamina/core/context.hpp>
#include <lamina/core/detail/finite.hpp>
#include <lamina/core/function_ref.hpp>
#include <lamina/pipelines/wav2vec2/vocabulary.hpp>

namespace lamina {

/// How a long recording is cut up.
struct TranscriberOptions {
  double window_seconds = 30.0;  ///< A recording that is no longer runs whole.
  double overlap_seconds = 6.0;  ///< At most half a window.
};

namespace detail {

/// All of a Transcriber but its model: cuts a recording into windows, joins their ids and spells them.
class CtcWindows {
 public:
  /// Gives the likeliest id of each frame of a window.
  using Recognise = FunctionRef<std::vector<TokenId>(std::span<const float> samples)>;

  /// Frames are `hop` samples apart, and `samples_for(frames)` is the fewest samples that give so many.
  CtcWindows(CtcVocabulary vocabulary, TokenId blank, const TranscriberOptions& options, Index sample_rate, Index hop,
             FunctionRef<Index(Index frames)> samples_for);

  std::string push(std::span<const float> samples, Recognise recognise);
  std::string finish(Recognise recognise);
  void reset();

 private:
  struct Stream {
    std::vector<float> samples;    // From the start of the next window on.
    std::vector<TokenId> overlap;  // What the last window made of the next one's first frames.
  };

  /// The text of a window's ids, without the last `held`, which the next window sees again.
  std::string settle(std::vector<TokenId> ids, Index held, bool last);

  CtcSpeller speller_;
  Index overlap_;  // In frames.
  Index window_samples_;
  Index full_samples_;    // A window and one more frame, which shows that the window is not the last.
  Index stride_samples_;  // From the start of a window to that of the next.
  Stream stream_;
};

}  // namespace detail

/// Greedy CTC decoding of a recording of any length, in overlapping windows and so in constant memory.
/// It applies the model's preprocessor to each window. The context and the model must outlive it.
template <Backend B, class Model>
class Transcriber {
 public:
  Transcriber(Context<B>& ctx, const Model& model, CtcVocabulary vocabulary, const TranscriberOptions& options = {})
      : ctx_(ctx),
        model_(model),
        windows_(std::move(vocabulary), model.config().blank, options, model.config().preprocessor.sample_rate,
                 model.config().encoder.features.hop(),
                 [&](Index frames) { return model.config().encoder.features.samples_for(frames); }) {}

  /// Takes any number of samples, and returns the text that they settle.
  std::string push(std::span<const float> samples) {
    return windows_.push(samples, [&](std::span<const float> window) { return best_ids(window); });
  }

  /// Returns the rest of the text. The next samples start another recording, even if this throws.
  std::string finish() {
    return windows_.finish([&](std::span<const float> window) { return best_ids(window); });
  }

  /// Drops the recording so far.
  void reset() { windows_.reset(); }

 private:
  std::vector<TokenId> best_ids(std::span<const float> window) {
    const Tensor<B> logits = model_(ctx_, model_.config().preprocessor(window));
    const auto best = ctx_.template tensor<TokenId>(logits.rows(), 1);
    ctx_(op::ArgMax{}, best, logits);
    if constexpr (Implements<B, op::RefuseNan>) ctx_(op::RefuseNan{.or_infinity = true}, best, logits);
    std::vector<TokenId> ids = ctx_.download(best);
    detail::check_chosen(ids);
    return ids;
  }

  Context<B>& ctx_;
  const Model& model_;
  detail::CtcWindows windows_;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/wav2vec2/transcriber.ipp>
#endif
