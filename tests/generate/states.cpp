#include <lamina/backends/reference.hpp>

#include "audio_callback/allocations.hpp"
#include "backend_cases.hpp"

namespace lamina::test::states {

TEST_CASE("a state goes on alike after growing, forking and saving") {
  check_moving_states<Cpu>(150);
  check_moving_states<Reference>(90);
  check_moving_states<Cpu>(load<DeepseekV3<Cpu>>(golden("deepseek-v3")), {Precision::fast, 1}, 90);
}

TEST_CASE("a state costs what it holds, and a step in reserved room allocates nothing") {
  const auto model = tiny_llama();
  Context<Cpu> ctx({Precision::fast, 1});
  constexpr Index kPerPosition = Index{2} * 2 * 2 * 32 * 2;  // Layers, arrays, heads, padded size, bytes.
  auto state = model.make_state(ctx, {.capacity = 8192});
  Generator generator(ctx, model, state);
  generator.start(random_ids(29));
  generator.next();
  CHECK(state.bytes() == 64 * kPerPosition);
  state.reserve(1000);
  CHECK(state.bytes() == 1024 * kPerPosition);
  CHECK(State<Cpu>(state).bytes() == 32 * kPerPosition);
  const std::size_t before = example::allocations();
  while (state.position() < 1000) generator.next();
  CHECK(example::allocations() == before);
  state.reserve(StateOptions::kEndless);
  CHECK(state.bytes() == 8192 * kPerPosition);
}

/// It may keep its cache in any order, for all that a state knows.
struct Derived : Cpu {
  using Cpu::Cpu;
};

TEST_CASE("a backend that does not say its cache's order has whole states, which fork and serve an engine") {
  const auto model = load<Llama<Derived>>(random_weights(), windowed_config());
  Context<Derived> ctx({Precision::exact, 1});
  auto state = model.make_state(ctx, {.capacity = 8192});
  const Index whole = state.bytes();
  const Ids prompt = random_ids(50);
  const Ids alone = generate(ctx, model, state, prompt, {.max_tokens = 5}).tokens;
  auto fork = state;
  CHECK(fork.bytes() == whole);
  CHECK(logits_after(ctx, model, fork, Ids{1}) == logits_after(ctx, model, state, Ids{1}));
  check_error<InputError>([&] { save_state(ctx, model, state, "unwritten"); }, {"kCacheOrder"});
  Engine engine(ctx, model);
  for (const Index reused : {0, 49}) {
    const Generation result = engine.submit(prompt, {.max_tokens = 5}).wait();
    CHECK(result.tokens == alone);
    CHECK(result.reused_tokens == reused);
  }
}

TEST_CASE("a restored window cannot rewind to what the file left out") {
  const auto model = load<Llama<Cpu>>(random_weights(), windowed_config());
  Context<Cpu> ctx({Precision::exact, 1});
  const TempFolder folder;
  for (const Index length : {0, 39, 40}) {
    auto state = model.make_state(ctx);
    if (length > 0) model(ctx, random_ids(length), state);
    save_state(ctx, model, state, folder / "state");
    CHECK(restore_state(ctx, model, state, folder / "state").empty());
    model(ctx, Ids{1, 2}, state);
    CHECK(state.can_rewind(length));
    CHECK(state.can_rewind(length - 1) == (length == 39));
  }
}

TEST_CASE("a state of version 1 opens, and goes on as its ids do") {
  const auto model = load<Llama<Cpu>>(golden("llama-peft"));
  Context<Cpu> ctx;
  auto restored = model.make_state(ctx);
  const Ids ids = restore_state(ctx, model, restored, fixture("state-version-1.safetensors"));
  REQUIRE(ids == Ids{5, 17, 3, 42, 8});
  auto fresh = model.make_state(ctx);
  model(ctx, ids, fresh);
  // Another processor may round a key to the next F16.
  CHECK(max_difference(logits_after(ctx, model, restored, Ids{9}), logits_after(ctx, model, fresh, Ids{9})) < 2e-3);
}

TEST_CASE("a saved state refuses other slow frequencies of RoPE, and names LongRoPE's rule") {
  const auto scaled = [](const std::string& factor) {
    return tiny_llama(R"("rope_theta": 500000, "rope_scaling": {"rope_type": "llama3", "low_freq_factor": 1,
        "high_freq_factor": 4, "original_max_position_embeddings": 8192, "factor": )" +
                      factor + "}");
  };
  Context<Cpu> ctx;
  const TempFolder folder;
  const auto model = scaled("8");
  auto state = model.make_state(ctx);
  model(ctx, random_ids(1500), state);
  save_state(ctx, model, state, folder / "state");
  check_error<FileError>([&] { restore_state(ctx, scaled("32"), state, folder / "state"); }, {"another model's"});
  const auto stretched = tiny_llama(kStretchedRope);
  save_state(ctx, stretched, stretched.make_state(ctx, {.capacity = 64}), folder / "state");
  state = stretched.make_state(ctx, {.capacity = 65});
  check_error<FileError>([&] { restore_state(ctx, stretched, state, folder / "state"); }, {"LongRoPE", "capacities"});
}

TEST_CASE("a saved state refuses another model, adapter, cache or version, and the state stays") {
  const std::filesystem::path base = golden("llama-peft");
  const auto model = load<AutoLlama>(base);
  Context<Cpu> ctx;
  auto state = model.make_state(ctx);
  model(ctx, random_ids(20), state);
  const TempFolder folder;
  const std::filesystem::path file = folder / "state";
  save_state(ctx, model, state, file);
  const auto refuses = [&](const auto& other, std::initializer_list<std::string_view> words) {
    auto fresh = other.make_state(ctx);
    other(ctx, Ids{1}, fresh);
    check_error<FileError>([&] { restore_state(ctx, other, fresh, file); }, words);
    CHECK(fresh.position() == 1);
  };
  refuses(load<AutoLlama>(base, {.adapter = base / "adapter"}), {"another model's", "weights"});
  refuses(load<AutoLlama>(base, {.weights = WeightFormat::int8}), {"another model's", "rounding"});
  refuses(load<AutoLlama>(random_weights(), read_config<LlamaConfig>(base)), {"another model's"});
  refuses(tiny_llama(R"("head_dim": 2)"), {"another model's", "layers.0.keys"});
  auto turned = read_config<LlamaConfig>(base);
  for (BlockOptions& block : turned.blocks) block.attention.rope.theta /= 2;
  refuses(load<AutoLlama>(open_checkpoint(base), turned), {"another model's", "config"});

  state.attach(load_adapter(model, base / "adapter"));
  check_error<FileError>([&] { restore_state(ctx, model, state, file); }, {"adapter"});
  auto small = model.make_state(ctx, {.capacity = 19});
  check_error<CapacityError>([&] { restore_state(ctx, model, small, file); }, {"20 positions", "19"});
  Context<Cpu> exact({Precision::exact});
  auto wide = model.make_state(exact);
  check_error<FileError>([&] { restore_state(exact, model, wide, file); }, {"F16", "precision"});
  const TensorFile good = read_safetensors(file);
  for (const auto& [field, value] :
       StringMap{{"lamina_format", "codes"}, {"lamina_format_version", "2"}, {"position", "2x"}}) {
    TensorFile bad = good;
    bad.metadata[field] = value;
    write_safetensors(file, bad);
    refuses(model, {field, value});
  }
}

}  // namespace lamina::test::states
