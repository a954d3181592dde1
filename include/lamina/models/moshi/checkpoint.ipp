#pragma once

#include <algorithm>
#include <array>
#include <string>

#include <lamina/checkpoint/detail/saved_keys.hpp>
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

/// The same for q, k and v that were saved quantised, where each step's matrix has keys of its own.
inline void unshuffle_saved(WeightSource& source, const std::array<std::string, 3>& keys) {
  const Shape& was = source.tensors.at(saved_key::stub(keys[0])).shape();
  const Index steps = was.size() == 4 ? std::min(was[1], std::ssize(source.tensors)) : 0;
  TensorMap moved;
  for (Index matrix = 0; matrix < 3 * steps; ++matrix) {
    const std::string from = saved_key::matrix(keys[matrix / steps], matrix % steps);
    for (auto part = source.tensors.lower_bound(from); part != source.tensors.end() && part->first.starts_with(from);
         part = source.tensors.erase(part)) {
      moved.emplace(saved_key::matrix(keys[matrix % 3], matrix / 3) + part->first.substr(from.size()), part->second);
    }
  }
  source.tensors.merge(moved);
}

}  // namespace detail

LAMINA_BODY WeightSource unshuffle_moshi_depth(WeightSource source) {
  for (Index layer = 0;; ++layer) {
    std::array<std::string, 3> keys;
    std::array<StoredTensor, 3> stored;
    for (int part = 0; part < 3; ++part) {
      keys[part] = detail::concat("depth_decoder.layers.", layer, ".self_attn.", "qkv"[part], "_proj");
      keys[part] +=
          detail::saved_key::is_held(source.tensors, keys[part] + ".linear.weight") ? ".linear.weight" : ".weight";
    }
    const auto saved = [&](const std::string& key) { return source.tensors.contains(detail::saved_key::stub(key)); };
    if (std::ranges::all_of(keys, saved)) {
      detail::unshuffle_saved(source, keys);
      continue;
    }
    for (int part = 0; part < 3; ++part) {
      const auto found = source.tensors.find(keys[part]);
      if (found == source.tensors.end() && layer > 0 && part == 0 && !saved(keys[0])) return source;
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
