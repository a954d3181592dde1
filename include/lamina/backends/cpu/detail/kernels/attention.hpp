#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>

#include <lamina/backends/cpu/detail/kernels/cache.hpp>
#include <lamina/backends/cpu/detail/kernels/elementwise.hpp>

namespace lamina::detail::cpu::inline LAMINA_CPU_ISA {

/// A line is one query head of one row. A task takes lines that share a head of the cache through it a span at a time,
/// with an online softmax. Spans start at multiples of their size, so a line's result does not depend on its task.
inline constexpr Index kMostLines = 96;
inline constexpr Index kSpan = 4 * kTile;

struct AttentionJob {
  op::Attend op;
  HostView<> y;
  HostInput queries;
  const HostCache& cache;
  const HostBias& bias;

  Index group() const { return queries.cols() / (cache.shape.heads * cache.shape.head_dim); }
  Index scratch_size() const {
    return kMostLines * (cache.shape.padded_dim() + cache.shape.padded_value_size() + kSpan);
  }
};

template <class T>
class AttentionTask {
 public:
  AttentionTask(const AttentionJob& job, const SegmentEntry& segment, Index head, Index first_line, Index lines,
                float* scratch)
      : job_(job),
        segment_(for_layer(segment, job.cache.layer, job.cache.shape.memory_rows != 0)),
        cache_(job.cache, segment, head),
        lines_(lines),
        dim_(job.cache.shape.head_dim),
        padded_(job.cache.shape.padded_value_size()),
        queries_{scratch, job.cache.shape.padded_dim()},
        sums_{queries_[lines], padded_},
        scores_{sums_[lines], kSpan} {
    for (Index at = 0; at < lines; ++at) {
      Line& line = line_[at];
      line.offset = (first_line + at) / job.group();
      line.head = head * job.group() + (first_line + at) % job.group();
      line.seen = seen_by(segment_, line.offset, job.op.sight, job.cache.shape.window);
      line.top = job.bias.sinks.empty() ? -kInfinity : job.bias.sinks.data()[line.head];
      line.total = job.bias.sinks.empty() ? 0.0F : 1.0F;
      const float* query = &job.queries.row(segment.first_row + line.offset)[line.head * dim_];
      map_run([scale = job.op.scale](Floats x) { return x * Floats(scale); }, dim_, queries_[at], query);
    }
    std::fill_n(sums_.data, lines * padded_, 0.0F);
  }

  void run() {
    const PositionRange all{line_[0].seen.begin, line_[lines_ - 1].seen.end};
    for (Index span = all.begin / kSpan * kSpan; span < all.end; span += kSpan) {
      const PositionRange part{std::max(span, all.begin), std::min(span + kSpan, all.end)};
      const Index first_tile = part.begin / kTile * kTile;
      for (Index tile = first_tile; tile < part.end; tile += kTile) {
        multiply_strip<kTile, T>(lines_, {scores_.data + (tile - span), kSpan}, true, {queries_.data, queries_.stride},
                                 {cache_.keys(tile), kTile}, dim_, ahead(queries_.stride));
        if constexpr (kBytes) scale_scores(tile - span, cache_.key_scales(tile), kTile);
      }
      for (Index at = 0; at < lines_; ++at) soften(at, span, {first_tile, round_up(part.end, kTile)});
      for (Index tile = first_tile; tile < part.end; tile += kTile) {
        add_values(span, {std::max(tile, part.begin), std::min(tile + kTile, part.end)});
      }
    }
    for (Index at = 0; at < lines_; ++at) {
      const Line& line = line_[at];
      const float factor = line.seen.end == 0 ? 0.0F : 1.0F / line.total;
      const Index size = job_.cache.shape.value_size();
      float* out = &job_.y.row(segment_.first_row + line.offset)[line.head * size];
      map_run([factor](Floats x) { return x * Floats(factor); }, size, out, sums_[at]);
    }
  }

 private:
  struct Line {
    Index offset;  ///< Of its row in the segment.
    Index head;
    PositionRange seen;
    float top;    ///< The largest score so far.
    float total;  ///< The sum of exp(score - top) so far.
  };

  static constexpr bool kBytes = std::same_as<T, std::int8_t>;

  /// A few lines wait for memory, so the next tile of keys or values is asked for while one is used.
  static Index ahead(Index padded) { return kTile * padded * Index{sizeof(T)}; }

  /// Multiplies `count` scores of every line by the scales of their positions.
  void scale_scores(Index first, const float* scales, Index count) const {
    for (Index at = 0; at < lines_; ++at)
      map_run(std::multiplies{}, count, scores_[at] + first, scores_[at] + first, scales);
  }

  void add_bias(const Line& line, float* scores, Index span, PositionRange keys) const {
    const Index reach = job_.bias.table.cols() / 2;
    const float* centre = job_.bias.table.row(line.head).data() + reach;
    const Floats gate(job_.bias.gate.empty() ? 1.0F : job_.bias.gate.row(segment_.first_row + line.offset)[line.head]);
    for (Index key = keys.begin; key < keys.end; key += kLanes) {
      const Index distance = key - segment_.position - line.offset;
      float clamped[kLanes];
      const bool inside = distance >= -reach && distance + kLanes - 1 <= reach;
      for (Index lane = 0; !inside && lane < kLanes; ++lane)
        clamped[lane] = centre[std::clamp(distance + lane, -reach, reach)];
      float* score = scores + (key - span);
      store(score, fma(gate, load(inside ? centre + distance : clamped), load(score)));
    }
  }

