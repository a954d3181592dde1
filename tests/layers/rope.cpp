#include "support/layers.hpp"
#include "support/tiny_llama.hpp"

namespace lamina::test {
namespace {

/// Two heads, with RoPE on `rotated` of their 8 channels. They lead rows of `stride` values.
std::vector<float> turned_heads(Index rotated, double attention_factor, Index stride) {
  const RopeOptions options{.rotated = rotated, .attention_factor = attention_factor};
  struct Holder {
    Holder(Scope<Cpu> at, const RopeOptions& o) : rope(at, 8, o) {}
    Rope<Cpu> rope;
  };
  const auto holder = load<Holder>(random_weights(), options);
  Context<Cpu> ctx(kExact);
  State<Cpu> state(ctx, {{2, 8}});
  const Batch<Cpu> batch(ctx, state, 3);
  const Tensor<Cpu> x = ctx.upload(random_values(3 * stride, 1), stride);
  holder.rope(ctx, x.slice_cols(0, 16), batch.table());
  return ctx.download(x);
}

constexpr const char* kLongRope = R"("max_position_embeddings": 64, "rope_scaling": {"type": "longrope",
    "original_max_position_embeddings": 16, "short_factor": [1, 1, 1, 1, 1, 1, 1, 1],
    "long_factor": [2, 2, 2, 2, 2, 2, 2, 2], "attention_factor": 1})";

}  // namespace

TEST_CASE("RoPE's attention factor multiplies only the channels that turn") {
  for (const Index stride : {16, 24}) {
    std::vector<float> expected = turned_heads(6, 1.0, stride);
    for (Index at = 0; at < std::ssize(expected); ++at) {
      if (at % stride < 16 && at % 8 < 6) expected[at] *= 1.5F;
    }
    CHECK(max_difference(turned_heads(6, 1.5, stride), expected) == 0.0);
  }
}

TEST_CASE("an attention factor on part of a head equals larger weights for that part") {
  LlamaConfig config = LlamaConfig::from(tiny_config());
  for (BlockOptions& block : config.blocks) block.attention.rope.rotated = 12;
  WeightSource weights{.tensors = export_weights<Llama<Cpu>>(random_weights(), config)};
  LlamaConfig with_factor = config;
  for (BlockOptions& block : with_factor.blocks) block.attention.rope.attention_factor = 2.0;
  const std::vector<float> got = all_logits(load<Llama<Cpu>>(weights, with_factor), random_ids(9));
  CHECK(max_difference(got, all_logits(load<Llama<Cpu>>(weights, config), random_ids(9))) > 1e-2);
  for (auto& [key, tensor] : weights.tensors) {
    if (!key.ends_with("q_proj.weight") && !key.ends_with("k_proj.weight")) continue;
    std::vector<float> values = tensor.floats();
    for (Index at = 0; at < std::ssize(values); ++at) values[at] *= at / 64 % 16 < 12 ? 2.0F : 1.0F;
    tensor = StoredTensor(Shape{std::ssize(values) / 64, 64}, values);
  }
  CHECK(max_difference(got, all_logits(load<Llama<Cpu>>(weights, config), random_ids(9))) < 1e-5);
}

TEST_CASE("a state takes LongRoPE's factors by its capacity, and shares a step only with its own kind") {
  const auto model = tiny_llama(kLongRope);
  const Ids ids = random_ids(9);
  const auto halved = tiny_llama(R"("rope_scaling": {"type": "linear", "factor": 2})");
  CHECK(max_difference(all_logits(model, ids, {.capacity = 16}), all_logits(tiny_llama(), ids)) < 1e-5);
  CHECK(max_difference(all_logits(model, ids, {.capacity = 17}), all_logits(halved, ids)) < 1e-5);
  CHECK(max_difference(all_logits(tiny_llama(), ids), all_logits(halved, ids)) > 1e-3);

  Context<Cpu> ctx(kExact);
  const auto shared_step = [&](Index first_capacity, Index second_capacity) {
    auto first = model.make_state(ctx, {.capacity = first_capacity});
    auto second = model.make_state(ctx, {.capacity = second_capacity});
    const std::vector<Segment<State<Cpu>>> step{{&first, 9}, {&second, 1}};
    Ids both = ids;
    both.push_back(1);
    return ctx.download(model(ctx, both, step, Outputs::all).slice_rows(0, 9));
  };
  CHECK(max_difference(shared_step(17, 64), all_logits(halved, ids)) < 1e-5);
  check_error<InputError>([&] { shared_step(16, 17); }, {"LongRoPE", "original_max_position_embeddings", "16", "17"});
  check_error<ConfigError>([] { tiny_llama(std::string(kLongRope) + R"(, "head_dim": 8)"); },
                           {"short_factor", "4 pairs"});
}

TEST_CASE("a step past dynamic RoPE's positions is refused, and leaves the state as it was") {
  const auto model = tiny_llama(R"("max_position_embeddings": 8, "rope_scaling": {"type": "dynamic", "factor": 2})");
  Context<Cpu> ctx;
  auto state = model.make_state(ctx);
  model(ctx, random_ids(5), state);
  check_error<InputError>([&] { model(ctx, random_ids(4), state); }, {"dynamic", "max_position_embeddings", "8"});
  model(ctx, random_ids(3), state);
  CHECK(state.position() == 8);
}

}  // namespace lamina::test
