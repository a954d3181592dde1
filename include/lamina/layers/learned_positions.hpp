#pragma once

#include <lamina/layers/embedding.hpp>

namespace lamina {

/// Adds a row of a table for each position. The positions never leave the backend, so a step can be replayed; give its
/// states a capacity of at most `entries`. Keys: `weight` [entries, width].
template <Backend B>
  requires Supports<B, op::Positions, op::GatherRows, op::Add>
class LearnedPositions {
 public:
  LearnedPositions(Scope<B> at, const EmbeddingOptions& options) : embedding_(at, options) {}

  Index entries() const { return embedding_.table().rows(); }

  /// x holds the rows of the step that `segments` describes.
  void operator()(Context<B>& ctx, MutableView<B> x, const SegmentTable<B>& segments) const {
    const Tensor<B, TokenId> positions = ctx.template tensor<TokenId>(x.rows(), 1);
    ctx(op::Positions{}, positions, segments);
    ctx(op::Add{}, x, embedding_(ctx, View<B, TokenId>(positions)));
  }

 private:
  Embedding<B> embedding_;
};

}  // namespace lamina
