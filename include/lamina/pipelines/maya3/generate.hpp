#pragma once

#include <memory>
#include <span>
#include <vector>

#include <lamina/pipelines/maya3/detail/frame_loop.hpp>
#include <lamina/pipelines/maya3/frame_stream.hpp>

namespace lamina::detail::tts {

template <Backend B, Projection<B> P>
class StreamSteps final : public FrameSteps {
 public:
  StreamSteps(Context<B>& ctx, const Maya3<B, P>& model, const maya3::Conditioning& voice,
              const maya3::FrameOptions& options)
      : stream_(ctx, model, voice, options) {}

  maya3::FrameStream<B, P>& stream() { return stream_; }

  void start(std::span<const TokenId> prompt) override { stream_.start(prompt); }
  std::span<const float> logits() override { return stream_.logits(); }
  std::span<const TokenId> complete(TokenId first) override { return stream_.complete(first); }
  void advance() override { stream_.advance(); }

 private:
  maya3::FrameStream<B, P> stream_;
};

}  // namespace lamina::detail::tts

namespace lamina::maya3 {

/// Is given the codes of each frame as it is made, with the number of its piece, and returns false to cancel.
using FrameCallback = FunctionRef<bool(Index piece, std::span<const TokenId> codes)>;

/// Speaks a script as Mimi codes. The result has an entry for each piece that was begun.
template <Backend B, Projection<B> P>
std::vector<Spoken> generate_frames(Context<B>& ctx, const Maya3<B, P>& model, const Script& script,
                                    const SpeechOptions& options, FrameCallback on_frame) {
  const auto open = [&](const FrameOptions& frames) {
    return std::make_unique<detail::tts::StreamSteps<B, P>>(ctx, model, script.conditioning, frames);
  };
  return detail::tts::run_script(model.config(), script, options, open, on_frame);
}

}  // namespace lamina::maya3
