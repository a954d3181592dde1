#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <numbers>
#include <vector>

#include <lamina/layers/projection.hpp>

namespace lamina {

/// Divides frequencies by `factor`: all of them, or as Llama 3 does only the low ones.
struct RopeScaling {
  double factor = 1.0;
  double original_positions = 0.0;  ///< 0 scales all.
  double low_turns = 1.0;           ///< A pair that turns less often within the original positions is scaled in full,
  double high_turns = 4.0;          ///< and one that turns more often than this not at all.
};

struct RopeOptions {
  double theta = 10000.0;
  RopePairs pairs = RopePairs::halves;
  Index rotated = 0;  ///< The leading channels of a head that turn; 0 for all.
  RopeScaling scaling;
};

/// Gives queries and keys their positions, and stores the keys and values in the cache.
template <class S, class B>
concept PositionScheme = std::constructible_from<S, Scope<B>, Index, const RopeOptions&> &&
                         requires(const S scheme, Context<B>& ctx, const CacheView<B>& cache, MutableView<B> x) {
                           scheme.store(ctx, cache, x, x, x);
                         };

/// Rotary positions. It has no keys; a stored `rotary_emb.inv_freq` is ignored.
template <Backend B>
  requires Supports<B, op::Rope, op::RopeCacheWrite>
class Rope {
 public:
  Rope(Scope<B> at, Index head_dim, const RopeOptions& options) : op_{head_dim, options.pairs} {
    const Index rotated = options.rotated == 0 ? head_dim : options.rotated;
    if (rotated <= 0 || rotated % 2 != 0 || rotated > head_dim) {
      throw ConfigError("RoPE cannot turn ", rotated, " of the ", head_dim, " channels of a head in pairs");
    }
    at.ignore("rotary_emb.inv_freq");
    frequencies_ = at.build_constant(rotated / 2, [&] { return frequencies(rotated, options); });
  }

  /// Turns every head of x in place.
  void operator()(Context<B>& ctx, MutableView<B> x, const SegmentTable<B>& segments) const {
    ctx(op_, x, frequencies_, segments);
  }

  void store(Context<B>& ctx, const CacheView<B>& cache, MutableView<B> queries, MutableView<B> keys,
             View<B> values) const {
    ctx(op::RopeCacheWrite{op_}, cache, queries, keys, values, frequencies_);
  }

 private:
  friend struct detail::Fusion<Rope>;

  /// Rounded to float32 at the same points as in transformers, since far positions magnify the last bit.
  static std::vector<float> frequencies(Index rotated, const RopeOptions& options) {
    const RopeScaling& scaling = options.scaling;
    std::vector<float> result;
    for (Index channel = 0; channel < rotated; channel += 2) {
      const float plain =
          1.0F / std::pow(static_cast<float>(options.theta), static_cast<float>(channel) / static_cast<float>(rotated));
      const double turns = scaling.original_positions * plain / (2 * std::numbers::pi);
      const double kept = std::clamp((turns - scaling.low_turns) / (scaling.high_turns - scaling.low_turns), 0.0, 1.0);
      result.push_back(static_cast<float>(plain * (kept + (1.0 - kept) / scaling.factor)));
    }
    return result;
  }

  op::Rope op_;
  Parameter<B> frequencies_;
};

template <class B>
struct detail::Fusion<Rope<B>> {
  /// Rope::store, after an RMSNorm on each head.
  static void store(Context<B>& ctx, const Rope<B>& rope, const CacheView<B>& cache, MutableView<B> queries,
                    MutableView<B> keys, View<B> values, const InputNorm<B>& of_queries, const InputNorm<B>& of_keys) {
    ctx(NormedRopeCacheWrite{rope.op_, of_queries.eps}, cache, queries, keys, values, rope.frequencies_,
        of_queries.weight, of_keys.weight);
  }
};

/// For models whose positions are in their input or in a bias, or that have none.
template <Backend B>
  requires Supports<B, op::CacheWrite>
struct NoPositions {
  NoPositions(Scope<B> /*at*/, Index /*head_dim*/, const RopeOptions& /*options*/) {}

  void store(Context<B>& ctx, const CacheView<B>& cache, MutableView<B> /*queries*/, MutableView<B> keys,
             View<B> values) const {
    ctx(op::CacheWrite{}, cache, keys, values);
  }
};

}  // namespace lamina
