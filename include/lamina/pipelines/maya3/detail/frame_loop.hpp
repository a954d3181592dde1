#pragma once

#include <memory>
#include <span>
#include <vector>

#include <lamina/core/detail/random.hpp>
#include <lamina/core/function_ref.hpp>
#include <lamina/pipelines/maya3/options.hpp>
#include <lamina/pipelines/maya3/script.hpp>

namespace lamina::detail::tts {

/// The distribution of level 0, whose last class is the end of the audio. The stop rule reads that class's probability,
/// so this one draw of a frame is made on the host.
class FirstLevel {
 public:
  explicit FirstLevel(const maya3::SpeechOptions& options) : options_(options) {}

  /// `earlier` are the piece's codes so far, and `boost` is added to the score of the end.
  void set(std::span<const float> logits, std::span<const TokenId> earlier, double boost);

  bool end_leads() const { return end_leads_; }
  double end_probability() const { return weights_.back() / (weights_.back() + code_mass_); }

  /// A code, never the end, for `uniform` in [0, 1).
  TokenId draw(double uniform) const;

 private:
  maya3::SpeechOptions options_;
  std::vector<double> weights_;
  std::vector<double> ranked_;
  double code_mass_ = 0.0;
  TokenId best_code_ = 0;
  bool end_leads_ = false;
};

/// The steps of a FrameStream, whatever its backend.
class FrameSteps {
 public:
  virtual ~FrameSteps() = default;

  virtual void start(std::span<const TokenId> prompt) = 0;
  virtual std::span<const float> logits() = 0;
  virtual std::span<const TokenId> complete(TokenId first) = 0;
  virtual void advance() = 0;
};

/// Speaks one piece. `on_frame` returns false to cancel.
maya3::Spoken run_piece(FrameSteps& stream, const maya3::Piece& piece, const maya3::SpeechOptions& options,
                        Random& random, FunctionRef<bool(std::span<const TokenId> codes)> on_frame);

/// Checks a script and its options, and speaks each piece on the stream that `open` makes for them.
std::vector<maya3::Spoken> run_script(const Maya3Config& config, const maya3::Script& script,
                                      const maya3::SpeechOptions& options,
                                      FunctionRef<std::unique_ptr<FrameSteps>(const maya3::FrameOptions&)> open,
                                      FunctionRef<bool(Index piece, std::span<const TokenId> codes)> on_frame);

}  // namespace lamina::detail::tts

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/maya3/detail/frame_loop.ipp>
#endif
