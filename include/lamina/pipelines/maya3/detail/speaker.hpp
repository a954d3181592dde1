#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include <lamina/layers/auto_linear.hpp>
#include <lamina/models/ecapa.hpp>
#include <lamina/pipelines/maya3/speak.hpp>
#include <lamina/pipelines/speak_family.hpp>

namespace lamina::detail::tts {

template <Backend B>
using StockMaya3 = Maya3<B, AutoLinear<B>>;

/// The options about weights are for Maya3. The codec and the speaker encoder are small, and stay as they are stored.
LoadOptions codec_options(LoadOptions options);

/// A loaded Maya3 and its codec on any backend.
class Synthesizer {
 public:
  virtual ~Synthesizer() = default;

  /// A clip's codes, [frames, codebooks].
  virtual std::vector<TokenId> encode(std::span<const float> samples) = 0;

  virtual std::vector<maya3::Spoken> speak(const maya3::Script& script, const maya3::SpeechOptions& options,
                                           maya3::AudioCallback on_audio) = 0;
};

template <Backend B>
class SynthesizerOn final : public Synthesizer {
 public:
  SynthesizerOn(const std::filesystem::path& folder, const Maya3Config& config, const std::filesystem::path& codec,
                const PipelineOptions& options)
      : ctx_(options.context),
        codec_(load_mimi<B>(codec, codec_options(options.load))),
        model_(load<StockMaya3<B>>(open_checkpoint(folder), config, options.load)) {}

  std::vector<TokenId> encode(std::span<const float> samples) override {
    return maya3::encode_clip(ctx_, codec_, model_.config(), samples);
  }

  std::vector<maya3::Spoken> speak(const maya3::Script& script, const maya3::SpeechOptions& options,
                                   maya3::AudioCallback on_audio) override {
    return maya3::speak(ctx_, model_, codec_, script, options, on_audio);
  }

 private:
  Context<B> ctx_;
  Mimi<B> codec_;
  StockMaya3<B> model_;
};

template <Backend B>
std::unique_ptr<Synthesizer> load_synthesizer(const std::filesystem::path& folder, const Maya3Config& config,
                                              const std::filesystem::path& codec, const PipelineOptions& options) {
  return std::make_unique<SynthesizerOn<B>>(folder, config, codec, options);
}

using LoadSynthesizer = std::unique_ptr<Synthesizer> (*)(const std::filesystem::path& folder, const Maya3Config&,
                                                         const std::filesystem::path& codec, const PipelineOptions&);

/// Loads the speaker encoder for one clip at its rate.
template <Backend B>
std::vector<float> encode_speaker(const std::filesystem::path& folder, const PipelineOptions& options,
                                  std::span<const float> samples) {
  if constexpr (Supports<B, op::ColumnMoments, op::SoftCap>) {
    Context<B> ctx(options.context);
    return ctx.download(load<Ecapa<B>>(folder, codec_options(options.load))(ctx, samples));
  } else {
    throw InputError("the speaker encoder needs a backend with op::ColumnMoments and op::SoftCap");
  }
}

using EncodeSpeaker = std::vector<float> (*)(const std::filesystem::path& folder, const PipelineOptions&,
                                             std::span<const float> samples);

Family maya3_family(LoadSynthesizer load_model, EncodeSpeaker encode);

}  // namespace lamina::detail::tts

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/maya3/detail/speaker.ipp>
#endif
