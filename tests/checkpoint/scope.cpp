#include <lamina/checkpoint/detail/shard_index.hpp>
#include <lamina/checkpoint/save.hpp>

#include "support/tiny_llama.hpp"

namespace lamina::test {

TEST_CASE("one error lists every missing, mismatched and unused key") {
  WeightSource source = open_checkpoint(golden("qwen3"));
  const auto config = read_config<Qwen3Config>(golden("qwen3"));
  source.tensors.erase("model.norm.weight");
  source.tensors.erase("model.layers.2.mlp.up_proj.weight");
  source.tensors["model.layers.0.input_layernorm.weight"] = StoredTensor({2}, std::vector<float>(2));
  source.tensors["model.layers.1.input_layernorm.weight"] = StoredTensor({96}, std::vector<std::int32_t>(96));
  source.tensors["extra"] = source.tensors["model.layers.0.self_attn.rotary_emb.inv_freq"] = StoredTensor();
  const BindReport report = match_keys<Qwen3<Cpu>>(source, config);
  CHECK(report.missing == std::vector<std::string>{"model.layers.2.mlp.up_proj.weight", "model.norm.weight"});
  CHECK(report.unused == std::vector<std::string>{"extra"});
  CHECK(report.mismatched.size() == 2);
  check_error<BindError>([&] { load<Qwen3<Cpu>>(source, config); },
                         {"model.norm.weight", "extra", "found F32 [2]", "[96]", "found I32"});
}

TEST_CASE("tied weights load whichever of the two keys are stored") {
  const auto config = read_config<Qwen3Config>(golden("qwen3"));
  WeightSource source = open_checkpoint(golden("qwen3"));
  const std::vector<float> expected = all_logits(load<Qwen3<Cpu>>(source, config), {1, 2, 3});
  source.tensors["lm_head.weight"] = source.tensors.at("model.embed_tokens.weight");
  CHECK(all_logits(load<Qwen3<Cpu>>(source, config), {1, 2, 3}) == expected);
  source.tensors.erase("model.embed_tokens.weight");
  CHECK(all_logits(load<Qwen3<Cpu>>(source, config), {1, 2, 3}) == expected);
}

TEST_CASE("a model loads from under a prefix, after renaming, and ignores what lies beside it") {
  const auto config = read_config<Qwen3Config>(golden("qwen3"));
  const WeightSource plain = open_checkpoint(golden("qwen3"));
  WeightSource nested = plain.renamed([](const std::string& key) { return "llm." + key; });
  nested.tensors["llm_other.weight"] = StoredTensor();
  CHECK(all_logits(load<Qwen3<Cpu>>(nested, config, {.prefix = "llm"}), {4, 5}) ==
        all_logits(load<Qwen3<Cpu>>(plain, config), {4, 5}));
  nested.tensors["llm.extra"] = StoredTensor();
  check_error<BindError>([&] { load<Qwen3<Cpu>>(nested, config, {.prefix = "llm"}); }, {"1 unused", "llm.extra"});
  CHECK_NOTHROW(load<Qwen3<Cpu>>(nested, config, {.prefix = "llm", .allow_unused = true}));
  check_error<InputError>([&] { plain.renamed([](const std::string&) { return "same"; }); }, {"both be same"});
}

TEST_CASE("a backbone that was saved alone loads, at the top or under a prefix") {
  const auto config = read_config<Qwen3Config>(golden("qwen3"));
  const WeightSource plain = open_checkpoint(golden("qwen3"));
  const std::vector<float> expected = all_logits(load<Qwen3<Cpu>>(plain, config), {4, 5});
  const WeightSource bare = plain.renamed([](const std::string& key) { return key.substr(key.find('.') + 1); });
  CHECK(all_logits(load<Qwen3<Cpu>>(bare, config), {4, 5}) == expected);
  const WeightSource nested = bare.renamed([](const std::string& key) { return "llm." + key; });
  CHECK(all_logits(load<Qwen3<Cpu>>(nested, config, {.prefix = "llm"}), {4, 5}) == expected);

  // A model that asks for the stored keys gets them as they are.
  Qwen3Config own_keys = config;
  own_keys.keys = {.embedding = "embed_tokens", .layers = "layers", .norm = "norm"};
  CHECK(match_keys<Qwen3<Cpu>>(bare, own_keys).ok());
}

TEST_CASE("a prefix may name the wrappers that a checkpoint was saved in") {
  const auto config = read_config<Qwen3Config>(golden("qwen3"));
  const WeightSource plain = open_checkpoint(golden("qwen3"));
  const TempFolder folder;
  write_safetensors(folder / "model.safetensors",
                    {plain.renamed([](const std::string& key) { return "module._orig_mod." + key; }).tensors});
  for (const char* prefix : {"", "module._orig_mod"}) {
    CHECK(match_keys<Qwen3<Cpu>>(open_checkpoint(folder.path()), config, {.prefix = prefix}).ok());
  }
  WeightSource with_adapter = open_checkpoint(folder.path());
  with_adapter.adapter = "beside";
  check_error<InputError>([&] { match_keys<Qwen3<Cpu>>(with_adapter, config, {.prefix = "module"}); }, {"leave out"});

  // Beside other parts, `module` is a name of the model's own.
  write_safetensors(folder / "model.safetensors",
                    {{{"module.weight", StoredTensor()}, {"head.weight", StoredTensor()}}});
  CHECK(open_checkpoint(folder.path()).tensors.contains("module.weight"));
}

TEST_CASE("a dry run lists the keys and shapes that a checkpoint has") {
  const auto config = read_config<ChatGlmConfig>(golden("chatglm-gptq4"));
  const TensorMap stored = open_checkpoint(golden("chatglm-gptq4")).tensors;
  const auto keys = dry_run<ChatGlm<Cpu, GPTQLinear<Cpu>>>(config, {.dtype = DType::f16, .gptq = GptqConfig{}});
  CHECK(keys.size() + 1 == stored.size());  // inv_freq
  for (const auto& [key, info] : keys) CHECK_MESSAGE(stored.at(key).info() == info, key);
}

TEST_CASE("random weights depend on the seed alone, and progress runs to its end") {
  const auto config = LlamaConfig::from(tiny_config());
  std::vector<std::uint64_t> left;
  const auto logits = [&](std::uint64_t seed, int threads) {
    const auto note = [&](const Progress& progress) { left.push_back(progress.total - progress.done); };
    left.clear();
    return all_logits(load<Llama<Cpu>>(random_weights({seed}), config, {.threads = threads, .progress = note}), {1, 2});
  };
  CHECK(logits(1, 1) == logits(1, 3));
  CHECK(logits(1, 1) != logits(2, 1));
  CHECK(left.size() == 22);
  CHECK(std::ranges::is_sorted(left, std::greater{}));
  CHECK(left.back() == 0);
}

TEST_CASE("a single layer loads, and reads no value in the first pass") {
  const WeightSource source{.tensors = {{"fc1.weight", StoredTensor({1, 2}, std::vector<float>{1, -1})},
                                        {"fc2.weight", StoredTensor({2, 1}, std::vector<float>{2, 3})}}};
  const auto mlp = load<Mlp<Cpu>>(source, MlpOptions{2, 1, Activation::relu, false, {.up = "fc1", .down = "fc2"}});
  Context<Cpu> ctx;
  CHECK(ctx.download(mlp(ctx, ctx.upload(std::vector<float>{5, 1, 1, 5}, 2))) == std::vector<float>{8, 12, 0, 0});
  struct Impatient {
    Impatient(const Scope<Cpu>& at, int /*options*/) { at.require("fc1.weight", {1, 2}).read(); }
  };
  check_error<InputError>([&] { load<Impatient>(source, 0); }, {"fc1.weight", "callbacks"});
}

TEST_CASE("a model is saved in shards, with its adapter merged") {
  const TempFolder folder;
  const std::filesystem::path base = golden("llama-peft");
  const LoadOptions with_adapter{.adapter = base / "adapter"};
  const auto config = read_config<LlamaConfig>(base);
  const TensorMap tensors = export_weights<AutoLlama>(open_checkpoint(base), config, with_adapter);
  CHECK(tensors.size() == open_checkpoint(base).tensors.size());
  save_checkpoint(folder / "merged", tensors, {.shard_bytes = 100'000, .copy_files_from = base});
  CHECK(detail::read_shard_index(folder / "merged/model.safetensors.index.json").files.size() > 2);
  CHECK(all_logits(load<Llama<Cpu>>(folder / "merged"), {1, 2, 3}) ==
        all_logits(load<AutoLlama>(base, with_adapter), {1, 2, 3}));
  check_error<FileError>([&] { save_checkpoint(folder / "merged", tensors); }, {"merged", "not empty"});
}

}  // namespace lamina::test
