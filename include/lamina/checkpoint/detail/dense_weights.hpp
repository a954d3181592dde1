#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include <lamina/checkpoint/detail/quantised.hpp>
#include <lamina/checkpoint/lora.hpp>

namespace lamina::detail {

inline StoredTensor dequantise(const GroupedWeights& weights, ThreadPool& threads) {
  std::vector<float> dense(weights.rows * weights.cols());
  weights.for_each_tile(threads, [&](const CodeTile& tile) {
    for (Index out = 0; out < std::min(CodeTile::kOutputs, weights.rows - tile.first_output); ++out) {
      for (Index col = 0; col < weights.cols(); ++col) {
        const Index group = weights.group_of_col[col] * CodeTile::kOutputs + out;
        dense[(tile.first_output + out) * weights.cols() + col] =
            tile.scales[group] * static_cast<float>(tile.codes[col * CodeTile::kOutputs + out] - tile.zeros[group]);
      }
    }
  });
  return {{weights.rows, weights.cols()}, dense};
}

/// For a layer that rearranges a projection: requires its keys in any format. In the second pass, the result makes its
/// [out, in] weights, with any LoRA pair merged into them.
template <Backend B>
std::function<StoredTensor()> bind_as_dense(const Scope<B>& at, Index in, Index out) {
  Binder& binder = binder_of(at);
  const Scope<B> base = !at.source().invention && at.find("base_layer.weight") ? at / "base_layer" : at;
  bind_activation_scales(binder, base.prefix());
  const Encoding encoding = encoding_of(binder, base.prefix());
  const auto pair = require_lora(at, in, out);
  if (pair && (encoding != Encoding::dense || !at.options().merge_lora))
    at.reject(peft_key::kDown, "this projection takes a pair only by merging it into dense weights");
  if (encoding == Encoding::fp8) return bind_fp8(binder, base.prefix(), in, out);
  if (encoding == Encoding::integers) {
    return [&binder, weights = bind_integers(binder, base.prefix(), in, out)] {
      return weights ? dequantise(*weights, binder.threads()) : StoredTensor();
    };
  }
  const WeightRef weight = base.require("weight", {out, in}, {.deviation = 1.0F / std::sqrt(static_cast<float>(in))});
  return [&binder, weight, pair] {
    if (!pair) return weight.read();
    StoredTensor merged = pair->merged_into(weight.read(), binder.threads());
    binder.note_merged(weight.key(), merged);
    return merged;
  };
}

}  // namespace lamina::detail
