#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include <lamina/core/detail/finite.hpp>
#include <lamina/core/detail/least_kept.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/pipelines/maya3/detail/frame_loop.hpp>

namespace lamina::detail::tts {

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

LAMINA_BODY void FirstLevel::set(std::span<const float> logits, std::span<const TokenId> earlier, double boost) {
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
  if (!std::isfinite(top)) refuse_nan();
  for (double& weight : weights_) weight = std::exp(weight - top);
  const double least = least_kept(weights_, options_.temperature > 0.0F ? options_.top_k : 1, options_.top_p, ranked_);
  std::ranges::replace_if(weights_, [&](double weight) { return weight < least; }, 0.0);
  code_mass_ = std::accumulate(weights_.begin(), weights_.end() - 1, 0.0);
}

LAMINA_BODY TokenId FirstLevel::draw(double uniform) const {
  double sum = 0.0;
  for (TokenId code = 0; code + 1 < std::ssize(weights_) && options_.temperature > 0.0F; ++code) {
    sum += weights_[code];
    if (sum > uniform * code_mass_) return code;
  }
  return best_code_;
}

LAMINA_BODY maya3::Spoken run_piece(FrameSteps& stream, const maya3::Piece& piece, const maya3::SpeechOptions& options,
                                    Random& random, FunctionRef<bool(std::span<const TokenId> codes)> on_frame) {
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

LAMINA_BODY std::vector<maya3::Spoken> run_script(
    const Maya3Config& config, const maya3::Script& script, const maya3::SpeechOptions& options,
    FunctionRef<std::unique_ptr<FrameSteps>(const maya3::FrameOptions&)> open,
    FunctionRef<bool(Index piece, std::span<const TokenId> codes)> on_frame) {
  options.check();
  if (script.pieces.empty()) throw InputError("the script has no pieces");
  Index longest = 0;
  for (const maya3::Piece& piece : script.pieces) {
    if (piece.most_frames < 1 || piece.most_frames > ConfigFile::kMaxSize)
      throw InputError("a piece's most_frames is ", piece.most_frames, "; expected 1 to ", ConfigFile::kMaxSize);
    longest = std::max(longest, std::ssize(piece.ids) + piece.most_frames);
  }
  Random random(options.seed);
  const SamplingOptions depth{
      .temperature = options.depth_temperature, .top_k = options.depth_top_k, .seed = random.bits()};
  const std::unique_ptr<FrameSteps> stream =
      open({script.conditioning.rows(config) + longest, options.codebooks, depth});
  std::vector<maya3::Spoken> spoken;
  for (const maya3::Piece& piece : script.pieces) {
    const auto emit = [&](std::span<const TokenId> codes) { return on_frame(std::ssize(spoken), codes); };
    spoken.push_back(run_piece(*stream, piece, options, random, emit));
    if (spoken.back().ending == maya3::Ending::cancelled) break;
  }
  return spoken;
}

}  // namespace lamina::detail::tts
