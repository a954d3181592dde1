#pragma once

#include <concepts>
#include <span>
#include <vector>

#include <lamina/core/batch.hpp>
#include <lamina/core/detail/whole_sequences.hpp>
#include <lamina/layers/residual_block.hpp>

namespace lamina {

/// Changes the rows of a step in place, through one layer of the cache. It is built from its own `Options`, or else
/// from BlockOptions.
template <class K, class B>
concept StackBlock =
    std::constructible_from<K, Scope<B>, const detail::OptionsOf<K, B, BlockOptions>&> && requires(const K block) {
      { block.cache_shape() } -> std::same_as<CacheShape>;
    };

namespace detail {

/// A block that also attends to a memory, which takes one more layer of a state.
template <class K>
concept RememberingBlock = requires(const K block) {
  { block.memory_shape() } -> std::same_as<CacheShape>;
};

}  // namespace detail

/// Blocks under the numbers 0, 1, 2, ...
template <Backend B, StackBlock<B> Block = DecoderBlock<B>>
class Stack {
 public:
  Stack(Scope<B> at, const std::vector<detail::OptionsOf<Block, B, BlockOptions>>& blocks) {
    blocks_.reserve(blocks.size());
    for (const auto& options : blocks) {
      shapes_.push_back(blocks_.emplace_back(at / std::ssize(blocks_), options).cache_shape());
    }
    if constexpr (detail::RememberingBlock<Block>) {
      for (const Block& block : blocks_) shapes_.push_back(block.memory_shape());
    }
  }

  State<B> make_state(const Context<B>& ctx, const StateOptions& options = {}) const { return {ctx, shapes_, options}; }

  /// For blocks with cross-attention: gives a stream the rows that it will attend to, in place of any earlier ones.
  void remember(Context<B>& ctx, View<B> memory, State<B>& state) const
    requires detail::RememberingBlock<Block>
  {
    const detail::LoneStream<B> stream(ctx, {&state, memory.rows()});
    for (Index layer = std::ssize(blocks_); const Block& block : blocks_) block.remember(ctx, memory, state, layer++);
  }

  /// `extra` goes on to each block.
  void operator()(Context<B>& ctx, MutableView<B> x, const Batch<B>& batch, const auto&... extra) const {
    for (Index layer = 0; layer < std::ssize(blocks_); ++layer) {
      if constexpr (detail::RememberingBlock<Block>) {
        blocks_[layer](ctx, x, batch.layer(layer), batch.layer(std::ssize(blocks_) + layer), extra...);
      } else {
        blocks_[layer](ctx, x, batch.layer(layer), extra...);
      }
    }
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
