#include <array>
#include <vector>

#include <lamina/backends/cpu.hpp>
#include <lamina/backends/reference.hpp>
#include <lamina/checkpoint/load.hpp>
#include <lamina/core/steps.hpp>
#include <lamina/layers/stack.hpp>

#include "support/errors.hpp"
#include "support/numbers.hpp"

namespace lamina::test {
namespace {

constexpr Index kWidth = 24;

BlockOptions block_with(AttentionOptions attention) {
  attention.width = kWidth;
  return {.attention = attention, .mlp = {kWidth, 40}};
}

/// The weights are float32, since against BF16 some processors round the input of many rows and not that of few.
template <class B>
Stack<B> make_stack(const std::vector<BlockOptions>& blocks) {
  return load<Stack<B>>(random_weights({.dtype = DType::f32}), blocks, {.threads = 1});
}

template <class B>
Tensor<B> run_with_state(Context<B>& ctx, const Stack<B>& stack, View<B> x, State<B>& state) {
  const auto step = [&](Context<B>& /*ctx*/, View<B> rows, const Batch<B>& batch, Outputs /*outputs*/) {
    Tensor<B> y = ctx.copy(rows);
    stack(ctx, y, batch);
    return y;
  };
  return run_in_steps(ctx, step, x, state, Outputs::all);
}

TEST_CASE_TEMPLATE("encoding gives each sequence what it gets alone in one step", B, Reference, Cpu) {
  const auto stack = make_stack<B>({block_with({.heads = 2, .causal = false}),
                                    block_with({.heads = 4, .kv_heads = 2, .head_dim = 40, .causal = false}),
                                    block_with({.heads = 3, .window = 9})});
  const std::array<Index, 4> lengths{5, 386, 1, 33};
  for (const ContextOptions& options :
       {ContextOptions{.precision = Precision::exact}, ContextOptions{}, ContextOptions{.cache = CacheFormat::int8}}) {
    Context<B> ctx(options);
    const Tensor<B> x = ctx.upload(random_values(425 * kWidth), kWidth);
    const Tensor<B> encoded = ctx.copy(x);
    stack.encode(ctx, encoded, lengths);
    for (Index first = 0; const Index length : lengths) {
      State<B> state = stack.make_state(ctx, {.capacity = length, .step_rows = length});
      const Tensor<B> alone = run_with_state<B>(ctx, stack, x.slice_rows(first, length), state);
      const double bound = options.precision == Precision::exact ? 1e-5 : 1e-3;  // A cached value may round otherwise.
      CHECK(max_difference(ctx.download(encoded.slice_rows(first, length)), ctx.download(alone)) < bound);
      first += length;
    }
  }
}

TEST_CASE("attention that is not causal refuses an input that is cut into steps") {
  Context<Cpu> ctx({.threads = 1});
  const auto stack = make_stack<Cpu>({block_with({.heads = 2}), block_with({.heads = 2, .causal = false})});
  const Tensor<Cpu> x = ctx.upload(random_values(386 * kWidth), kWidth);
  State<Cpu> state = stack.make_state(ctx);
  check_error<InputError>([&] { run_with_state<Cpu>(ctx, stack, x, state); }, {"not causal", "256", "Stack::encode"});
  CHECK(state.position() == 0);
  CHECK(run_with_state<Cpu>(ctx, stack, x.slice_rows(0, 256), state).rows() == 256);
}

TEST_CASE("encoding refuses lengths that do not describe its input") {
  Context<Cpu> ctx({.threads = 1});
  const Tensor<Cpu> x = ctx.upload(random_values(10 * kWidth), kWidth);
  const auto refuses = [&](const RopeOptions& rope, std::vector<Index> lengths, std::string_view words) {
    const auto stack = make_stack<Cpu>({block_with({.heads = 2, .rope = rope})});
    check_error<InputError>([&] { stack.encode(ctx, x, lengths); }, {words});
  };
  refuses({}, {}, "no sequences");
  refuses({}, {10, 0}, "0 rows");
  refuses({}, {12, -2}, "12 rows");
  refuses({}, {4, 5}, "9 rows in all");
  refuses({.max_positions = 8}, {1, 9}, "max_position_embeddings");
  const std::vector<double> factors(6, 2.0);
  refuses({.long_rope = {5, factors, factors}}, {4, 6}, "LongRoPE");
}

}  // namespace
}  // namespace lamina::test
