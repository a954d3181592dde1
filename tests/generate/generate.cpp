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
      if (format.lora) generator.ban({.suppress_tokens = {4}, .bad_words_ids = {{5, 6}}, .no_repeat_ngram_size = 2});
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
  check_error<InputError>([&] { run({.bans = {.min_new_tokens = -1}}); }, {"min_new_tokens", "-1"});
}

TEST_CASE("bans may change between the answers of one generator, and may leave no id") {
  const auto model = tiny_llama(R"("vocab_size": 300)");
  Context<Cpu> ctx;
  auto state = model.make_state(ctx, {.capacity = 400});
  Generator generator(ctx, model, state);
  const Ids plain = generate(generator, Ids{1, 2}, {.max_tokens = 4}).tokens;
  state.reset();
  const Ids unique = generate(generator, Ids{1, 2}, {.max_tokens = 300, .bans = {.no_repeat_ngram_size = 1}}).tokens;
  std::set<TokenId> distinct(unique.begin(), unique.end() - 2);
  distinct.insert({1, 2});
  CHECK(distinct.size() == 300);
  CHECK(Ids(unique.end() - 2, unique.end()) == Ids{0, 0});  // The first of equals, as in transformers.
  state.reset();
  CHECK(generate(generator, Ids{1, 2}, {.max_tokens = 4}).tokens == plain);
}

}  // namespace lamina::test
