#pragma once

#include <string>
#include <vector>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/moshi/config.hpp>

namespace lamina {
namespace detail {

inline std::vector<BlockOptions> read_moshi_blocks(const ConfigFile& file, const std::string& prefix,
                                                   const AttentionOptions& attention, Index both_halves, Index layers) {
  file.choice("hidden_act", {"silu"});
  both_halves = file.size(prefix + "ffn_dim", both_halves);
  if (both_halves % 2 != 0) file.refuse(prefix + "ffn_dim", "expected an even number, half of it for the gate");
  const BlockOptions block{attention,
                           {attention.width, both_halves / 2, Activation::silu, false, {"", "fc1", "fc2"}},
                           static_cast<float>(file.positive("rms_norm_eps", 1e-8))};
  return std::vector(file.size(prefix + "num_hidden_layers", layers, ConfigFile::kMaxLayers), block);
}

}  // namespace detail

LAMINA_BODY MoshiConfig MoshiConfig::from(const ConfigFile& outer) {
  const ConfigFile file = outer.over(ConfigFile::parse(R"({"model_type": "moshi"})"));
  file.choice("model_type", {"moshi"});
  file.expect("tie_word_embeddings", false);
  MoshiConfig config{.vocab_size = file.size("vocab_size", 32000), .codec = MimiConfig::from(file)};
  config.audio_vocab_size = config.codec.codebook_size();
  config.codebooks = file.size("num_codebooks", 8, config.codec.codebooks());
  config.temporal =
      detail::read_moshi_blocks(file, "", detail::read_kyutai_temporal_attention(file, 4096, 32, 3000), 22528, 32);
  // A draft of the converter wrote the depth decoder's fields at the top level.
  const bool flat = !file.has("depth_decoder_config");
  const ConfigFile depth = flat ? file : file.child("depth_decoder_config");
  const std::string prefix = flat ? "depth_" : "";
  config.depth =
      detail::read_moshi_blocks(depth, prefix, detail::read_kyutai_attention(depth, prefix, 1024, 16), 5632, 6);
  const auto agree = [](const ConfigFile& place, const char* field, Index value, const char* source) {
    if (place.size(field, value) != value) place.refuse(field, detail::concat(source, " is ", value));
  };
  for (const ConfigFile& place : {file, depth}) {
    agree(place, "audio_vocab_size", config.audio_vocab_size, "the codec's codebook_size");
  }
  agree(depth, "vocab_size", config.vocab_size, "the temporal transformer's");
  agree(depth, "num_codebooks", config.codebooks, "the temporal transformer's");
  agree(depth, "input_size", config.width(), "the temporal transformer's hidden_size");
  return config;
}

}  // namespace lamina
