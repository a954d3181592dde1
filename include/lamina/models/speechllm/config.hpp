#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/checkpoint/lora_config.hpp>
#include <lamina/models/speechllm/connector.hpp>
#include <lamina/models/wav2vec2/preprocessor.hpp>

namespace lamina {
namespace detail {

struct NamedConfig {
  std::string_view name;
  std::string_view json;
};

inline constexpr std::array kSpeechEncoders{NamedConfig{"microsoft/wavlm-large", R"({
      "model_type": "wavlm", "hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16,
      "intermediate_size": 4096, "feat_extract_norm": "layer", "do_stable_layer_norm": true})"},
                                            NamedConfig{"microsoft/wavlm-base", R"({"model_type": "wavlm"})"}};

inline constexpr std::array kSpeechProcessors{NamedConfig{"microsoft/wavlm-base", R"({"do_normalize": false})"},
                                              NamedConfig{"microsoft/wavlm-large", R"({"do_normalize": true})"}};

inline constexpr std::array kSpeechDecoders{NamedConfig{"TinyLlama/TinyLlama-1.1B-Chat-v1.0", R"({
      "model_type": "llama", "vocab_size": 32000, "hidden_size": 2048, "num_hidden_layers": 22,
      "intermediate_size": 5632, "num_attention_heads": 32, "num_key_value_heads": 4, "rms_norm_eps": 1e-5,
      "rope_theta": 10000, "max_position_embeddings": 2048, "eos_token_id": 2})"}};

/// The object `object` if the file has it, and else the preset that the field `name` names, by default the first.
inline ConfigFile sub_config(const ConfigFile& file, std::string_view object, std::string_view name,
                             std::span<const NamedConfig> presets) {
  if (file.has(object)) return file.child(object);
  const auto wanted = file.get<std::string>(name, std::string(presets.front().name));
  std::string known;
  for (const NamedConfig& preset : presets) {
    if (preset.name == wanted) return ConfigFile::parse(preset.json, "the preset " + wanted);
    known += concat(known.empty() ? "" : ", ", preset.name);
  }
  file.refuse(name, concat("lamina has presets only for ", known, "; describe another in the object ", object));
}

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
    using detail::sub_config;
    const ConfigFile text = sub_config(file, "text_config", "llm_model_name", detail::kSpeechDecoders);
    SpeechLlmConfig config{
        EncoderConfig::from(sub_config(file, "audio_config", "audio_encoder_name", detail::kSpeechEncoders)),
        TextConfig::from(text)};
    const auto expect_width = [&](const char* field, Index width) {
      if (file.get<Index>(field, width) != width) file.refuse(field, detail::concat("that model's width is ", width));
    };
    expect_width("audio_enc_dim", config.encoder.width);
    expect_width("llm_dim", config.decoder.width);
    if (file.has("lora_config")) config.lora = LoraConfig::from(file.child("lora_config"));
    config.preprocessor = WaveformPreprocessor::from(
        sub_config(file, "preprocessor_config", "audio_processor_name", detail::kSpeechProcessors));
    for (const Index id : text.has("eos_token_id") ? text.list<Index>("eos_token_id") : std::vector<Index>{2}) {
      if (id >= 0 && id < config.decoder.vocab_size) config.stop_ids.push_back(static_cast<TokenId>(id));
    }
    config.tokenizer_name = file.get<std::string>("llm_model_name", std::string(detail::kSpeechDecoders[0].name));
    return config;
  }

  /// The decoder's positions that a clip takes; 0 if it is too short.
  Index positions(Index samples) const { return detail::connector_rows(encoder.frames(samples)); }

  /// The fewest samples that take `count` positions.
  Index samples_for(Index count) const {
    return *std::ranges::partition_point(std::views::iota(0, std::numeric_limits<int>::max()),
                                         [&](Index samples) { return positions(samples) < count; });
  }

  /// Throws an InputError with the limit unless a clip takes from 1 to `room` positions.
  void check_clip(Index samples, Index room) const {
    const auto duration = [&](Index count) {
      const Index milliseconds = count * 1000 / preprocessor.sample_rate;
      return detail::concat(static_cast<double>(milliseconds) / 1000, " s (", count, " samples)");
    };
    if (room < 1) throw InputError("the context has no room for a clip beside the prompt");
    if (positions(samples) < 1) {
      throw InputError("the clip is too short: it has ", duration(samples), ", and the model needs at least ",
                       duration(samples_for(1)));
    }
    if (positions(samples) > room) {
      throw InputError("the clip is too long: the context has room for ", duration(samples_for(room + 1) - 1));
    }
  }
};

}  // namespace lamina
