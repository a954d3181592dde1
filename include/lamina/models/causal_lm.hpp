#pragma once

#include <span>

#include <lamina/checkpoint/detail/adapted.hpp>
#include <lamina/models/decoder.hpp>
#include <lamina/models/detail/tied_output.hpp>

namespace lamina {

/// A decoder and its output layer. Every call returns logits, [rows asked for, vocabulary].
template <Backend B, Projection<B> Head = Linear<B>, StackBlock<B> Block = DecoderBlock<B, Head>,
          Normalization<B> Norm = RMSNorm<B>>
class CausalLm {
  using Sizes = detail::DecoderConfigOf<B, Block>;

 public:
  CausalLm(Scope<B> at, const Sizes& config);

  const Sizes& config() const { return config_; }
  Index vocab_size() const { return config_.vocab_size; }
  const Decoder<B, Block, Norm>& decoder() const { return decoder_; }

  /// A new stream, with an empty cache.
  State<B> make_state(const Context<B>& ctx, const StateOptions& options = {}) const;

  /// The embeddings of ids, [rows, width].
  Tensor<B> embed(Context<B>& ctx, std::span<const TokenId> ids) const { return decoder_.embedding()(ctx, ids); }

  /// Continues one stream with any number of ids.
  Tensor<B> operator()(Context<B>& ctx, std::span<const TokenId> ids, State<B>& state,
                       Outputs outputs = Outputs::last) const;

  /// Continues one stream with any number of embeddings, [rows, width].
  Tensor<B> operator()(Context<B>& ctx, View<B> rows, State<B>& state, Outputs outputs = Outputs::last) const;

  /// One step of several streams, whose ids come one stream after the other.
  Tensor<B> operator()(Context<B>& ctx, std::span<const TokenId> ids, std::span<const Segment<State<B>>> segments,
                       Outputs outputs = Outputs::last) const;

  /// One step on inputs in backend memory. The caller advances the batch.
  template <class T>
  Tensor<B> operator()(Context<B>& ctx, BasicView<typename B::Memory, T> input, const Batch<B>& batch,
                       Outputs outputs = Outputs::last) const {
    Tensor<B> logits = head_(ctx, decoder_(ctx, input, batch, outputs));
    detail::multiply(ctx, logits.view(), config_.logit_scale);
    if constexpr (kCaps) {
      if (config_.logit_cap != 0.0F) ctx(op::SoftCap{config_.logit_cap}, logits, logits);
    }
    return logits;
  }

  /// For load_adapter.
  const TensorMap& stored_tables(detail::StoredTables /*tag*/) const { return stored_tables_; }

 private:
  static constexpr bool kCaps = Supports<B, op::SoftCap>;

  /// An adapter that brings an embedding sets the size of the vocabulary, as it was in training. So does a
  /// checkpoint that lamina has quantised, which may hold such an embedding beside the base's config.
  static Sizes resized(const Scope<B>& at, Sizes config) {
    const std::string table = config.keys.embedding + ".weight";
    const detail::Binder& binder = detail::binder_of(at);
    if (!binder.changed_by_adapter.contains(at.key(table)) && !binder.has_saved_matrices()) return config;
    const Shape shape = at.find(table).value_or(TensorInfo()).shape;
    if (shape.size() == 2) config.vocab_size = shape[0];
    return config;
  }

  static Scope<B> with_ties(const Scope<B>& at, const Sizes& config) {
    if (config.tied) detail::tie_output_layer(at, config.keys.head, config.keys.embedding);
    return at;
  }

  Sizes config_;
  Decoder<B, Block, Norm> decoder_;
  Head head_;
  TensorMap stored_tables_;
};

// The entry points stand outside the class, as compilers instantiate inline members even of an extern template.

template <Backend B, Projection<B> Head, StackBlock<B> Block, Normalization<B> Norm>
CausalLm<B, Head, Block, Norm>::CausalLm(Scope<B> at, const Sizes& config)
    : config_(resized(at, config)),
      decoder_(with_ties(at, config_), config_),
      head_(at / config.keys.head, {config.width, config_.vocab_size}) {
  if (config.logit_cap != 0.0F && !kCaps) throw ConfigError("a cap on the logits needs op::SoftCap");
  for (const std::string& key : {config.keys.embedding + ".weight", config.keys.head + ".weight"}) {
    if (const StoredTensor* table = detail::binder_of(at).unchanged(at.key(key))) stored_tables_.emplace(key, *table);
  }
}

template <Backend B, Projection<B> Head, StackBlock<B> Block, Normalization<B> Norm>
State<B> CausalLm<B, Head, Block, Norm>::make_state(const Context<B>& ctx, const StateOptions& options) const {
  return decoder_.make_state(ctx, options);
}

template <Backend B, Projection<B> Head, StackBlock<B> Block, Normalization<B> Norm>
Tensor<B> CausalLm<B, Head, Block, Norm>::operator()(Context<B>& ctx, std::span<const TokenId> ids, State<B>& state,
                                                     Outputs outputs) const {
  return run_in_steps(ctx, *this, upload_ids(ctx, ids, vocab_size()).view(), state, outputs);
}

template <Backend B, Projection<B> Head, StackBlock<B> Block, Normalization<B> Norm>
Tensor<B> CausalLm<B, Head, Block, Norm>::operator()(Context<B>& ctx, View<B> rows, State<B>& state,
                                                     Outputs outputs) const {
  return run_in_steps(ctx, *this, rows, state, outputs);
}

template <Backend B, Projection<B> Head, StackBlock<B> Block, Normalization<B> Norm>
Tensor<B> CausalLm<B, Head, Block, Norm>::operator()(Context<B>& ctx, std::span<const TokenId> ids,
                                                     std::span<const Segment<State<B>>> segments,
                                                     Outputs outputs) const {
  Batch<B> batch(ctx, segments);
  Tensor<B> logits = (*this)(ctx, View<B, TokenId>(upload_ids(ctx, ids, vocab_size())), batch, outputs);
  batch.advance();
  return logits;
}

}  // namespace lamina

#ifdef LAMINA_COMPILED
#include <lamina/models/detail/causal_lm_instances.hpp>
#endif
