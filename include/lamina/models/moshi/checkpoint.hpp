#pragma once

#include <string>
#include <vector>

#include <lamina/checkpoint/scope.hpp>
#include <lamina/layers/residual_block.hpp>

namespace lamina {
namespace detail {

/// Points the attention of each block under `at` to `q_proj.linear` and its like, where that is the stored spelling.
template <Backend B>
std::vector<BlockOptions> as_spelled(const Scope<B>& at, std::vector<BlockOptions> blocks) {
  for (Index layer = 0; layer < std::ssize(blocks); ++layer) {
    const Scope<B> attention = at / layer / blocks[layer].keys.attention;
    AttentionKeys& keys = blocks[layer].attention.keys;
    for (std::string* key : {&keys.query, &keys.key, &keys.value, &keys.output}) {
      if (attention.find(*key + ".linear.weight")) *key += ".linear";
    }
  }
  return blocks;
}

}  // namespace detail

/// Repairs a Moshi checkpoint from the draft converter that cut the depth decoder's fused q, k and v in the wrong
/// order. Shapes cannot reveal that; speech that is noise suggests it.
WeightSource unshuffle_moshi_depth(WeightSource source);

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/models/moshi/checkpoint.ipp>
#endif
