#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <lamina/checkpoint/lora_config.hpp>
#include <lamina/core/function_ref.hpp>
#include <lamina/models/speechllm/connector.hpp>
#include <lamina/models/wav2vec2/preprocessor.hpp>

namespace lamina {
namespace detail {

/// The configs of SpeechLLM's parts: an object in its `config.json`, or else the preset for the name that it gives.
ConfigFile speech_encoder_config(const ConfigFile& file);
ConfigFile speech_decoder_config(const ConfigFile& file);
ConfigFile speech_processor_config(const ConfigFile& file);

/// The hub name of the decoder, whose tokenizer SpeechLLM uses.
std::string speech_decoder_name(const ConfigFile& file);

/// The fewest samples for which `positions(samples)` is `count` or more.
Index fewest_samples(Index count, FunctionRef<Index(Index samples)> positions);

void check_clip(Index samples, Index room, Index sample_rate, FunctionRef<Index(Index samples)> positions);

/// Where a language model's keys start: under `base_model.model` if PEFT's wrapper was saved, and else at `at`.
template <Backend B>
Scope<B> peft_root(const Scope<B>& at, const LoraConfig& lora) {
  const WeightSource& source = at.source();
  const std::string wrapper = at.key("base_model.model.");
  const auto inside = [&](const auto& tensor) { return tensor.first.starts_with(wrapper); };
  const bool wrapped = source.invention ? source.lora.has_value() : std::ranges::any_of(source.tensors, inside);
  const Scope<B> root = wrapped ? at / "base_model.model" : at;
  return at.options().adapter.empty() ? root.with_lora(lora) : root;  // An adapter brings its own config.
}

}  // namespace detail

/// The published `config.json` only names the encoder and the decoder. The objects `audio_config`, `text_config`,
/// `preprocessor_config` and `lora_config` win over the presets for those names.
template <class EncoderConfig, class TextConfig>
struct SpeechLlmConfig {
  EncoderConfig encoder;
  TextConfig decoder;
  LoraConfig lora{.rank = 8, .alpha = 16.0};  ///< For a checkpoint whose pairs are not merged.
  WaveformPreprocessor preprocessor{.normalize = false};
  std::vector<TokenId> stop_ids;
  std::string tokenizer_name;  ///< On the hub; the published folder has no tokenizer.

  static SpeechLlmConfig from(const ConfigFile& file) {
    const ConfigFile text = detail::speech_decoder_config(file);
    SpeechLlmConfig config{EncoderConfig::from(detail::speech_encoder_config(file)), TextConfig::from(text)};
    const auto expect_width = [&](const char* field, Index width) {
      if (file.get<Index>(field, width) != width) file.refuse(field, detail::concat("that model's width is ", width));
    };
    expect_width("audio_enc_dim", config.encoder.width);
    expect_width("llm_dim", config.decoder.width);
    if (file.has("lora_config")) config.lora = LoraConfig::from(file.child("lora_config"));
    config.preprocessor = WaveformPreprocessor::from(detail::speech_processor_config(file));
    for (const Index id : text.has("eos_token_id") ? text.list<Index>("eos_token_id") : std::vector<Index>{2}) {
      if (id >= 0 && id < config.decoder.vocab_size) config.stop_ids.push_back(static_cast<TokenId>(id));
    }
    config.tokenizer_name = detail::speech_decoder_name(file);
    return config;
  }

  /// The decoder's positions that a clip takes; 0 if it is too short.
  Index positions(Index samples) const { return detail::connector_rows(encoder.frames(samples)); }

  /// The fewest samples that take `count` positions.
  Index samples_for(Index count) const {
    return detail::fewest_samples(count, [&](Index samples) { return positions(samples); });
  }

  /// Throws an InputError with the limit unless a clip takes from 1 to `room` positions.
  void check_clip(Index samples, Index room) const {
    detail::check_clip(samples, room, preprocessor.sample_rate, [&](Index count) { return positions(count); });
  }
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/models/speechllm/config.ipp>
#endif
