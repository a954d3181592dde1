#include <lamina/checkpoint/save.hpp>

#include "support/tiny_llama.hpp"

namespace lamina::test {
namespace {

/// An adapter folder with a random pair for each [module, in, out, rank].
void write_adapter(const std::filesystem::path& folder, const std::string& config,
                   const std::vector<std::tuple<std::string, Index, Index, Index>>& modules, std::uint64_t seed = 0) {
  Dice dice(seed);
  TensorFile file;
  for (const auto& [module, in, out, rank] : modules) {
    file.tensors["base_model.model." + module + ".lora_A.weight"] = StoredTensor({rank, in}, dice.values(rank * in));
    file.tensors["base_model.model." + module + ".lora_B.weight"] = StoredTensor({out, rank}, dice.values(rank * out));
  }
  write_file(folder / "adapter_config.json", "{" + config + "}");
  write_safetensors(folder / "adapter_model.safetensors", file);
}

std::filesystem::path adapter_fixture(std::string_view name) {
  return std::filesystem::path(LAMINA_FIXTURES_DIR) / "adapters" / name;
}

double distance_from_peft(const auto& model, std::string_view kind) {
  const TensorMap expected = read_safetensors(adapter_fixture(kind) / "expected.safetensors").tensors;
  const std::vector<std::int64_t> ids = expected.at("input_ids").integers();
  return max_difference(all_logits(model, Ids(ids.begin(), ids.end())), expected.at("logits").floats());
}

}  // namespace

TEST_CASE("an adapter gives the same merged, kept apart and attached, and can be scaled and removed") {
  const std::filesystem::path base = golden("llama-peft");
  const Ids ids = random_ids(9);
  const auto model = load<AutoLlama>(base);
  const std::vector<float> plain = all_logits(model, ids);
  const std::vector<float> merged = all_logits(load<AutoLlama>(base, {.adapter = base / "adapter"}), ids);
  const auto apart = load<AutoLlama>(base, {.adapter = base / "adapter", .merge_lora = false});
  CHECK(max_difference(plain, merged) > 0.5);
  CHECK(max_difference(all_logits(apart, ids), merged) < 5e-5);

  Context<Cpu> ctx({Precision::exact});
  auto state = model.make_state(ctx);
  const auto logits = [&](const AutoLlama& which) {
    return state.reset(), ctx.download(which(ctx, ids, state, Outputs::all));
  };
  state.attach(load_adapter(model, base / "adapter"));
  CHECK(max_difference(logits(model), merged) < 5e-5);
  state.attach(state.adapter(), 0.5F);
  const TempFolder halved;
  std::filesystem::copy(base / "adapter/adapter_model.safetensors", halved.path());
  write_file(halved / "adapter_config.json", R"({"r": 4, "lora_alpha": 4})");
  CHECK(max_difference(logits(model), all_logits(load<AutoLlama>(base, {.adapter = halved.path()}), ids)) < 5e-5);
  state.detach();
  CHECK(max_difference(logits(model), plain) == 0.0);
  CHECK(max_difference(logits(apart), plain) == 0.0);
}

TEST_CASE("streams of one step use their own adapters over GPTQ weights") {
  const auto model = load<AutoLlama>(golden("llama-gptq3"));
  const TempFolder folder;
  const std::string config = R"("r": 2, "lora_alpha": 0.2)";
  write_adapter(folder / "a", config, {{"model.layers.0.self_attn.k_proj", 128, 64, 2}, {"lm_head", 128, 160, 2}}, 1);
  write_adapter(folder / "b", config, {{"model.layers.1.mlp.down_proj", 192, 128, 2}}, 2);
  Context<Cpu> ctx({Precision::exact});
  std::vector states(3, model.make_state(ctx, {.capacity = 8}));
  states[0].attach(load_adapter(model, folder / "a"));
  states[2].attach(load_adapter(model, folder / "b"));
  const std::vector<Segment<State<Cpu>>> segments{{&states[0], 2}, {&states[1], 2}, {&states[2], 2}};
  const Tensor<Cpu> together = model(ctx, Ids{4, 5, 4, 5, 4, 5}, segments);
  for (Index row = 0; const std::filesystem::path& adapter : {folder / "a", std::filesystem::path(), folder / "b"}) {
    const std::vector<float> alone = all_logits(load<AutoLlama>(golden("llama-gptq3"), {.adapter = adapter}), {4, 5});
    CHECK(max_difference(together.row(row), std::span(alone).last(160)) < 5e-5);
    CHECK(max_difference(together.row(row), together.row((row + 1) % 3)) > 0.1);
    ++row;
  }
}

TEST_CASE("patterns set ranks and alphas by the first match in file order") {
  const auto model = load<AutoLlama>(golden("llama-gptq3"));
  const TempFolder folder;
  const std::string first = "model.layers.0.self_attn.q_proj";
  const std::string second = "model.layers.1.self_attn.q_proj";
  const std::string third = "model.layers.1.self_attn.o_proj";
  write_adapter(
      folder.path(),
      R"("r": 1, "lora_alpha": 3, "use_rslora": true, "rank_pattern": {"layers\\.1\\..*q_proj": 9, "_proj": 7, ".*q_proj": 4},
                                  "alpha_pattern": {"^model.layers.0.*": 10})",
      {{first, 128, 128, 4}, {second, 128, 128, 9}, {third, 128, 128, 1}});
  const auto adapter = load_adapter(model, folder.path());
  CHECK(adapter->find(first)->scale == 5.0F);
  CHECK(adapter->find(second)->scale == 1.0F);
  CHECK(adapter->find(third)->scale == 3.0F);
}

