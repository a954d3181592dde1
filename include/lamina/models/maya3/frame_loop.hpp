#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include <lamina/generate/sampler.hpp>
#include <lamina/models/maya3/script.hpp>

namespace lamina {
namespace maya3 {

/// The defaults are those of the authors' engine. A temperature of 0 is greedy, and a top-k of 0 keeps all.
struct SpeechOptions {
  float temperature = 0.9F;  ///< This and the next three are for level 0.
  Index top_k = 64;
  float top_p = 1.0F;
  float repetition_penalty = 0.8F;  ///< Subtracted, after the temperature, from the codes of the last 12 frames.
  float depth_temperature = 0.7F;   ///< This and the next are for the other levels.
  Index depth_top_k = 64;
  Index codebooks = 0;  ///< 0 for all. The release was also trained on its first 8, 16 and 24.
  std::uint64_t seed = 0;

  void check() const {
    SamplingOptions{temperature, top_k, top_p}.check();
    SamplingOptions{depth_temperature, depth_top_k}.check();
    if (repetition_penalty < 0.0F || !std::isfinite(repetition_penalty))
      throw InputError("repetition_penalty is ", repetition_penalty, "; expected 0 or more");
  }
};

enum class Ending {
  end_of_audio,  ///< The model ended the piece.
  length_limit,
  loop,  ///< The codes kept repeating.
  cancelled,
};

/// How a piece went.
struct Spoken {
  Index frames = 0;
  Ending ending = Ending::end_of_audio;
};

}  // namespace maya3

namespace detail::tts {

/// Watches the codes of level 0 for a model that is stuck: first it urges the model to end, and then it gives up.
class LoopGuard {
 public:
  /// What to add to the score of the end.
  double boost() const { return loop_since_ ? 4.0 : 0.0; }

  /// Is shown all the codes after each frame, and says whether to end the piece.
  bool gives_up(std::span<const TokenId> codes, std::span<const maya3::FrameRange> unguarded) {
    const Index frames = std::ssize(codes);
    if (frames < kStall || frames % 2 != 0) return false;
    const auto covers = [&](const maya3::FrameRange& range) { return frames >= range.first && frames < range.end; };
    const bool loops = !std::ranges::any_of(unguarded, covers) && (stalls(codes) || cycles(codes));
    loop_since_ = loops ? std::optional(loop_since_.value_or(frames)) : std::nullopt;
    return loops && frames - *loop_since_ >= kPatience;
  }

 private:
  static constexpr Index kStall = 32;
  static constexpr Index kWindow = 64;
  static constexpr Index kPatience = 24;

  static bool stalls(std::span<const TokenId> codes) {
    return std::ranges::count(codes.last(kStall), codes.back()) == kStall;
  }

  static bool cycles(std::span<const TokenId> codes) {
    if (std::ssize(codes) < kWindow) return false;
    const std::span<const TokenId> last = codes.last(kWindow);
    for (Index lag = 2; lag <= 16; ++lag) {
      Index matches = 0;
      for (Index at = lag; at < kWindow; ++at) matches += last[at] == last[at - lag] ? 1 : 0;
      if (10 * matches >= 7 * (kWindow - lag)) return true;
    }
    return false;
  }

  std::optional<Index> loop_since_;
};

/// The distribution of level 0, whose last class is the end of the audio. The stop rule reads that class's probability,
/// so this one draw of a frame is made on the host.
class FirstLevel {
 public:
  explicit FirstLevel(const maya3::SpeechOptions& options) : options_(options) {}

  void set(std::span<const float> logits, std::span<const TokenId> earlier, double boost) {
    const std::span<const TokenId> recent = earlier.last(std::min<std::size_t>(earlier.size(), 12));
    const double temperature = options_.temperature > 0.0F ? options_.temperature : 1.0;
    const auto score = [&](float logit) { return std::isnan(logit) ? -HUGE_VAL : logit / temperature; };
    weights_.resize(logits.size());
    std::ranges::transform(logits, weights_.begin(), score);
    for (const TokenId code : recent) weights_[code] = score(logits[code]) - options_.repetition_penalty;
    weights_.back() += boost;
    best_code_ = static_cast<TokenId>(std::max_element(weights_.begin(), weights_.end() - 1) - weights_.begin());
    end_leads_ = weights_.back() > weights_[best_code_];
    const double top = std::max(weights_.back(), weights_[best_code_]);
    if (!std::isfinite(top)) throw InputError("the model's logits are not finite; are its weights damaged?");
    for (double& weight : weights_) weight = std::exp(weight - top);
    const double least = least_kept();
    std::ranges::replace_if(weights_, [&](double weight) { return weight < least; }, 0.0);
    code_mass_ = std::accumulate(weights_.begin(), weights_.end() - 1, 0.0);
  }

  bool end_leads() const { return end_leads_; }
  double end_probability() const { return weights_.back() / (weights_.back() + code_mass_); }

  /// A code, never the end, for `uniform` in [0, 1).
  TokenId draw(double uniform) const {
    double sum = 0.0;
    for (TokenId code = 0; code + 1 < std::ssize(weights_) && options_.temperature > 0.0F; ++code) {
      sum += weights_[code];
      if (sum > uniform * code_mass_) return code;
    }
    return best_code_;
  }

 private:
  /// By top-k and then top-p; ties at a cut all stay.
  double least_kept() {
    const Index top_k = options_.temperature > 0.0F ? options_.top_k : 1;
    ranked_.resize(top_k > 0 ? std::min(top_k, Index{std::ssize(weights_)}) : std::ssize(weights_));
    std::ranges::partial_sort_copy(weights_, ranked_, std::greater{});
    if (options_.top_p >= 1.0F) return ranked_.back();
    double total = 0.0;
    for (const double weight : weights_) total += weight >= ranked_.back() ? weight : 0.0;
    auto last = ranked_.begin();
    for (double above = *last; last + 1 != ranked_.end() && above < options_.top_p * total;) above += *++last;
    return *last;
  }

  maya3::SpeechOptions options_;
  std::vector<double> weights_;
  std::vector<double> ranked_;
  double code_mass_ = 0.0;
  TokenId best_code_ = 0;
  bool end_leads_ = false;
};

/// Speaks one piece on anything with the steps of a FrameStream. `on_frame(codes)` returns false to cancel.
maya3::Spoken run_piece(auto& stream, const maya3::Piece& piece, const maya3::SpeechOptions& options, Random& random,
                        const auto& on_frame) {
  FirstLevel first(options);
  LoopGuard guard;
  std::vector<TokenId> codes;
  codes.reserve(piece.most_frames);
  const auto ended = [&](maya3::Ending ending) { return maya3::Spoken{std::ssize(codes), ending}; };
  double hazard = 0.0;  // The chance that a sampler would have drawn the end by now.
  for (stream.start(piece.ids);; stream.advance()) {
    first.set(stream.logits(), codes, guard.boost());
    if (std::ssize(codes) >= piece.least_frames) {
      hazard = 1.0 - (1.0 - hazard) * (1.0 - first.end_probability());
      if (first.end_leads() || first.end_probability() >= 0.35 || hazard >= 0.6)
        return ended(maya3::Ending::end_of_audio);
    }
    codes.push_back(first.draw(random.uniform()));
    if (!on_frame(stream.complete(codes.back()))) return ended(maya3::Ending::cancelled);
    if (std::ssize(codes) >= piece.most_frames) return ended(maya3::Ending::length_limit);
    if (guard.gives_up(codes, piece.unguarded)) return ended(maya3::Ending::loop);
  }
}

}  // namespace detail::tts
}  // namespace lamina
