#pragma once

#include <array>
#include <limits>
#include <ranges>
#include <span>
#include <string_view>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/speechllm/config.hpp>

namespace lamina::detail {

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

LAMINA_BODY ConfigFile speech_encoder_config(const ConfigFile& file) {
  return sub_config(file, "audio_config", "audio_encoder_name", kSpeechEncoders);
}

LAMINA_BODY ConfigFile speech_decoder_config(const ConfigFile& file) {
  return sub_config(file, "text_config", "llm_model_name", kSpeechDecoders);
}

LAMINA_BODY ConfigFile speech_processor_config(const ConfigFile& file) {
  return sub_config(file, "preprocessor_config", "audio_processor_name", kSpeechProcessors);
}

LAMINA_BODY std::string speech_decoder_name(const ConfigFile& file) {
  return file.get<std::string>("llm_model_name", std::string(kSpeechDecoders[0].name));
}

LAMINA_BODY Index fewest_samples(Index count, FunctionRef<Index(Index samples)> positions) {
  return *std::ranges::partition_point(std::views::iota(0, std::numeric_limits<int>::max()),
                                       [&](Index samples) { return positions(samples) < count; });
}

LAMINA_BODY void check_clip(Index samples, Index room, Index sample_rate, FunctionRef<Index(Index samples)> positions) {
  const auto duration = [&](Index count) {
    const Index milliseconds = count * 1000 / sample_rate;
    return concat(static_cast<double>(milliseconds) / 1000, " s (", count, " samples)");
  };
  if (room < 1) throw InputError("the context has no room for a clip beside the prompt");
  if (positions(samples) < 1) {
    throw InputError("the clip is too short: it has ", duration(samples), ", and the model needs at least ",
                     duration(fewest_samples(1, positions)));
  }
  if (positions(samples) > room) {
    throw InputError("the clip is too long: the context has room for ",
                     duration(fewest_samples(room + 1, positions) - 1));
  }
}

}  // namespace lamina::detail
