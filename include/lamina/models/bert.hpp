#pragma once

#include <span>
#include <string>
#include <vector>

#include <lamina/checkpoint/load.hpp>
#include <lamina/layers/embedding.hpp>
#include <lamina/layers/layer_norm.hpp>
#include <lamina/layers/stack.hpp>
#include <lamina/models/activation_config.hpp>

namespace lamina {

/// From a `config.json` whose `model_type` is "bert".
struct BertConfig {
  Index vocab_size = 0;
  Index width = 0;
  Index max_positions = 0;
  Index token_types = 2;
  std::vector<BlockOptions> blocks;

  static BertConfig from(const ConfigFile& file) {
    file.choice("model_type", {"bert"});
    file.choice("position_embedding_type", {"absolute"});
    for (const char* field : {"is_decoder", "add_cross_attention", "pruned_heads"}) file.expect_unset(field);
    const Index width = file.size("hidden_size", 768);
    const Index heads = file.size("num_attention_heads", 12);
    if (width % heads != 0) file.refuse("num_attention_heads", "expected a divisor of hidden_size");
    // PyTorch's `attention` and `output` include the sum and its norm, so the branches stay unnamed.
    const BlockOptions block{.attention = {.width = width,
                                           .heads = heads,
                                           .input_bias = true,
                                           .output_bias = true,
                                           .causal = false,
                                           .keys = {"attention.self.query", "attention.self.key",
                                                    "attention.self.value", "attention.output.dense"}},
                             .mlp = {width,
                                     file.size("intermediate_size", 3072),
                                     read_activation(file, "hidden_act", Activation::gelu),
                                     true,
                                     {.up = "intermediate.dense", .down = "output.dense"}},
                             .norm_eps = static_cast<float>(file.positive("layer_norm_eps", 1e-12)),
                             .post_norm = true,
                             .keys = {.attention_norm = "attention.output.LayerNorm",
                                      .attention = "",
                                      .mlp_norm = "output.LayerNorm",
                                      .mlp = ""}};
    return {file.size("vocab_size", 30522), width, file.size("max_position_embeddings", 512),
            file.size("type_vocab_size", 2),
            std::vector(file.size("num_hidden_layers", 12, ConfigFile::kMaxLayers), block)};
  }
};

/// BERT's encoder, for texts of one segment. It may be stored under `bert`, beside a head, which is left out.
template <Backend B, Projection<B> P = Linear<B>>
class Bert {
 public:
  using Config = BertConfig;

  Bert(Scope<B> at, const Config& config) : Bert(config, encoder_scope(at, config)) {}

  const Config& config() const { return config_; }

  /// The hidden rows of several sequences, whose ids come one after the other.
  Tensor<B> operator()(Context<B>& ctx, std::span<const TokenId> ids, std::span<const Index> lengths) const {
    std::vector<TokenId> positions;
    for (const Index length : lengths) {
      if (length > config_.max_positions)
        throw InputError("a text has ", length, " tokens; the model takes ", config_.max_positions);
      for (TokenId position = 0; position < length; ++position) positions.push_back(position);
    }
    if (positions.size() != ids.size())
      throw InputError("the lengths add up to ", positions.size(), ", not ", ids.size());
    Tensor<B> x = words_(ctx, ids);
    ctx(op::Add{}, x, types_(ctx, std::vector<TokenId>(ids.size(), 0)));
    ctx(op::Add{}, x, positions_(ctx, positions));
    x = norm_(ctx, x);
    layers_.encode(ctx, x, lengths);
    return x;
  }

 private:
  Bert(const Config& c, const Scope<B>& at)
      : config_(c),
        words_(at / "embeddings.word_embeddings", {c.vocab_size, c.width}),
        types_(at / "embeddings.token_type_embeddings", {c.token_types, c.width}),
        positions_(at / "embeddings.position_embeddings", {c.max_positions, c.width}),
        norm_(at / "embeddings.LayerNorm", {c.width, c.blocks.at(0).norm_eps}),
        layers_(at / "encoder.layer", c.blocks) {}

  /// Also accepts `gamma` and `beta`, the first names of a norm's weight and bias.
  static Scope<B> encoder_scope(const Scope<B>& root, const Config& c) {
    const Scope<B> at = root.find("bert.embeddings.word_embeddings.weight") ? root / "bert" : root;
    for (const char* head : {"cls", "classifier", "qa_outputs"}) root.ignore(head);
    for (const char* unused : {"pooler", "embeddings.position_ids", "embeddings.token_type_ids"}) at.ignore(unused);
    const auto accept_old_names = [](const Scope<B>& norm) {
      if (norm.find("gamma")) norm.tie("weight", "gamma");
      if (norm.find("beta")) norm.tie("bias", "beta");
    };
    accept_old_names(at / "embeddings.LayerNorm");
    for (Index layer = 0; const BlockOptions& block : c.blocks) {
      accept_old_names(at / "encoder.layer" / layer / block.keys.attention_norm);
      accept_old_names(at / "encoder.layer" / layer++ / block.keys.mlp_norm);
    }
    return at;
  }

  Config config_;
  Embedding<B> words_;
  Embedding<B> types_;
  Embedding<B> positions_;
  LayerNorm<B> norm_;
  Stack<B, ResidualBlock<B, Attention<B, P, NoPositions<B>>, Mlp<B, P>, LayerNorm<B>>> layers_;
};

}  // namespace lamina
