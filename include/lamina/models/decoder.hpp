#pragma once

#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <lamina/core/steps.hpp>
#include <lamina/layers/embedding.hpp>
#include <lamina/layers/stack.hpp>

namespace lamina {

/// The key prefixes of a text model's parts, and the stored keys that it ignores.
struct DecoderKeys {
  std::string embedding = "model.embed_tokens";
  std::string layers = "model.layers";
  std::string norm = "model.norm";
  std::string head = "lm_head";
  std::vector<std::string> harmless = {"model.rotary_emb.inv_freq"};
};

/// A decoder-only text model whose blocks have options of this type.
template <class OfBlock = BlockOptions>
struct BasicDecoderConfig {
  Index vocab_size = 0;
  Index width = 0;
  Index max_positions = 0;  ///< What the model was trained for; a state may hold more.
  float norm_eps = 1e-5F;
  bool tied = false;  ///< The output layer is the embedding, unless the checkpoint stores both.
  std::vector<OfBlock> blocks;
  DecoderKeys keys;
  float embedding_scale = 1.0F;  ///< Multiplies the embeddings of ids.
  float logit_scale = 1.0F;      ///< Multiplies the logits,
  float logit_cap = 0.0F;        ///< and then, unless this is 0, a logit becomes cap * tanh(logit / cap).

  /// The same model with `convert(block, layer)` for each block.
  template <class Convert>
  auto with_blocks(Convert convert) const {
    BasicDecoderConfig<std::invoke_result_t<Convert, const OfBlock&, Index>> other{
        vocab_size, width, max_positions, norm_eps, tied, {}, keys, embedding_scale, logit_scale, logit_cap};
    for (const OfBlock& block : blocks) other.blocks.push_back(convert(block, std::ssize(other.blocks)));
    return other;
  }
};

/// A text model of the usual blocks. A family's config derives from it, and reads its own `config.json`.
using DecoderConfig = BasicDecoderConfig<>;

namespace detail {

template <class B, class Block>
using DecoderConfigOf = BasicDecoderConfig<OptionsOf<Block, B, BlockOptions>>;

}  // namespace detail

/// An embedding, a stack and a final norm: a language model without its output layer.
template <Backend B, StackBlock<B> Block = DecoderBlock<B>, Normalization<B> Norm = RMSNorm<B>>
class Decoder {
 public:
  Decoder(Scope<B> at, const detail::DecoderConfigOf<B, Block>& config);

  const Embedding<B>& embedding() const { return embedding_; }
  State<B> make_state(const Context<B>& ctx, const StateOptions& options = {}) const {
    return layers_.make_state(ctx, options);
  }

  /// The normed hidden rows of one step, from ids [rows, 1] or from embeddings [rows, width].
  Tensor<B> operator()(Context<B>& ctx, View<B, TokenId> ids, const Batch<B>& batch,
                       Outputs outputs = Outputs::last) const {
    return transform(ctx, embedding_(ctx, ids), batch, outputs);
  }
  Tensor<B> operator()(Context<B>& ctx, View<B> rows, const Batch<B>& batch, Outputs outputs = Outputs::last) const {
    return transform(ctx, ctx.copy(rows), batch, outputs);
  }

 private:
  Tensor<B> transform(Context<B>& ctx, Tensor<B> x, const Batch<B>& batch, Outputs outputs) const;

  Embedding<B> embedding_;
  Stack<B, Block> layers_;
  Norm norm_;
};

// The entry points stand outside the class, as compilers instantiate inline members even of an extern template.

template <Backend B, StackBlock<B> Block, Normalization<B> Norm>
Decoder<B, Block, Norm>::Decoder(Scope<B> at, const detail::DecoderConfigOf<B, Block>& config)
    : embedding_(at / config.keys.embedding, {config.vocab_size, config.width, config.embedding_scale}),
      layers_(at / config.keys.layers, config.blocks),
      norm_(at / config.keys.norm, {config.width, config.norm_eps}) {
  for (const std::string& key : config.keys.harmless) at.ignore(key);
}

template <Backend B, StackBlock<B> Block, Normalization<B> Norm>
Tensor<B> Decoder<B, Block, Norm>::transform(Context<B>& ctx, Tensor<B> x, const Batch<B>& batch,
                                             Outputs outputs) const {
  detail::check_shape("a decoder's input", x, batch.rows(), embedding_.table().cols());
  layers_(ctx, x, batch);
  return norm_(ctx, select_rows(ctx, std::move(x), batch, outputs));
}

}  // namespace lamina
