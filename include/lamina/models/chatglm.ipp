#pragma once

#include <vector>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/chatglm.hpp>

namespace lamina {

LAMINA_BODY ChatGlmConfig ChatGlmConfig::from(const ConfigFile& file) {
  file.choice("model_type", {"chatglm"});
  for (const char* field : {"rmsnorm", "post_layer_norm", "original_rope"}) file.expect(field, true);
  file.expect("apply_residual_connection_post_layernorm", false);
  if (!file.get<bool>("multi_query_attention", false))
    file.refuse("multi_query_attention", "lamina implements only true");

  const Index width = file.size("hidden_size", 4096);
  const Index heads = file.size("num_attention_heads", 32);
  const Index groups = file.size("multi_query_group_num", 1);
  const Index head_dim = file.size("kv_channels", 128);
  if (heads % groups != 0)
    file.refuse("multi_query_group_num", detail::concat("expected a divisor of the ", heads, " heads"));
  if (head_dim % 4 != 0) file.refuse("kv_channels", "RoPE needs a multiple of 4");
  const auto eps = static_cast<float>(file.positive("layernorm_epsilon", 1e-5));
  const bool bias = file.get<bool>("add_bias_linear", false);
  const BlockOptions block{
      .attention = {.width = width,
                    .heads = heads,
                    .kv_heads = groups,
                    .head_dim = head_dim,
                    .input_bias = bias || file.get<bool>("add_qkv_bias", false),
                    .output_bias = bias,
                    .rope = {10000.0 * file.positive("rope_ratio", 1.0), RopePairs::adjacent, head_dim / 2},
                    .keys = {.query = "query_key_value", .key = "", .output = "dense"}},
      .mlp = {.width = width,
              .inner = file.size("ffn_hidden_size", 13696),
              .bias = bias,
              .keys = {.gate = "", .up = "dense_h_to_4h", .down = "dense_4h_to_h"}},
      .norm_eps = eps,
      .keys = {.attention = "self_attention"}};
  const Index layers = file.size(file.spelling({"num_layers", "num_hidden_layers"}), 28, ConfigFile::kMaxLayers);
  return {{.vocab_size = file.size(file.spelling({"padded_vocab_size", "vocab_size"}), 65024),
           .width = width,
           .max_positions = file.size("seq_length", 2048, StateOptions::kEndless),
           .norm_eps = eps,
           .blocks = std::vector(layers, block),
           .keys = {.embedding = "transformer.embedding.word_embeddings",
                    .layers = "transformer.encoder.layers",
                    .norm = "transformer.encoder.final_layernorm",
                    .head = "transformer.output_layer",
                    // It lacks rope_ratio, and the original never reads its values either.
                    .harmless = {"transformer.rotary_pos_emb.inv_freq"}}}};
}

}  // namespace lamina
