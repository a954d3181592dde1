#pragma once

#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/mimi/config.hpp>

namespace lamina {
namespace detail {

LAMINA_BODY AttentionOptions read_kyutai_attention(const ConfigFile& file, const std::string& prefix, Index width,
                                                   Index heads) {
  AttentionOptions attention{.width = file.size(prefix + "hidden_size", width, Index{1} << 20),
                             .heads = file.size(prefix + "num_attention_heads", heads)};
  attention.kv_heads = file.size(prefix + "num_key_value_heads", attention.heads);
  attention.head_dim = file.size(prefix + "head_dim", attention.width / attention.heads);
  if (attention.heads % attention.kv_heads != 0) {
    file.refuse(prefix + "num_key_value_heads", concat("expected a divisor of the ", attention.heads, " heads"));
  }
  return attention;
}

LAMINA_BODY AttentionOptions read_kyutai_temporal_attention(const ConfigFile& file, Index width, Index heads,
                                                            Index window) {
  AttentionOptions attention = read_kyutai_attention(file, "", width, heads);
  if (attention.head_dim % 2 != 0) file.refuse("head_dim", "RoPE needs heads of an even size");
  attention.window = file.size("sliding_window", window, Index{1} << 20);
  attention.rope = read_rope(file);
  return attention;
}

inline SeanetOptions read_seanet(const ConfigFile& file, Index width) {
  file.expect("use_causal_conv", true);
  file.expect("use_conv_shortcut", false);
  file.expect("trim_right_ratio", 1.0);
  file.expect<Index>("audio_channels", 1);
  file.choice("pad_mode", {"constant"});
  SeanetOptions seanet{
      .width = width,
      .filters = file.size("num_filters", 64, 4096),
      .ratios = file.has("upsampling_ratios") ? file.list<Index>("upsampling_ratios") : std::vector<Index>{8, 6, 5, 4},
      .blocks = file.size("num_residual_layers", 1, 16),
      .dilation_growth = file.size("dilation_growth_rate", 2, 1024),
      .first_kernel = file.size("kernel_size", 7, 1024),
      .block_kernel = file.size("residual_kernel_size", 3, 1024),
      .last_kernel = file.size("last_kernel_size", 3, 1024)};
  seanet.compress = file.size("compress", 2, seanet.filters);
  double product = 1.0;
  for (const Index ratio : seanet.ratios) product *= ratio < 1 ? HUGE_VAL : static_cast<double>(ratio);
  if (seanet.ratios.empty() || seanet.ratios.size() > 8 || product > 32768) {
    file.refuse("upsampling_ratios", "expected 1 to 8 positive ratios whose product is at most 32768");
  }
  if (std::pow(seanet.dilation_growth, seanet.blocks - 1) * static_cast<double>(seanet.block_kernel) > 65536) {
    file.refuse("dilation_growth_rate", "the last residual block would span more than 65536 rows");
  }
  return seanet;
}

inline SplitRvqOptions read_quantizer(const ConfigFile& file, Index width) {
  const std::string_view projected = "vector_quantization_hidden_dimension";
  const RvqOptions all{width, file.size("num_quantizers", 32, 1024), file.size("codebook_size", 2048),
                       file.size("codebook_dim", file.size(projected, 256))};
  file.expect(projected, all.entry_width);
  if (all.codebooks < 2) file.refuse("num_quantizers", "expected a semantic and an acoustic codebook at least");
  return {all, file.size("num_semantic_quantizers", 1, all.codebooks - 1)};
}

}  // namespace detail

LAMINA_BODY MimiConfig MimiConfig::from(const ConfigFile& outer) {
  const std::string_view nested = outer.spelling({"audio_encoder_config", "audio_encoder"});
  const bool in_moshi = outer.get<std::string>("model_type", "") == "moshi" || outer.has(nested);
  const ConfigFile file = in_moshi ? outer.child(nested) : outer;
  file.choice("model_type", {"mimi"});
  file.choice("hidden_act", {"gelu"});
  file.expect("attention_bias", false);
  BlockOptions block{.attention = detail::read_kyutai_temporal_attention(file, 512, 8, 250),
                     .norm_eps = static_cast<float>(file.positive("norm_eps", 1e-5)),
                     .keys = {.attention_scale = "self_attn_layer_scale", .mlp_scale = "mlp_layer_scale"}};
  const Index width = block.attention.width;
  block.mlp = {width, file.size("intermediate_size", 2048), Activation::gelu, false, {"", "fc1", "fc2"}};
  MimiConfig config{.sample_rate = file.size("sampling_rate", 24000, 1'000'000),
                    .seanet = detail::read_seanet(file, width),
                    .blocks = std::vector(file.size("num_hidden_layers", 8, ConfigFile::kMaxLayers), block),
                    .quantizer = detail::read_quantizer(file, width),
                    .upsample_groups = file.size("upsample_groups", width)};
  if (width % config.upsample_groups != 0) file.refuse("upsample_groups", "expected a divisor of hidden_size");
  const double frame_rate = 1.0 / config.frame_seconds();
  const std::string_view rate_field = file.spelling({"frame_rate", "_frame_rate"});
  if (std::abs(file.positive(rate_field, frame_rate) / frame_rate - 1.0) > 1e-3) {
    file.refuse(rate_field, detail::concat("sampling_rate and upsampling_ratios give ", frame_rate));
  }
  return config;
}

}  // namespace lamina