TEST_CASE("the wrapped layout loads, given its alpha") {
  const auto config = LlamaConfig::from(tiny_config());
  const WeightSource invented = random_weights({.lora = LoraConfig{2, 6.0}});
  const TensorMap wrapped = export_weights<AutoLlama>(invented, config, {.merge_lora = false});
  CHECK(wrapped.contains("model.layers.0.mlp.up_proj.base_layer.weight"));
  const TempFolder folder;
  save_checkpoint(folder.path(), WeightSource{.tensors = wrapped}
                                     .renamed([](const std::string& key) { return "base_model.model." + key; })
                                     .tensors);
  check_error<ConfigError>([&] { load<AutoLlama>(open_checkpoint(folder.path()), config); }, {"lora_alpha"});
  write_file(folder / "adapter_config.json", R"({"r": 2, "lora_alpha": 6})");
  const WeightSource merged{.tensors = export_weights<AutoLlama>(invented, config)};
  CHECK(all_logits(load<AutoLlama>(open_checkpoint(folder.path()), config), {1, 2}) ==
        all_logits(load<Llama<Cpu>>(merged, config), {1, 2}));
}

TEST_CASE("adapters reach a model with no LoRALinear, and an export holds them") {
  const std::filesystem::path base = adapter_fixture("tied");
  for (const char* kind : {"tied-head", "tied-embedding", "tied-saved-tables", "tied-grown", "tied-token-rows"}) {
    CAPTURE(kind);
    const auto model = load<Llama<Cpu>>(base, {.adapter = adapter_fixture(kind)});
    CHECK(distance_from_peft(model, kind) < 2e-5);
    const WeightSource exported{.tensors = export_weights<AutoLlama>(open_checkpoint(base), model.config(),
                                                                     {.adapter = adapter_fixture(kind)})};
    CHECK(distance_from_peft(load<Llama<Cpu>>(exported, model.config()), kind) < 2e-5);
  }
  check_error<ConfigError>([&] { load<Llama<Cpu>>(base, {.adapter = adapter_fixture("tied-dora-tables")}); },
                           {"rank_pattern", "LoRALinear"});
}

TEST_CASE("tables that an adapter only copies, or changes together, are held once and as stored") {
  const WeightSource base = open_checkpoint(adapter_fixture("tied"));
  const auto config = read_config<LlamaConfig>(adapter_fixture("tied"));
  const TensorMap copied =
      export_weights<AutoLlama>(base, config, {.adapter = adapter_fixture("tied-head"), .merge_lora = false});
  CHECK((copied.at("model.embed_tokens.weight").dtype() == DType::bf16 && !copied.contains("lm_head.weight")));
  CHECK(!export_weights<AutoLlama>(base, config, {.adapter = adapter_fixture("tied-token-rows")})
             .contains("lm_head.weight"));
}

TEST_CASE("token rows reach a tied output layer that is stored twice, and not one that differs") {
  WeightSource base = open_checkpoint(adapter_fixture("tied"));
  const auto config = read_config<LlamaConfig>(adapter_fixture("tied"));
  const LoadOptions options{.adapter = adapter_fixture("tied-token-rows")};
  std::vector<float> head = base.tensors.at("model.embed_tokens.weight").floats();
  base.tensors["lm_head.weight"] = StoredTensor({24, 16}, head);
  CHECK(distance_from_peft(load<AutoLlama>(base, config, options), "tied-token-rows") < 2e-5);
  head[0] += 1;
  base.tensors["lm_head.weight"] = StoredTensor({24, 16}, head);
  CHECK(export_weights<AutoLlama>(base, config, options).at("lm_head.weight").floats() == head);
}

