#include "audio_callback/allocations.hpp"
#include "support/tiny_llama.hpp"

namespace lamina::test {

TEST_CASE("a decode step allocates nothing after warm-up") {
  const auto config = LlamaConfig::from(tiny_config(R"("vocab_size": 3000)"));
  const RandomFormat adapted{.gptq = GptqConfig{.group_size = 32, .act_order = true}, .lora = LoraConfig{}};
  for (const Precision precision : {Precision::fast, Precision::exact}) {
    for (const RandomFormat& format : {RandomFormat{}, adapted}) {
      const std::size_t at_start = example::allocations();
      const auto model = load<AutoLlama>(random_weights(format), config);
      Context<Cpu> ctx({precision, 2});
      auto state = model.make_state(ctx, {.capacity = 400});
      Generator generator(ctx, model, state, {0.8F, 40, 0.9F, 0.01F, 1.1F});
      generator.start(Ids{1, 2, 3});
      generator.next();
      const std::size_t warm = example::allocations();
      for (int step = 0; step < 300; ++step) generator.next();
      CHECK(example::allocations() == warm);
      CHECK(warm > at_start);
    }
  }
}

TEST_CASE("generation stops for each of its reasons") {
  const auto model = load<Llama<Cpu>>(random_weights(), LlamaConfig::from(tiny_config()));
  Context<Cpu> ctx;
  const auto run = [&](const GenerateOptions& options, const TokenCallback& on_token = {}) {
    auto state = model.make_state(ctx, {.capacity = 12});
    return generate(ctx, model, state, Ids{1, 2, 3}, options, on_token);
  };
  const SamplingOptions penalised{.repetition_penalty = 1000.0F};
  const Generation full = run({penalised});
  CHECK(full.reason == StopReason::context_full);
  REQUIRE(full.tokens.size() == 10);
  std::set<TokenId> distinct(full.tokens.begin(), full.tokens.end());
  distinct.insert({1, 2, 3});
  CHECK(distinct.size() == 13);
  const Ids four(full.tokens.begin(), full.tokens.begin() + 4);
  const auto check = [&](const Generation& result, StopReason reason) {
    CHECK(result.tokens == four);
    CHECK(result.reason == reason);
  };
  check(run({penalised, 4}), StopReason::max_tokens);
  check(run({penalised, 99, {full.tokens[4]}}), StopReason::stop_id);
  check(run({penalised}, [&](TokenId token) { return token != four.back(); }), StopReason::cancelled);
  CHECK(run({.max_tokens = 0}).tokens.empty());
  CHECK(run({{.temperature = 2.0F, .seed = 1}}).tokens == run({{.temperature = 2.0F, .seed = 1}}).tokens);
  CHECK(run({{.temperature = 2.0F, .seed = 1}}).tokens != run({{.temperature = 2.0F, .seed = 2}}).tokens);
  CHECK(run({{.temperature = 2.0F, .top_k = 1}}).tokens == run({}).tokens);
  check_error<InputError>([&] { run({{.temperature = -1.0F}}); }, {"temperature", "-1"});
}

}  // namespace lamina::test
