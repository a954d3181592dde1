#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <chrono>
#include <thread>
#include <vector>

#include <doctest/doctest.h>

#include <lamina/backends/cpu.hpp>
#include <lamina/generate/generate.hpp>
#include <lamina/models/llama.hpp>

namespace lamina::test {

TEST_CASE("two threads generate from one model at once") {
  const auto config = LlamaConfig::from(ConfigFile::parse(R"({"vocab_size": 500, "hidden_size": 128,
      "intermediate_size": 320, "num_hidden_layers": 2, "num_attention_heads": 4})"));
  const auto model =
      load<Llama<Cpu>>(random_weights(), config, {.weight_rules = {{"*.mlp.*", WeightFormat::int4}}, .threads = 3});
  const auto continuation = [&](TokenId filler) {
    Context<Cpu> ctx({.threads = 3});
    auto state = model.make_state(ctx, {.capacity = 64});
    return generate(ctx, model, state, std::vector(20, filler), {{.temperature = 1.0F, .seed = 3}, 12}).tokens;
  };
  std::vector<TokenId> other;
  std::thread thread([&] { other = continuation(1); });
  const std::vector<TokenId> own = continuation(2);
  thread.join();
  CHECK(other == continuation(1));
  CHECK(own == continuation(2));
  CHECK(own != other);
}

TEST_CASE("a pool runs each task once, after its workers have slept and after a failure") {
  ThreadPool pool(4);
  std::vector<int> runs(97);
  for (int job = 0; job < 200; ++job) {
    if (job % 50 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    if (job % 20 == 0) CHECK_THROWS_AS(pool.run(9, [](Index, int) { throw InputError("failed"); }), InputError);
    pool.run(std::ssize(runs), [&](Index task, int) { ++runs[task]; });
  }
  CHECK(runs == std::vector(97, 200));
}

TEST_CASE("a tensor can die on another thread while its context works") {
  Context<Cpu> ctx({.threads = 1});
  Tensor<Cpu> travelling = ctx.upload(std::vector{1.0F, 2.0F}, 2);
  float seen = 0.0F;
  std::thread thread([&seen, held = std::move(travelling)] { seen = held.span()[1]; });
  for (int round = 0; round < 1000; ++round) ctx(op::Fill{}, ctx.tensor(1, 2));
  thread.join();
  CHECK(seen == 2.0F);
}

}  // namespace lamina::test