TEST_CASE("a pair on the output layer attaches with PEFT's copy of it, and what changes the base says so") {
  const auto model = load<AutoLlama>(adapter_fixture("untied"));
  Context<Cpu> ctx({Precision::exact});
  for (const char* kind : {"untied-head", "untied-head-f16-copy"}) {
    const TensorMap expected = read_safetensors(adapter_fixture(kind) / "expected.safetensors").tensors;
    auto state = model.make_state(ctx);
    state.attach(load_adapter(model, adapter_fixture(kind)));
    const auto logits = ctx.download(model(ctx, Ids{7, 23, 20, 3, 22}, state, Outputs::all));
    CHECK(max_difference(logits, expected.at("logits").floats()) < 2e-5);
  }
  for (const auto& [kind, cause] : {std::pair("tied-head", "lm_head.weight"),
                                    {"untied-dora", "use_dora"},
                                    {"untied-saved-parts", "modules_to_save"},
                                    {"untied-embedding", "lora_embedding_A"},
                                    {"untied-token-rows", "trainable_tokens"},
                                    {"untied-grown", "replaces"},
                                    {"untied-biases", "bias"}}) {
    check_error<ConfigError>([&, name = kind] { load_adapter(model, adapter_fixture(name)); },
                             {cause, "LoadOptions::adapter"});
  }
}

TEST_CASE("an adapter of the backbone alone attaches") {
  const auto model = load<AutoLlama>(golden("llama-gptq3"));
  const TempFolder folder;
  Context<Cpu> ctx({Precision::exact});
  const auto logits = [&](const std::string& module) {
    write_adapter(folder / module, R"("r": 2)", {{module, 128, 64, 2}});
    auto state = model.make_state(ctx);
    state.attach(load_adapter(model, folder / module));
    return ctx.download(model(ctx, Ids{4, 5}, state, Outputs::all));
  };
  CHECK(logits("layers.0.self_attn.v_proj") == logits("model.layers.0.self_attn.v_proj"));
}

TEST_CASE("an export of a quantised base keeps the pairs, and loads beside the adapter's config") {
  const auto base = golden("llama-compressed");
  const TempFolder folder;
  write_adapter(folder / "adapter", R"("r": 2)",
                {{"model.layers.0.mlp.up_proj", 32, 80, 2},       // Integers.
                 {"model.layers.0.mlp.down_proj", 80, 32, 2},     // FP8.
                 {"model.layers.1.self_attn.k_proj", 32, 16, 2}}  // Dense.
  );
  const LoadOptions options{.adapter = folder / "adapter"};
  const auto model = load<AutoLlama>(base, options);
  save_checkpoint(folder / "saved", export_weights<AutoLlama>(open_checkpoint(base), model.config(), options),
                  {.copy_files_from = base});
  check_error<ConfigError>([&] { load<AutoLlama>(folder / "saved"); }, {"adapter_config.json"});
  std::filesystem::copy(folder / "adapter/adapter_config.json", folder / "saved");
  CHECK(all_logits(load<AutoLlama>(folder / "saved"), random_ids(9)) == all_logits(model, random_ids(9)));
}

TEST_CASE("what cannot be kept apart is loaded all the same, with a notice") {
  for (const auto& [kind, count] : {std::pair("untied-head", 0), {"untied-dora", 1}, {"untied-saved-tables", 1}}) {
    int notices = 0;
    const LoadOptions options{
        .adapter = adapter_fixture(kind), .merge_lora = false, .notice = [&](std::string_view /*line*/) { ++notices; }};
    CHECK(distance_from_peft(load<AutoLlama>(adapter_fixture("untied"), options), kind) < 2e-5);
    CHECK(notices == count);
  }
}

TEST_CASE("an adapter that does not fit is refused by name") {
  const auto model = load<AutoLlama>(golden("llama-gptq3"));
  const TempFolder folder;
  const auto attempt = [&](const std::string& config, const std::string& module = "lm_head") {
    write_adapter(folder.path(), config, {{module, 128, 160, 8}});
    load_adapter(model, folder.path());
  };
  for (const std::string field : {"use_dora", "lora_bias", "fan_in_fan_out"})
    check_error<ConfigError>([&] { attempt('"' + field + "\": true"); }, {field});
  check_error<ConfigError>([&] { attempt(R"("init_lora_weights": "pissa_niter_4")"); }, {"pissa", "base weights"});
  for (const std::string field : {"kasa_config", "velora_config", "monteclora_config"})
    check_error<ConfigError>([&] { attempt('"' + field + R"(": {"a": 1})"); }, {field});
  check_error<ConfigError>([&] { attempt(R"("modules_to_save": ["lm_head"])"); }, {"modules_to_save"});
  check_error<ConfigError>([&] { attempt(R"("rank_pattern": {"(": 2})"); }, {"pattern \"(\""});
  check_error<BindError>([&] { attempt(R"("r": 4)"); }, {"lm_head.lora_A", "[8, 128]", "[4, 128]"});
  check_error<BindError>([&] { attempt("", "model.layers.9.mlp.up_proj"); }, {"unused", "model.layers.9"});
  write_adapter(folder.path(), R"("use_dora": true)", {{"model.layers.0.self_attn.k_proj", 128, 64, 8}});
  check_error<BindError>([&] { load<AutoLlama>(golden("llama-gptq3"), {.adapter = folder.path()}); },
                         {"DoRA", "dense"});
}

}  // namespace lamina::test
