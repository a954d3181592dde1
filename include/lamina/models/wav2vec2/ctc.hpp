#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include <lamina/layers/linear.hpp>
#include <lamina/models/wav2vec2/preprocessor.hpp>

namespace lamina {

/// An encoder's config, with the size of the head, the blank's id and what the samples must go through.
template <class EncoderConfig>
struct CtcConfig {
  EncoderConfig encoder;
  Index vocab_size = 0;
  TokenId blank = 0;
  WaveformPreprocessor preprocessor;

  static CtcConfig from(const ConfigFile& file) {
    const Index vocab_size = file.size("vocab_size", 32);
    const auto blank = file.get<Index>("pad_token_id", 0);
    if (blank < 0 || blank >= vocab_size) file.refuse("pad_token_id", "expected the id of the blank, below vocab_size");
    return {EncoderConfig::from(file), vocab_size, static_cast<TokenId>(blank)};
  }

  static CtcConfig read(const std::filesystem::path& folder) {
    CtcConfig config = from(ConfigFile::read(folder / "config.json"));
    config.preprocessor = WaveformPreprocessor::read(folder);
    return config;
  }
};

/// A speech encoder, under the name of its model type, and the linear layer `lm_head`.
template <Backend B, class Encoder>
class Ctc {
 public:
  using Config = CtcConfig<typename Encoder::Config>;

  Ctc(Scope<B> at, const Config& config)
      : config_(config),
        encoder_(at / Encoder::Config::kModelType, config.encoder),
        head_(at.sensitive() / "lm_head", {config.encoder.width, config.vocab_size, true}) {}

  const Config& config() const { return config_; }
  const Encoder& encoder() const { return encoder_; }

  /// The logits, [frames, vocabulary], of samples that have been through the preprocessor.
  Tensor<B> operator()(Context<B>& ctx, std::span<const float> samples) const {
    return head_(ctx, encoder_(ctx, samples));
  }

 private:
  Config config_;
  Encoder encoder_;
  Linear<B> head_;
};

}  // namespace lamina
