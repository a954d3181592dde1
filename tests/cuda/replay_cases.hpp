#pragma once

#include <vector>

#include "ops/table.hpp"
#include "small_model.hpp"

namespace lamina::test {

/// Being observed turns replay off.
struct Onlooker : Observer<Cuda> {
  Onlooker(Context<Cuda>& ctx, bool active) : Observer(ctx, active) {}
  void leave(Context<Cuda>& /*ctx*/, std::string_view /*layer*/, View<Cuda> /*output*/) override {}
};

TEST_CASE("the default step is widened to 2048 rows, within the capacity and the windows, and no other is") {
  const Context<Cuda> ctx;
  const auto step_rows = [&](Index window, const StateOptions& options) {
    return State<Cuda>(ctx, {{1, 8}, {1, 8, window}}, options).step_rows();
  };
  CHECK(step_rows(0, {}) == 2048);
  CHECK(step_rows(0, {.capacity = 700}) == 700);
  CHECK(step_rows(0, {.capacity = 10}) == 256);
  CHECK(step_rows(1000, {}) == 1000);
  CHECK(step_rows(16, {}) == 256);
  CHECK(step_rows(0, {.step_rows = 8}) == 8);
  CHECK(step_rows(16, {.step_rows = 3000}) == 3000);
  CHECK(step_rows(0, {.widen_steps = false}) == 256);
}

TEST_CASE("a replayed step takes effect once a call, and owns its temporaries") {
  Context<Cuda> ctx;
  const Tensor<Cuda> x = ctx.upload(std::vector{1.0F}, 1);
  Recording recording;
  Recording inner;
  int recorded = 0;
  const auto step = [&] {
    ++recorded;
    const Tensor<Cuda> twin = ctx.copy(x);
    ctx.replay(inner, [&] { ctx(op::Add{}, x, twin); });
  };
  for (const float expected : {2.0F, 4.0F, 8.0F}) {
    const Tensor<Cuda> bystander = recorded == 0 ? Tensor<Cuda>() : ctx.upload(std::vector{-1.0F}, 1);
    ctx.replay(recording, step);
    CHECK(ctx.download(x)[0] == expected);
    if (!bystander.empty()) CHECK(ctx.download(bystander)[0] == -1.0F);
    ctx.trim();
  }
  CHECK(recorded == 1);

  Context<Cuda> other;
  other.replay(recording, [&] { other(op::Fill{7.0F}, x); });
  CHECK(other.download(x)[0] == 7.0F);
}

TEST_CASE("a step that throws has no effect, and leaves the context usable") {
  Context<Cuda> ctx;
  const Tensor<Cuda> x = ctx.upload(std::vector{1.0F}, 1);
  Recording recording;
  const auto fails = [&](auto transfer, std::string_view word) {
    const auto step = [&] {
      ctx(op::Fill{9.0F}, x);
      transfer();
    };
    check_error<InputError>([&] { ctx.replay(recording, step); }, {"replayed step", word});
  };
  fails([&] { ctx.download(x); }, "download");
  fails([&] { ctx.write(x, std::vector{2.0F}); }, "upload");
  fails([&] { ctx.synchronize(); }, "wait");
  ctx.replay(recording, [&] { ctx(op::Add{}, x, x); });
  CHECK(ctx.download(x)[0] == 2.0F);
}

TEST_CASE("cuBLAS runs before, inside and after a graph") {
  const auto script = []<class B>(Rig<B>& rig) {
    const typename B::Matrix weights(RandomCodes(rig.dice, {40, 64, 4, 32}).weights(), rig.threads);
    const View<B> x = rig.random(20, 64);
    const MutableView<B> y = rig.random(20, 40);
    const auto step = [&] { rig.ctx(op::MatMul{.accumulate = true}, y, x, weights, View<B>()); };
    Recording recording;
    for (int round = 0; round < 2; ++round) {
      step();
      rig.ctx.replay(recording, step);
    }
    return rig.contents();
  };
  CHECK(departure(1, script) <= kExactTolerance);
}

TEST_CASE("replayed decoding equals plain decoding, across a change of adapter and a copy of the state") {
  const SmallModel model = small_model(WeightFormat::int4);
  const auto adapter = load_adapter(model, small_folder() / "adapter");
  const auto decode = [&](bool replayed, float adapter_scale) {
    Context<Cuda> ctx;
    ctx.backend().overlap_kernels(replayed);
    const Onlooker onlooker(ctx, !replayed);
    State<Cuda> state = model.make_state(ctx, {.capacity = 100});
    Generator generator(ctx, model, state, {.temperature = 0.9F, .top_k = 20, .repetition_penalty = 1.1F});
    std::vector<float> results{static_cast<float>(generator.start(small_prompt()))};
    for (int step = 0; step < 9; ++step) {
      if (step == 3) state.attach(adapter, adapter_scale);
      if (step == 6) state = State<Cuda>(state);
      results.push_back(static_cast<float>(generator.next()));
    }
    state.detach();
    for (const float logit : ctx.download(model(ctx, std::vector<TokenId>{1}, state))) results.push_back(logit);
    return results;
  };
  const std::vector<float> replayed = decode(true, 1.0F);
  CHECK(replayed == decode(false, 1.0F));
  CHECK(replayed != decode(true, 0.0F));
}

}  // namespace lamina::test
