#pragma once

#include <concepts>
#include <vector>

#include <lamina/core/batch.hpp>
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
    for (const BlockOptions& options : blocks) blocks_.emplace_back(at / std::ssize(blocks_), options);
  }

  State<B> make_state(const Context<B>& ctx, const StateOptions& options = {}) const {
    std::vector<CacheShape> shapes;
    shapes.reserve(blocks_.size());
    for (const Block& block : blocks_) shapes.push_back(block.cache_shape());
    return {ctx, std::move(shapes), options};
  }

  /// `extra` goes on to each block.
  void operator()(Context<B>& ctx, MutableView<B> x, const Batch<B>& batch, const auto&... extra) const {
    for (Index layer = 0; layer < std::ssize(blocks_); ++layer) blocks_[layer](ctx, x, batch.layer(layer), extra...);
  }

  const std::vector<Block>& blocks() const { return blocks_; }

 private:
  std::vector<Block> blocks_;
};

}  // namespace lamina
