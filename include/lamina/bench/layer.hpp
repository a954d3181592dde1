#pragma once

// Microbenchmarks of layers on random weights. It needs Google Benchmark: link benchmark::benchmark.
#include <algorithm>
#include <concepts>
#include <exception>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include <lamina/bench/cost.hpp>
#include <lamina/bench/detail/cache_cost.hpp>
#include <lamina/bench/detail/layer_call.hpp>
#include <lamina/checkpoint/load.hpp>
#ifndef __CUDACC__
#include <lamina/bench/cpu_limits.hpp>
#endif

namespace lamina::bench {

/// How add_layer times a layer: its input, its weights, and the numbers of rows to try.
struct LayerCase {
  Index channels = 0;  ///< Of the input; 0 for the options' `in` or `width`.
  RandomFormat format;
  WeightFormat weights = WeightFormat::stored;
  ContextOptions context;
  std::vector<Index> rows = {1, 8, 256};
  Index inputs_per_row = 1;  ///< For strided layers: the input rows that make one use of the weights.
  double weights_used = 1;   ///< The share of the weights that one call reads.
  Cost extra;                ///< Work beyond the weights, input and output: bytes a call, and operations a row.
  Index iterations = 40;
  Index past = 1024;  ///< The positions in the cache or the memory of a layer that has one.
};

/// Makes the function that a benchmark times from a layer and its input. In its place, add_layer itself sets up what
/// attention, blocks, stacks, embeddings and quantisers need.
struct PlainCall {
  auto operator()(auto& ctx, const auto& layer, auto x) const {
    return [&ctx, &layer, x] { return layer(ctx, x); };
  }
};

/// Times a convolution or a SEANet as a stream, with the state that its make_state() gives.
struct StreamedCall {
  auto operator()(auto& ctx, const auto& layer, auto x) const {
    return [&ctx, &layer, x, state = layer.make_state()]() mutable { return layer(ctx, x, state); };
  }
};

}  // namespace lamina::bench

namespace lamina::detail {

/// Whether any benchmark has failed, for the program's status.
inline bool& any_layer_failed() {
  static bool failed = false;
  return failed;
}

/// More than any cache that we know of holds.
inline constexpr double kColdBytes = 512e6;

template <Backend B, class Layer, class Prepare>
void time_layer(benchmark::State& state, const auto& options, const bench::LayerCase& setup, const Prepare& prepare) {
  using namespace bench;
  constexpr bool plain = std::same_as<Prepare, PlainCall>;
  const Index rows = state.range(0);
  const Index channels = setup.channels != 0 ? setup.channels : input_channels(options);
  if (channels <= 0) throw InputError("set LayerCase::channels to the width of this layer's input");
  if (rows <= 0 || setup.inputs_per_row <= 0 || setup.past < 0)
    throw InputError("a LayerCase needs positive rows and inputs_per_row, and a past of 0 or more");
  Context<B> ctx(setup.context);
  // Random sources give GPTQ and LoRA weights only to layers inside a numbered block.
  const LoadOptions loading{.weights = setup.weights, .merge_lora = false, .prefix = "layers.0"};
  const Cost cached = plain && HasCache<Layer> ? cache_cost(options, setup.past, setup.context) : Cost();
  Cost cost{setup.extra.bytes + cached.bytes, setup.extra.flops + cached.flops};
  for (const auto& binding : match_keys<Layer>(random_weights(setup.format), options, loading).bound) {
    const Cost weights = cost_of(binding, setup.weights, setup.format.gptq ? setup.format.gptq->bits : 0);
    cost.bytes += setup.weights_used * weights.bytes;
    cost.flops += setup.weights_used * weights.flops;
  }
  // With a few rows a model reads each layer from memory, so enough copies take turns to defeat the cache.
  const double cold = rows > 8 ? 1.0 : kColdBytes * setup.weights_used / std::max(cost.bytes, 1.0);
  std::vector<Layer> layers;
  while (static_cast<double>(layers.size()) < std::clamp(cold, 1.0, static_cast<double>(setup.iterations + 1))) {
    layers.push_back(load<Layer>(random_weights(setup.format), options, loading));
  }
  const Tensor<B> x = ctx.upload(random_values(rows * setup.inputs_per_row * channels), channels);
  const auto call_of = [&](const Layer& layer) {
    if constexpr (plain) {
      return layer_call(ctx, layer, View<B>(x), setup.past);
    } else {
      return prepare(ctx, layer, View<B>(x));
    }
  };
  std::vector<decltype(call_of(layers[0]))> calls;
  calls.reserve(layers.size());
  for (const Layer& layer : layers) calls.push_back(call_of(layer));
  cost.bytes += 4.0 * static_cast<double>(x.size() + calls[0]().size());

  // Measuring the limits also sweeps the copies out of the cache, where loading left the last of them.
  const Limits limits = measure_limits(ctx);
  double total = 0.0;
  std::size_t turn = 0;
  while (state.KeepRunning()) {
    const double taken = seconds(ctx, [&] { calls[++turn % calls.size()](); });
    state.SetIterationTime(taken);
    total += taken;
  }
  const double calls_per_s = static_cast<double>(turn) / total;
  const double bytes_per_s = cost.bytes * calls_per_s;
  const double flops_per_s = cost.flops * static_cast<double>(rows) * calls_per_s;
  state.counters["GB/s"] = bytes_per_s / 1e9;
  state.counters["GFLOP/s"] = flops_per_s / 1e9;
  state.counters["of_bandwidth"] = bytes_per_s / limits.bytes_per_s;
  if (limits.flops_per_s != 0.0) state.counters["of_fma_peak"] = flops_per_s / limits.flops_per_s;
  const bool integers = setup.format.gptq || setup.weights == WeightFormat::int8 || setup.weights == WeightFormat::int4;
  if (integers && ctx.precision() == Precision::fast && limits.integer_ops_per_s != 0.0)
    state.counters["of_integer_peak"] = flops_per_s / limits.integer_ops_per_s;
}

}  // namespace lamina::detail

namespace lamina::bench {

/// Registers a benchmark of `Layer(scope, options)` for each number of rows. It reports GB/s, GFLOP/s, and both as
/// shares of the limits measured just before. A case that throws is reported as an error, and the others run.
template <Backend B, class Layer, class Options, class Prepare = PlainCall>
  requires Loadable<Layer, Options>
void add_layer(const std::string& name, const Options& options, const LayerCase& setup = {}, Prepare prepare = {}) {
  const auto body = [=](benchmark::State& state) {
    try {
      detail::time_layer<B, Layer>(state, options, setup, prepare);
    } catch (const std::exception& error) {
      state.SkipWithError(error.what());
      detail::any_layer_failed() = true;
    }
  };
  auto* entry = benchmark::RegisterBenchmark(name.c_str(), body);
  entry->ArgName("rows")->UseManualTime()->Unit(benchmark::kMicrosecond);
  // A fixed count, as Google Benchmark's search for one would build the weights several times.
  entry->Iterations(setup.iterations);
  for (const Index rows : setup.rows) entry->Arg(rows);
}

/// The body of a benchmark program's main(). It takes Google Benchmark's flags.
inline int run_all(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  const std::size_t count = benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return count == 0 || detail::any_layer_failed() ? 1 : 0;
}

}  // namespace lamina::bench
