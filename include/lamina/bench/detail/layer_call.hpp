#pragma once

// How a benchmark calls a layer that is not a plain function of its rows. It goes by what the layer offers.
#include <algorithm>
#include <concepts>
#include <memory>
#include <type_traits>
#include <vector>

#include <lamina/bench/timing.hpp>
#include <lamina/core/batch.hpp>
#include <lamina/layers/gated_bias_attention.hpp>
#include <lamina/layers/step_linear.hpp>

namespace lamina::detail {

/// The width of a layer's input, as its options give it; 0 if they do not.
template <class Options>
Index input_channels(const Options& options) {
  if constexpr (std::integral<Options>) {
    return options;
  } else if constexpr (requires { Index{options.in}; }) {
    return options.in;
  } else if constexpr (requires { Index{options.width}; }) {
    return options.width;
  } else if constexpr (requires { options.attention; }) {
    return input_channels(options.attention);
  } else if constexpr (requires { options.expert; }) {
    return input_channels(options.expert);
  } else if constexpr (requires { options.all; }) {
    return input_channels(options.all);
  } else if constexpr (requires { options.front(); }) {
    return options.empty() ? 0 : input_channels(options.front());
  } else {
    return 0;
  }
}

/// A stream after `past` positions of random keys and values, with room for one step of `rows`.
template <Backend B>
std::shared_ptr<State<B>> filled_state(Context<B>& ctx, const std::vector<CacheShape>& shapes, Index past, Index rows) {
  constexpr Index run = 64;
  auto state = std::make_shared<State<B>>(ctx, shapes, StateOptions{past + rows, std::max(rows, run)});
  Index widest = 1;
  for (const CacheShape& shape : shapes)
    widest = std::max(widest, shape.heads * std::max(shape.head_dim, shape.value_size()));
  const Tensor<B> noise = ctx.upload(bench::random_values(run * widest), widest);
  while (state->position() < past) {
    Batch<B> batch(ctx, *state, std::min(run, past - state->position()));
    for (Index layer = 0; const CacheShape& shape : shapes) {
      const auto heads_of = [&](Index size) {
        return ctx.copy(View<B>(noise.slice_rows(0, batch.rows()).slice_cols(0, shape.heads * size)));
      };
      ctx(op::CacheWrite{}, batch.layer(layer++), heads_of(shape.head_dim),
          heads_of(shape.keys_are_values ? 0 : shape.value_size()));
    }
    batch.advance();
  }
  return state;
}

/// The same step each time, as the batch is never advanced. `step(rows, batch)` returns a tensor or works in place.
template <Backend B>
auto cached_call(Context<B>& ctx, View<B> x, const std::vector<CacheShape>& shapes, Index past, auto step) {
  return [&ctx, x, step, state = filled_state(ctx, shapes, past, x.rows())] {
    const Batch<B> batch(ctx, *state, x.rows());
    if constexpr (std::is_void_v<decltype(step(MutableView<B>(), batch))>) {
      Tensor<B> y = ctx.copy(x);
      step(MutableView<B>(y), batch);
      return y;
    } else {
      return step(x, batch);
    }
  };
}

template <class Layer, class B>
concept TakesRows = requires(const Layer layer, Context<B>& ctx, View<B> x) { layer(ctx, x); };

template <class Layer>
concept HasCache = requires(const Layer layer) { layer.cache_shape(); } ||
                   requires(const Layer layer) { layer.blocks().front().cache_shape(); };

/// The function to time. `past` is LayerCase::past.
template <Backend B, class Layer>
auto layer_call(Context<B>& ctx, const Layer& layer, View<B> x, Index past) {
  if constexpr (std::same_as<Layer, GatedBiasAttention<B>>) {
    constexpr Index distances = 1601;
    const Index heads = layer.cache_shape().heads;
    const auto step = [&ctx, &layer, table = Parameter<B>(bench::random_values(heads * distances), distances)](
                          View<B> rows, const Batch<B>& batch) { return layer(ctx, rows, batch.layer(0), table); };
    return cached_call(ctx, x, {layer.cache_shape()}, past, step);
  } else if constexpr (std::same_as<Layer, StepLinear<B>>) {
    return [&ctx, &layer, x] { return layer(ctx, x, 0); };
  } else if constexpr (TakesRows<Layer, B>) {
    return [&ctx, &layer, x] { return layer(ctx, x); };
  } else if constexpr (requires { layer.cache_shape(); }) {
    const auto step = [&](auto rows, const Batch<B>& batch) { return layer(ctx, rows, batch.layer(0)); };
    return cached_call(ctx, x, {layer.cache_shape()}, past, step);
  } else if constexpr (HasCache<Layer>) {
    std::vector<CacheShape> shapes;
    shapes.reserve(layer.blocks().size());
    for (const auto& block : layer.blocks()) shapes.push_back(block.cache_shape());
    return cached_call(ctx, x, shapes, past, [&](auto rows, const Batch<B>& batch) { return layer(ctx, rows, batch); });
  } else if constexpr (requires { layer.remember(ctx, x, x.rows()); }) {
    const Tensor<B> memory = ctx.copy(x.slice_rows(0, 1).broadcast(std::max<Index>(past, 1)));
    return [&ctx, &layer, x, state = layer.remember(ctx, memory, x.rows())]() mutable { return layer(ctx, x, state); };
  } else if constexpr (requires { layer.table().rows(); }) {
    return [&ctx, &layer, ids = std::vector<TokenId>(x.rows()), random = Random(0)]() mutable {
      for (TokenId& id : ids) id = static_cast<TokenId>(random.bits() % layer.table().rows());
      return layer(ctx, ids);
    };
  } else {
    static_assert(requires { layer.codebooks(); }, "add_layer cannot tell how to call this layer; give it a Prepare");
    return [&ctx, &layer, x] {
      const auto codes = ctx.template tensor<TokenId>(x.rows(), layer.codebooks());
      layer.encode(ctx, codes, x);
      return layer.decode(ctx, codes);
    };
  }
}

}  // namespace lamina::detail
