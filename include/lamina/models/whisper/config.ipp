#pragma once

#include <string>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/activation_config.hpp>
#include <lamina/models/detail/extractor_config.hpp>
#include <lamina/models/whisper/config.hpp>

namespace lamina {
namespace detail {

/// `side` is "encoder" or "decoder".
inline BlockOptions whisper_block(const ConfigFile& file, Index width, const std::string& side) {
  const Index heads = file.size(side + "_attention_heads", 6);
  if (width % heads != 0) file.refuse(side + "_attention_heads", "expected a divisor of d_model");
  return {.attention = {.width = width,
                        .heads = heads,
                        .input_bias = true,
                        .output_bias = true,
                        .causal = side == "decoder",
                        .keys = {.output = "out_proj"},
                        .key_bias = false},
          .mlp = {width,
                  file.size(side + "_ffn_dim", 1536),
                  read_activation(file, "activation_function", Activation::gelu),
                  true,
                  {.up = "fc1", .down = "fc2"}},
          .keys = {.attention_norm = "self_attn_layer_norm", .mlp_norm = "final_layer_norm", .mlp = ""}};
}

}  // namespace detail

LAMINA_BODY WhisperConfig WhisperConfig::from(const ConfigFile& file, const ConfigFile& extractor) {
  file.choice("model_type", {"whisper"});
  WhisperConfig c{.vocab_size = file.size("vocab_size", 51865),
                  .width = file.size("d_model", 384),
                  .audio_positions = file.size("max_source_positions", 1500, 1 << 16),
                  .max_positions = file.size("max_target_positions", 448),
                  .tied = file.get<bool>("tie_word_embeddings", true)};
  const Index bands = file.size("num_mel_bins", 80, 4096);
  extractor.expect<Index>("feature_size", bands);
  for (const char* field : {"dither", "padding_value"}) extractor.expect(field, 0.0);
  extractor.choice("padding_side", {"right"});
  c.features = {.bands = slaney_bands(bands, 8000.0),
                .sample_rate = extractor.size("sampling_rate", 16000, 1'000'000),
                .frame = extractor.size("n_fft", 400, 1 << 16),
                .hop = extractor.size("hop_length", 160, 4096),
                .drop_last = true};
  if (extractor.has("chunk_length") && extractor.size("chunk_length") * c.features.sample_rate != c.window())
    extractor.refuse("chunk_length", detail::concat("the model takes windows of ", c.window(), " samples"));

  c.encoder.assign(file.size("encoder_layers", 4, ConfigFile::kMaxLayers),
                   detail::whisper_block(file, c.width, "encoder"));
  const BlockOptions block = detail::whisper_block(file, c.width, "decoder");
  const CrossAttentionOptions cross{.width = c.width,
                                    .heads = block.attention.heads,
                                    .input_bias = true,
                                    .output_bias = true,
                                    .keys = {.output = "out_proj"},
                                    .key_bias = false,
                                    .memory_rows = c.audio_positions};
  c.decoder.assign(file.size("decoder_layers", 4, ConfigFile::kMaxLayers), {block, cross});
  return c;
}

LAMINA_BODY WhisperConfig WhisperConfig::read(const std::filesystem::path& folder) {
  return from(ConfigFile::read(folder / "config.json"), detail::read_extractor_config(folder));
}

}  // namespace lamina
