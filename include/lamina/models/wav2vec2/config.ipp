#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/activation_config.hpp>
#include <lamina/models/wav2vec2/config.hpp>

namespace lamina::detail {

inline FeatureExtractorOptions read_feature_extractor(const ConfigFile& file) {
  constexpr Index most = 1 << 20;
  const auto sizes = [&](const char* field, const std::vector<Index>& fallback) {
    std::vector<Index> values = file.has(field) ? file.list<Index>(field) : fallback;
    const auto valid = [](Index size) { return size >= 1 && size <= most; };
    if (values.empty() || values.size() > 64 || !std::ranges::all_of(values, valid)) {
      file.refuse(field, concat("expected 1 to 64 sizes from 1 to ", most));
    }
    return values;
  };
  const std::vector<Index> channels = sizes("conv_dim", std::vector<Index>(7, 512));
  const std::vector<Index> kernels = sizes("conv_kernel", {10, 3, 3, 3, 3, 2, 2});
  const std::vector<Index> strides = sizes("conv_stride", {5, 2, 2, 2, 2, 2, 2});
  if (kernels.size() != channels.size() || strides.size() != channels.size()) {
    file.refuse(kernels.size() != channels.size() ? "conv_kernel" : "conv_stride",
                concat("expected ", channels.size(), " entries, as in conv_dim"));
  }
  FeatureExtractorOptions options{
      .norm = file.choice("feat_extract_norm", {"group", "layer"}) == "group" ? FeatureNorm::group : FeatureNorm::layer,
      .bias = file.get<bool>("conv_bias", false),
      .activation = read_activation(file, "feat_extract_activation", Activation::gelu)};
  for (std::size_t at = 0; at < channels.size(); ++at) {
    options.stages.push_back({channels[at], kernels[at], strides[at]});
    if (options.hop() > most) file.refuse("conv_stride", concat("expected a product of at most ", most));
  }
  return options;
}

LAMINA_BODY WaveformEncoderConfig read_waveform_encoder(const ConfigFile& file, std::string_view type) {
  file.choice("model_type", {type});
  file.expect_unset("add_adapter");
  file.expect_unset("adapter_attn_dim");
  WaveformEncoderConfig config{.width = file.size("hidden_size", 768, 1 << 20),
                               .features = read_feature_extractor(file),
                               .layers = file.size("num_hidden_layers", 12, ConfigFile::kMaxLayers)};
  const auto divisor = [&](const char* field, Index fallback) {
    const Index count = file.size(field, fallback);
    if (config.width % count != 0) file.refuse(field, concat("expected a divisor of hidden_size, ", config.width));
    return count;
  };
  config.positions = {config.width, file.size("num_conv_pos_embeddings", 128, 1 << 16),
                      divisor("num_conv_pos_embedding_groups", 16), config.features.activation};
  config.block = {.attention = {.width = config.width,
                                .heads = divisor("num_attention_heads", 12),
                                .input_bias = true,
                                .output_bias = true,
                                .causal = false,
                                .keys = {.output = "out_proj"}},
                  .mlp = {.width = config.width,
                          .inner = file.size("intermediate_size", 3072),
                          .activation = read_activation(file, "hidden_act", Activation::gelu),
                          .bias = true,
                          .keys = {.up = "intermediate_dense", .down = "output_dense"}},
                  .norm_eps = static_cast<float>(file.positive("layer_norm_eps", 1e-5)),
                  .post_norm = !file.get<bool>("do_stable_layer_norm", false),
                  .keys = {"layer_norm", "attention", "final_layer_norm", "feed_forward"}};
  return config;
}

}  // namespace lamina::detail
