#pragma once

#include <concepts>
#include <span>
#include <vector>

#include <lamina/core/batch.hpp>
#include <lamina/core/detail/whole_sequences.hpp>
#include <lamina/layers/residual_block.hpp>

namespace lamina {

/// Changes the rows of a step in place, through one layer of the cache.
template <class K, class B>
concept StackBlock = std::constructible_from<K, Scope<B>, const BlockOptions&> && requires(const K block) {
  { block.cache_shape() } -> std::same_as<CacheShape>;
};

/// Blocks under the numbers 0, 1, 2, ...
template <Backend B, StackBlock<B> Block = DecoderBlock<B>>
class Stack {
 public:
  Stack(Scope<B> at, const std::vector<BlockOptions>& blocks) {
    blocks_.reserve(blocks.size());
    for (const BlockOptions& options : blocks) {
      shapes_.push_back(blocks_.emplace_back(at / std::ssize(blocks_), options).cache_shape());
    }
  }

  State<B> make_state(const Context<B>& ctx, const StateOptions& options = {}) const { return {ctx, shapes_, options}; }

  /// `extra` goes on to each block.
  void operator()(Context<B>& ctx, MutableView<B> x, const Batch<B>& batch, const auto&... extra) const {
    for (Index layer = 0; layer < std::ssize(blocks_); ++layer) blocks_[layer](ctx, x, batch.layer(layer), extra...);
  }

  /// Runs whole sequences of any lengths, as an encoder does, with no state. x holds one after the other.
  void encode(Context<B>& ctx, MutableView<B> x, std::span<const Index> lengths, const auto&... extra) const {
    const detail::WholeSequences<B> sequences(ctx, lengths, x.rows(), shapes_);
    for (const Block& block : blocks_) block(ctx, x, sequences.cache(block.cache_shape()), extra...);
  }

  const std::vector<Block>& blocks() const { return blocks_; }

 private:
  std::vector<Block> blocks_;
  std::vector<CacheShape> shapes_;
};

}  // namespace lamina
