#pragma once

#include <array>
#include <string>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/moshi/checkpoint.hpp>

namespace lamina {
namespace detail {

/// Joined, the stored q, k and v hold the q, k and v of step 0, then those of step 1, and so on.
inline StoredTensor every_third_matrix(const std::array<StoredTensor, 3>& stored, Index first) {
  const Index steps = stored[0].shape()[0];
  return {stored[0].info(), [&](std::span<std::byte> bytes) {
            for (Index step = 0; step < steps; ++step) {
              const StoredTensor matrix = stored[(3 * step + first) / steps].slice((3 * step + first) % steps, 1);
              HostMemory::copy(bytes.data() + step * matrix.bytes().size(), matrix.bytes().data(),
                               matrix.bytes().size());
              matrix.release();
            }
          }};
}

}  // namespace detail

LAMINA_BODY WeightSource unshuffle_moshi_depth(WeightSource source) {
  for (Index layer = 0;; ++layer) {
    std::array<std::string, 3> keys;
    std::array<StoredTensor, 3> stored;
    for (int part = 0; part < 3; ++part) {
      keys[part] = detail::concat("depth_decoder.layers.", layer, ".self_attn.", "qkv"[part], "_proj");
      keys[part] += source.tensors.contains(keys[part] + ".linear.weight") ? ".linear.weight" : ".weight";
      const auto found = source.tensors.find(keys[part]);
      if (found == source.tensors.end() && layer > 0 && part == 0) return source;
      if (found == source.tensors.end()) throw FileError(source.origin, ": there is no ", keys[part], " to reorder");
      stored[part] = found->second;
      if (stored[part].shape().size() != 3 || stored[part].info() != stored[0].info()) {
        throw FileError(source.origin, ": cannot reorder ", keys[part],
                        "; q, k and v need one dtype and one 3-D shape");
      }
    }
    for (int part = 0; part < 3; ++part) source.tensors[keys[part]] = detail::every_third_matrix(stored, part);
  }
}

}  // namespace lamina