  void add_slope(const Line& line, float* scores, Index span, PositionRange keys) const {
    const Floats slope(job_.bias.slopes.data()[line.head]);
    for (Index key = keys.begin; key < keys.end; key += kLanes) {
      const Floats distance = lane_numbers() + Floats(static_cast<float>(key - segment_.position - line.offset));
      store(scores + (key - span), fnma(slope, xsimd::abs(distance), load(scores + (key - span))));
    }
  }

  /// Turns a line's scores for whole tiles into weights, and brings its earlier sums to the new top.
  void soften(Index at, Index span, PositionRange tiles) {
    Line& line = line_[at];
    float* const scores = scores_[at];
    const Index begin = std::clamp(line.seen.begin, tiles.begin, tiles.end) - span;
    const Index end = std::clamp(line.seen.end, tiles.begin, tiles.end) - span;
    const auto fill_unseen = [&](float value) {
      std::fill(scores + (tiles.begin - span), scores + begin, value);
      std::fill(scores + end, scores + (tiles.end - span), value);
    };
    if (begin == end) return fill_unseen(0.0F);
    if (const float cap = job_.op.cap; cap != 0.0F) {
      const auto capped = [cap](Floats x) { return Floats(cap) * xsimd::tanh(x / Floats(cap)); };
      map_run(capped, end - begin, scores + begin, scores + begin);
    }
    if (!job_.bias.table.empty()) add_bias(line, scores, span, tiles);
    if (!job_.bias.slopes.empty()) add_slope(line, scores, span, tiles);
    fill_unseen(-kInfinity);
    const Index first = begin / kLanes * kLanes;
    Floats largest(line.top);
    for (Index key = first; key < end; key += kLanes) largest = xsimd::max(largest, load(scores + key));
    const float top = max_of(largest);
    Floats total(0.0F);
    for (Index key = first; key < end; key += kLanes) {
      // Weights too small to matter become 0: the unseen ones must, and subnormal products are slow.
      const Floats below = load(scores + key) - Floats(top);
      const Floats weight = xsimd::select(below < Floats(-60.0F), Floats(0.0F), bounded_exp(below));
      store(scores + key, weight);
      total += weight;
    }
    fill_unseen(0.0F);
    if (top != line.top) {
      const float shrink = std::exp(line.top - top);
      map_run([shrink](Floats x) { return x * Floats(shrink); }, padded_, sums_[at], sums_[at]);
      line.total *= shrink;
      line.top = top;
    }
    line.total += sum_of(total);
  }

  /// `keys` lies within one tile.
  void add_values(Index span, PositionRange keys) {
    if constexpr (kBytes) scale_scores(keys.begin - span, cache_.value_scales(keys.begin), keys.end - keys.begin);
    if (job_.cache.shape.keys_are_values) return add_keys(span, keys);
    for (Index col = 0; col < padded_; col += kTile) {
      const Index part_of_next =
          ahead(padded_) + (col * kTile - col) * Index{sizeof(T)};  // Each strip fetches its share.
      multiply_strip<kTile, T>(lines_, {sums_.data + col, padded_}, false, {scores_.data + (keys.begin - span), kSpan},
                               {cache_.values(keys.begin) + col, padded_}, keys.end - keys.begin, part_of_next);
    }
  }

  /// The same with the keys as values, which are turned a square at a time, once for all the lines.
  void add_keys(Index span, PositionRange keys) {
    const Index skipped = keys.begin % kTile;
    for (Index col = 0; col < dim_; col += kTile) {
      float by_channel[kTile * kTile] = {};
      float by_position[kTile * kTile];
      const T* square = cache_.keys(keys.begin - skipped) + col * kTile;
      for (Index at = 0; at < std::min(kTile, dim_ - col) * kTile; at += kLanes)
        store(by_channel + at, load(square + at));
      transpose(by_channel, kTile, kTile, kTile, by_position, kTile);
      multiply_strip<kTile, float>(lines_, {sums_.data + col, padded_}, false,
                                   {scores_.data + (keys.begin - span), kSpan}, {by_position + skipped * kTile, kTile},
                                   keys.end - keys.begin);
    }
  }

  const AttentionJob& job_;
  SegmentEntry segment_;
  CacheHead<T> cache_;
  Index lines_;
  Index dim_;     // Of the keys.
  Index padded_;  // Of the values.
  Strided<float> queries_;
  Strided<float> sums_;
  Strided<float> scores_;
  Line line_[kMostLines];
};

inline void compute(Cpu& cpu, op::Attend op, MutableView<Cpu> y, View<Cpu> queries, const CacheView<Cpu>& cache,
                    const DistanceBias<Cpu>& bias) {
  const AttentionJob job{op, y, queries, cache, bias};
  const Index heads = cache.shape.heads;
  const Index threads = cpu.threads().size();
  const Index lines = std::min(round_up(ceil_div(y.rows() * job.group() * heads, threads), 2), kMostLines);
  const Index blocks = ceil_div(cache.segments.most_rows * job.group(), lines);
  const HostTensor<> buffers = scratch(cpu, threads, job.scratch_size());
  cpu.threads().run(cache.segments.count * heads * blocks, [&](Index task, int thread) {
    const SegmentEntry& segment = cache.segments.entries[task / blocks / heads];
    const Index first = (blocks - 1 - task % blocks) * lines;  // The last rows see the most, so they start first.
    const Index count = std::min(lines, segment.rows * job.group() - first);
    if (count <= 0) return;
    visit_cache_type(cache, [&]<class T>(T) {
      AttentionTask<T>(job, segment, task / blocks % heads, first, count, buffers.row(thread).data()).run();
    });
  });
}

}  // namespace lamina::detail::cpu::inline LAMINA_CPU_ISA
