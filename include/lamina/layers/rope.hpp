#pragma once

#include <concepts>
#include <vector>

#include <lamina/layers/projection.hpp>

namespace lamina {

/// How RopeScaling passes from the pairs that it scales in full to those that it leaves alone.
enum class RopeRamp {
  turns,        ///< Evenly in a pair's number of turns, as Llama 3 does.
  pairs,        ///< Evenly in a pair's index, as YaRN does.
  whole_pairs,  ///< The same, with both ends moved outwards to a whole index: YaRN's `truncate`.
};

/// Divides frequencies by `factor`: all of them, or as Llama 3 and YaRN do only the low ones.
struct RopeScaling {
  double factor = 1.0;
  double original_positions = 0.0;  ///< 0 scales all.
  double low_turns = 1.0;           ///< A pair that turns less often within the original positions is scaled in full,
  double high_turns = 4.0;          ///< and one that turns more often than this not at all.
  RopeRamp ramp = RopeRamp::turns;
};

/// LongRoPE's divisors, one for each pair's frequency. Cached keys cannot change theirs, so a state takes one list for
/// good, by its capacity.
struct LongRope {
  Index short_capacity = 0;  ///< The largest capacity that takes `short_factors`; 0 for no LongRoPE.
  std::vector<double> short_factors;
  std::vector<double> long_factors;
};

/// The frequencies of rotary positions, and the channels that they turn.
struct RopeOptions {
  double theta = 10000.0;
  RopePairs pairs = RopePairs::halves;
  Index rotated = 0;  ///< The leading channels of a head that turn; 0 for all.
  RopeScaling scaling;
  double attention_factor = 1.0;  ///< Multiplies the turned channels of queries and keys.
  LongRope long_rope = {};        ///< It takes the place of `scaling`.
  Index max_positions = 0;  ///< Unless 0, a step past this many is refused, as dynamic RoPE's frequencies change there.
};

namespace detail {

/// Throws unless the options suit a head of this size, and returns the channels that turn.
Index checked_rotated(Index head_dim, const RopeOptions& options);

/// The angle a position of each pair of the `rotated` channels.
std::vector<float> rope_frequencies(Index rotated, const RopeOptions& options, bool long_streams = false);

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
  Rope(Scope<B> at, Index head_dim, const RopeOptions& options)
      : op_{head_dim, options.pairs},
        factor_(static_cast<float>(options.attention_factor)),
        max_positions_(options.max_positions),
        short_capacity_(options.long_rope.short_capacity) {
    const Index rotated = detail::checked_rotated(head_dim, options);
    if (factor_ != 1.0F && !Supports<B, op::Affine>) throw ConfigError("RoPE's attention_factor needs op::Affine");
    at.ignore("rotary_emb.inv_freq");
    frequencies_ = at.build_constant(rotated / 2, [&] { return detail::rope_frequencies(rotated, options); });
    if (short_capacity_ == 0) return;
    long_frequencies_ =
        at.build_constant(rotated / 2, [&] { return detail::rope_frequencies(rotated, options, true); });
  }

  /// Turns every head of x in place. LongRoPE and a limit on positions depend on the state, and so need store().
  void operator()(Context<B>& ctx, MutableView<B> x, const SegmentTable<B>& segments) const {
    ctx(op_, x, frequencies_for({}), segments);
    scale(ctx, x, factor_);
  }

  /// The queries take the keys' attention factor as well as their own, which gives the same scores.
  void store(Context<B>& ctx, const CacheView<B>& cache, MutableView<B> queries, MutableView<B> keys,
             View<B> values) const {
    ctx(op::RopeCacheWrite{op_}, cache, queries, keys, values, frequencies_for(cache));
    scale(ctx, queries, factor_ * factor_);
  }

 private:
  friend struct detail::Fusion<Rope>;

  View<B> frequencies_for(const CacheView<B>& cache) const {
    if (cache.shape.max_positions != max_positions_ || cache.shape.short_capacity != short_capacity_) {
      throw InputError(
          "LongRoPE and dynamic RoPE need store(), and a cache with their max_positions and short_capacity");
    }
    return cache.long_streams ? long_frequencies_ : frequencies_;
  }

  /// Multiplies the turned channels of every head.
  void scale(Context<B>& ctx, MutableView<B> x, float factor) const {
    if constexpr (Supports<B, op::Affine>) {
      if (factor == 1.0F) return;
      if (x.contiguous()) x = x.reshaped(op_.head_dim);  // A head a row: one operation.
      for (Index first = 0; first < x.cols(); first += op_.head_dim) {
        const MutableView<B> turned = x.slice_cols(first, 2 * frequencies_.cols());
        ctx(op::Affine{factor}, turned, turned);
      }
    }
  }

  op::Rope op_;
  float factor_;
  Index max_positions_;
  Index short_capacity_;
  Parameter<B> frequencies_;
  Parameter<B> long_frequencies_;
};

template <class B>
struct detail::Fusion<Rope<B>> {
  /// Rope::store, after an RMSNorm on each head.
  static void store(Context<B>& ctx, const Rope<B>& rope, const CacheView<B>& cache, MutableView<B> queries,
                    MutableView<B> keys, View<B> values, const InputNorm<B>& of_queries, const InputNorm<B>& of_keys) {
    ctx(NormedRopeCacheWrite{rope.op_, of_queries.eps}, cache, queries, keys, values, rope.frequencies_for(cache),
        of_queries.weight, of_keys.weight);
    rope.scale(ctx, queries, rope.factor_ * rope.factor_);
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
