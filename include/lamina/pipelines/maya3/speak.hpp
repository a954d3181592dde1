#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include <lamina/core/detail/finite.hpp>
#include <lamina/models/mimi.hpp>
#include <lamina/pipelines/maya3/generate.hpp>

namespace lamina {
namespace detail::tts {

/// Throws unless the codec can decode the first `codebooks` levels of the model's frames.
void check_codec(const MimiConfig& codec, const Maya3Config& model, Index codebooks);

}  // namespace detail::tts

namespace maya3 {

/// Is given mono samples in [-1, 1] as they are made, and returns false to cancel. They are valid during the call.
using AudioCallback = FunctionRef<bool(std::span<const float> samples)>;

/// The codes for a Clip, from mono samples at the config's rate.
template <Backend B>
std::vector<TokenId> encode_clip(Context<B>& ctx, const Mimi<B>& codec, const Maya3Config& config,
                                 std::span<const float> samples) {
  detail::tts::check_codec(codec.config(), config, config.codebooks);
  std::vector<TokenId> codes = ctx.download(codec.encode(ctx, samples, config.codebooks));
  detail::check_chosen(codes);
  return codes;
}

/// Speaks a script a frame at a time, with a fresh codec state for each piece and 0.15 s of silence between pieces.
/// The result has an entry for each piece that was begun.
template <Backend B, Projection<B> P>
std::vector<Spoken> speak(Context<B>& ctx, const Maya3<B, P>& model, const Mimi<B>& codec, const Script& script,
                          const SpeechOptions& options, AudioCallback on_audio) {
  const Maya3Config& config = model.config();
  detail::tts::check_codec(codec.config(), config, options.codebooks != 0 ? options.codebooks : config.codebooks);
  auto state = codec.make_decoder_state(ctx, {.step_frames = 1});
  const std::vector<float> silence(config.sample_rate * 15 / 100);
  std::vector<float> samples(codec.frame_size());
  Index sounding = 0;
  return generate_frames(ctx, model, script, options, [&](Index piece, std::span<const TokenId> codes) {
    if (std::exchange(sounding, piece) != piece && state.frames() != 0) {
      state.reset();
      if (!on_audio(silence)) return false;
    }
    ctx.read(codec.decode(ctx, codes, std::ssize(codes), state), samples);
    detail::check_result(samples);
    for (float& sample : samples) sample = std::clamp(sample, -1.0F, 1.0F);
    return on_audio(samples);
  });
}

/// Speaks a script, and gives all its audio at once.
template <Backend B, Projection<B> P>
std::vector<float> speak(Context<B>& ctx, const Maya3<B, P>& model, const Mimi<B>& codec, const Script& script,
                         const SpeechOptions& options = {}) {
  std::vector<float> audio;
  speak(ctx, model, codec, script, options, [&](std::span<const float> samples) {
    audio.insert(audio.end(), samples.begin(), samples.end());
    return true;
  });
  return audio;
}

}  // namespace maya3
}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/maya3/speak.ipp>
#endif
