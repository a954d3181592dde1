#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <lamina/core/context.hpp>
#include <lamina/models/wav2vec2/vocabulary.hpp>

namespace lamina {

struct TranscriberOptions {
  double window_seconds = 30.0;  ///< A recording that is no longer runs whole.
  double overlap_seconds = 6.0;  ///< At most half a window.
};

/// Greedy CTC decoding of a recording of any length, in overlapping windows and so in constant memory.
/// It applies the model's preprocessor to each window. The context and the model must outlive it.
template <Backend B, class Model>
class Transcriber {
 public:
  Transcriber(Context<B>& ctx, const Model& model, CtcVocabulary vocabulary, const TranscriberOptions& options = {})
      : ctx_(ctx), model_(model), vocabulary_(std::move(vocabulary)) {
    const auto [window, overlap] = options;
    const bool valid = window > 0.0 && window <= 1e6 && overlap >= 0.0 && overlap <= window / 2;
    if (!valid) {
      throw InputError("a window must be above 0 s and at least twice the overlap; they are ", window, " and ",
                       overlap);
    }
    const double frames_per_second =
        static_cast<double>(model.config().preprocessor.sample_rate) / static_cast<double>(features().hop());
    window_ = std::max<Index>(1, std::llround(window * frames_per_second));
    overlap_ = std::min<Index>(window_ / 2, std::llround(overlap * frames_per_second));
  }

  /// Takes any number of samples, and returns the text that they settle.
  std::string push(std::span<const float> samples) {
    std::string text;
    const Index full = features().samples_for(window_ + 1);
    while (!samples.empty()) {
      const std::span taken = samples.first(std::min<Index>(std::ssize(samples), full - std::ssize(stream_.samples)));
      stream_.samples.insert(stream_.samples.end(), taken.begin(), taken.end());
      samples = samples.subspan(taken.size());
      if (std::ssize(stream_.samples) < full) break;
      text += decode(std::span(stream_.samples).first(features().samples_for(window_)), overlap_);
      stream_.samples.erase(stream_.samples.begin(), stream_.samples.begin() + (window_ - overlap_) * features().hop());
    }
    return text;
  }

  /// Returns the rest of the text. The next samples start another recording, even if this throws.
  std::string finish() {
    try {
      std::string text = decode(stream_.samples, 0);
      reset();
      return text;
    } catch (...) {
      reset();
      throw;
    }
  }

  void reset() { stream_ = {}; }

 private:
  struct Stream {
    std::vector<float> samples;    // From the start of the next window on.
    std::vector<TokenId> overlap;  // What the last window made of the next one's first frames.
    TokenId last = -1;
    bool spoken = false;
    std::size_t spaces = 0;  // Held back, as the text ends with none.
  };

  const auto& features() const { return model_.config().encoder.features; }

  /// The text of a window, without its last `held` frames.
  std::string decode(std::span<const float> samples, Index held) {
    const Tensor<B> logits = model_(ctx_, model_.config().preprocessor(samples));
    const auto best = ctx_.template tensor<TokenId>(logits.rows(), 1);
    ctx_(op::ArgMax{}, best, logits);
    std::vector<TokenId> ids = ctx_.download(best);
    std::copy_n(stream_.overlap.begin(), seam(stream_.overlap, ids), ids.begin());
    stream_.overlap.assign(ids.end() - held, ids.end());
    return spell(std::span(ids).first(ids.size() - held));
  }

  /// Where to pass from one window to the next. Two windows may put a letter on different frames, and a cut between
  /// those would drop or double it; so it is amid the longest run on which they agree, away from their edges.
  static std::size_t seam(const std::vector<TokenId>& earlier, const std::vector<TokenId>& later) {
    std::size_t cut = earlier.size() / 2;
    for (std::size_t at = earlier.size() / 4, run = 0, longest = 0; at < earlier.size() * 3 / 4; ++at) {
      run = earlier[at] == later[at] ? run + 1 : 0;
      if (run > longest) cut = at - run / 2;
      longest = std::max(longest, run);
    }
    return cut;
  }

  std::string spell(std::span<const TokenId> ids) {
    std::string text;
    for (const TokenId id : ids) {
      if (std::exchange(stream_.last, id) == id || id == model_.config().blank) continue;
      if (vocabulary_[id] == " ") {
        stream_.spaces += stream_.spoken ? 1 : 0;
      } else {
        text.append(std::exchange(stream_.spaces, 0), ' ').append(vocabulary_[id]);
        stream_.spoken = true;
      }
    }
    return text;
  }

  Context<B>& ctx_;
  const Model& model_;
  CtcVocabulary vocabulary_;
  Index window_;  // In frames, as is the overlap.
  Index overlap_;
  Stream stream_;
};

}  // namespace lamina
