#pragma once

#include <concepts>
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

/// The frequencies of rotary positions, and the channels that they turn.
struct RopeOptions {
  double theta = 10000.0;
  RopePairs pairs = RopePairs::halves;
  Index rotated = 0;  ///< The leading channels of a head that turn; 0 for all.
  RopeScaling scaling;
};

namespace detail {

/// The angle a position of each pair of the `rotated` channels.
std::vector<float> rope_frequencies(Index rotated, const RopeOptions& options);

}  // namespace detail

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
    frequencies_ = at.build_constant(rotated / 2, [&] { return detail::rope_frequencies(rotated, options); });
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

#ifndef LAMINA_COMPILED
#include <lamina/layers/rope.ipp>
#endif
