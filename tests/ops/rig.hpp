#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include <doctest/doctest.h>

#include <lamina/backends/reference.hpp>
#include <lamina/core/batch.hpp>

#include "support/errors.hpp"
#include "support/numbers.hpp"

namespace lamina::test {

/// A context and seeded data. Rigs with one seed hand out the same values, on any backend.
template <Backend B>
class Rig {
 public:
  using Device = B;

  Rig(const ContextOptions& options, std::uint64_t seed) : ctx(options), dice(seed) {}

  /// Random values, which as often as not are misaligned or have gaps between their rows.
  MutableView<B> random(Index rows, Index cols, float scale = 1.0F) {
    const auto lead = dice.one_of<Index>({0, 0, 1, 3});
    const Index stride = cols + dice.one_of<Index>({0, 0, 1, 4});
    std::vector<float> values = dice.values(lead + rows * stride + 1);
    for (float& value : values) value *= scale;
    kept_.push_back(ctx.upload(values, 1));
    return {kept_.back().data() + lead, rows, cols, stride};
  }

  /// Everything that random() has handed out, gaps included, so that a stray write shows.
  std::vector<float> contents() {
    std::vector<float> all;
    for (const Tensor<B>& tensor : kept_) {
      const std::vector<float> values = ctx.download(tensor);
      all.insert(all.end(), values.begin(), values.end());
    }
    return all;
  }

  Context<B> ctx;
  Dice dice;
  ThreadPool threads{2};

 private:
  std::deque<Tensor<B>> kept_;
};

/// The largest difference between what `script(rig)` returns on the tested backend and on Reference.
double departure(std::uint64_t seed, auto script, Precision precision = Precision::exact) {
  Rig<Tested> tested({precision, 3}, seed);
  Rig<Reference> reference({precision, 1}, seed);
  return max_difference(script(tested), script(reference));
}

}  // namespace lamina::test
