#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include <lamina/core/batch.hpp>
#include <lamina/layers/linear.hpp>

namespace lamina {

/// The names of a cross-attention's parts under its prefix.
struct CrossAttentionKeys {
  std::string query = "q_proj";
  std::string key = "k_proj";
  std::string value = "v_proj";  ///< Empty if `key` holds all the keys, then the values.
  std::string output = "o_proj";
};

/// The sizes and keys of a CrossAttention.
struct CrossAttentionOptions {
  Index width = 0;
  Index heads = 0;
  Index memory_width = 0;  ///< 0 for `width`.
  Index kv_heads = 0;      ///< 0 for as many as `heads`.
  Index head_dim = 0;      ///< 0 for width / heads.
  bool input_bias = false;
  bool output_bias = false;
  CrossAttentionKeys keys;
  std::optional<bool> key_bias = std::nullopt;  ///< If set, these take the place of `input_bias` for one projection.
  std::optional<bool> value_bias = std::nullopt;
  Index memory_rows = 0;  ///< The most that a memory in a stream's own state may have.
};

/// Attention from any rows to all the rows of a memory, whose keys and values are computed once. It has no positions.
template <Backend B, Projection<B> P = Linear<B>>
  requires Supports<B, op::CacheWrite, op::Attend>
class CrossAttention {
 public:
  CrossAttention(Scope<B> at, const CrossAttentionOptions& o)
      : name_(at.name()),
        shape_(checked_shape(at, o)),
        query_(at / o.keys.query, {o.width, o.heads * shape_.head_dim, o.input_bias}),
        key_(at / o.keys.key, from_memory(o, o.keys.value.empty() ? 2 : 1, o.key_bias)),
        value_(o.keys.value.empty() ? std::nullopt
                                    : std::optional(P(at / o.keys.value, from_memory(o, 1, o.value_bias)))),
        output_(at / o.keys.output, {o.heads * shape_.head_dim, o.width, o.output_bias}),
        attend_{1.0F / std::sqrt(static_cast<float>(shape_.head_dim)), Sight::memory},
        memory_rows_(o.memory_rows) {
    if (!value_ && o.key_bias.value_or(o.input_bias) != o.value_bias.value_or(o.input_bias))
      throw ConfigError("one projection has one bias");
  }

  /// The keys and values of `memory`, [rows, memory_width]. Queries will run `step_rows` at a time.
  State<B> remember(Context<B>& ctx, View<B> memory, Index step_rows = 64) const {
    if (memory.rows() == 0) throw InputError(name_, ": the memory has no rows");
    // A step must fit behind what a state holds, even one that writes nothing.
    State<B> state(ctx, {shape_},
                   {.capacity = memory.rows() + step_rows, .step_rows = step_rows, .widen_steps = false});
    project_memory(ctx, memory, [&](View<B> keys, View<B> values) {
      for_each_step(ctx, state, memory.rows(), [&](Batch<B>& batch, Index first) {
        ctx(op::CacheWrite{}, batch.layer(0), keys.slice_rows(first, batch.rows()),
            values.slice_rows(first, batch.rows()));
        batch.advance();
      });
    });
    return state;
  }

  /// x is [rows, width]. `memory` comes from remember(); it keeps its content, and serves one caller at a time.
  Tensor<B> operator()(Context<B>& ctx, View<B> x, State<B>& memory) const {
    return ctx.observe(name_, [&] {
      const Tensor<B> queries = query_(ctx, x);
      const Tensor<B> mixed = ctx.tensor(queries.rows(), queries.cols());
      for_each_step(ctx, memory, x.rows(), [&](const Batch<B>& batch, Index first) {
        if (batch.layer(0).shape != shape_) throw InputError(name_, ": the memory was made by another layer");
        ctx(attend_, mixed.slice_rows(first, batch.rows()), queries.slice_rows(first, batch.rows()), batch.layer(0),
            DistanceBias<B>());
      });
      return output_(ctx, mixed);
    });
  }

  /// The layer of a stream's own state that holds its memory. Several such streams can share a step.
  CacheShape memory_shape() const {
    if (memory_rows_ <= 0) throw ConfigError(name_, ": a memory in a stream's state needs memory_rows");
    return {.heads = shape_.heads, .head_dim = shape_.head_dim, .memory_rows = memory_rows_};
  }

  /// Puts the keys and values of `memory` in that layer.
  void remember(Context<B>& ctx, View<B> memory, State<B>& state, Index layer) const {
    project_memory(ctx, memory, [&](View<B> keys, View<B> values) { state.remember(ctx, layer, keys, values); });
  }

  /// x holds the rows of the step that `memories` comes from.
  Tensor<B> operator()(Context<B>& ctx, View<B> x, const CacheView<B>& memories) const {
    if (memories.shape != memory_shape()) throw InputError(name_, ": the state was made for another model");
    return ctx.observe(name_, [&] {
      const Tensor<B> queries = query_(ctx, x);
      const Tensor<B> mixed = ctx.tensor(queries.rows(), queries.cols());
      ctx(attend_, mixed, queries, memories, DistanceBias<B>());
      return output_(ctx, mixed);
    });
  }

 private:
  void project_memory(Context<B>& ctx, View<B> memory, FunctionRef<void(View<B> keys, View<B> values)> use) const {
    if (value_) {
      const auto [keys, values] = project(ctx, memory, key_, *value_);
      return use(keys, values);
    }
    const Tensor<B> both = key_(ctx, memory);
    use(both.slice_cols(0, key_width()), both.slice_cols(key_width(), key_width()));
  }

  static CacheShape checked_shape(const Scope<B>& at, const CrossAttentionOptions& o) {
    detail::check_positive(at.prefix(), {o.width, o.heads});
    const CacheShape shape{o.kv_heads != 0 ? o.kv_heads : o.heads, o.head_dim != 0 ? o.head_dim : o.width / o.heads};
    detail::check_multiple("the number of query heads", o.heads, shape.heads);
    return shape;
  }

  static void for_each_step(Context<B>& ctx, State<B>& state, Index rows, auto step) {
    for (Index first = 0; first < rows; first += state.step_rows()) {
      Batch<B> batch(ctx, state, std::min(state.step_rows(), rows - first));
      step(batch, first);
    }
  }

  Index key_width() const { return shape_.heads * shape_.head_dim; }

  LinearOptions from_memory(const CrossAttentionOptions& o, Index parts, std::optional<bool> bias) const {
    return {o.memory_width != 0 ? o.memory_width : o.width, parts * key_width(), bias.value_or(o.input_bias)};
  }

  std::string name_;
  CacheShape shape_;
  P query_;
  P key_;
  std::optional<P> value_;
  P output_;
  op::Attend attend_;
  Index memory_rows_;
};

}  // namespace lamina
