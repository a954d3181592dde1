// Models that lamina does not ship, built from its public parts as a user would build them.
#include <algorithm>
#include <utility>
#include <vector>

#include <lamina/core/detail/strings.hpp>
#include <lamina/layers/one_of.hpp>
#include <lamina/models/llama_like.hpp>
#include <lamina/models/mimi.hpp>
#include <lamina/models/whisper.hpp>
#include <lamina/observe/trace.hpp>

#include "support/tiny_llama.hpp"

namespace lamina::test {
namespace {

DecoderConfig read_granite(const ConfigFile& file) {
  const auto number = [&](const char* field) { return static_cast<float>(file.positive(field, 1.0)); };
  DecoderConfig config = read_llama_like(file);
  config.embedding_scale = number("embedding_multiplier");
  config.logit_scale = 1.0F / number("logits_scaling");
  for (BlockOptions& block : config.blocks) {
    block.attention.score_scale = number("attention_multiplier");
    block.branch_scale = number("residual_multiplier");
  }
  return config;
}

DecoderConfig read_olmo2(const ConfigFile& file) {
  DecoderConfig config = read_llama_like(file);
  for (BlockOptions& block : config.blocks) {
    block.attention.head_norm_eps = block.norm_eps;
    block.attention.norm_spans_heads = true;
    block.pre_norm = false;
    block.keys.attention_output_norm = "post_attention_layernorm";
    block.keys.mlp_output_norm = "post_feedforward_layernorm";
  }
  return config;
}

DecoderConfig read_smollm3(const ConfigFile& file) {
  const std::vector<Index> turns = file.list<Index>("no_rope_layers");
  return read_llama_like(file).with_blocks([&](BlockOptions block, Index layer) {
    block.attention.positioned = turns.at(layer) != 0;
    return block;
  });
}

TEST_CASE("Granite, OLMo 2 and SmolLM3 are a few options away from Llama") {
  for (const auto& [name, read] :
       {std::pair{"granite", &read_granite}, {"olmo2", &read_olmo2}, {"smollm3", &read_smollm3}}) {
    const auto folder = fixture("variants") / name;
    const auto model = load<CausalLm<Cpu>>(open_checkpoint(folder), read(ConfigFile::read(folder / "config.json")));
    const auto ids = read_safetensors(folder / "inputs.safetensors").tensors.at("input_ids").integers();
    const auto expected = read_safetensors(folder / "expected.safetensors").tensors.at("logits").floats();
    CHECK_MESSAGE(max_difference(all_logits(model, Ids(ids.begin(), ids.end())), expected) < 2e-5, name);
  }
}

/// A feed-forward with options of its own.
struct RepeatedMlp {
  struct Options {
    MlpOptions mlp;
    float times = 1.0F;
  };

  RepeatedMlp(const Scope<Cpu>& at, const Options& o) : mlp(at, o.mlp), times(o.times) {}

  Tensor<Cpu> operator()(Context<Cpu>& ctx, View<Cpu> x) const {
    Tensor<Cpu> y = mlp(ctx, x);
    ctx(op::Affine{times}, y, y);
    return y;
  }

  GatedMlp<Cpu> mlp;
  float times;
};

TEST_CASE("a stack mixes kinds of block, and carries their parts' own options") {
  using Own = ResidualBlock<Cpu, Attention<Cpu>, RepeatedMlp>;
  using Either = OneOf<Cpu, DecoderBlock<Cpu>, Own>;
  const auto logits = [](float times) {
    const auto config = read_llama_like(tiny_config()).with_blocks([&](const BlockOptions& block, Index layer) {
      return layer == 0 ? Either::Options(block) : block.with(block.attention, RepeatedMlp::Options{block.mlp, times});
    });
    return all_logits(load<CausalLm<Cpu, Linear<Cpu>, Either>>(random_weights(), config), random_ids(5));
  };
  const std::vector<float> plain = all_logits(tiny_llama(), random_ids(5));
  CHECK(logits(1.0F) == plain);
  CHECK(max_difference(logits(2.0F), plain) > 0.01);
}

TEST_CASE("the final norm is a type") {
  const auto keys =
      dry_run<Llama<Cpu, Linear<Cpu>, DecoderBlock<Cpu>, LayerNorm<Cpu>>>(LlamaConfig::from(tiny_config()));
  CHECK(std::ranges::count(keys, "model.norm.bias", &BindReport::Binding::key) == 1);
}

TEST_CASE("a part with an empty key is left out of a trace, which has its block once") {
  const BlockOptions options{
      .attention = {.width = 8, .heads = 2}, .mlp = {8, 8}, .keys = {.attention = "", .mlp = ""}};
  const auto stack = load<Stack<Cpu>>(random_weights(), std::vector{options});
  Context<Cpu> ctx({.threads = 1});
  Trace trace;
  const Tracer<Cpu> tracer(ctx, &trace);
  stack.encode(ctx, ctx.upload(random_values(24), 8), std::vector<Index>{3});
  CHECK(trace.file().tensors.at("0").shape() == Shape{3, 8});
  CHECK(trace.file().tensors.contains("0.q_proj"));
}

TEST_CASE("an adapter loads for a model of any type") {
  struct Plain : AutoLlama {
    using AutoLlama::AutoLlama;
  };
  struct Configless {
    Configless(const Scope<Cpu>& at, const LlamaConfig& config) : inner(at, config) {}
    AutoLlama inner;
  };
  const auto config = read_config<LlamaConfig>(golden("llama-peft"));
  const auto model = load<Plain>(golden("llama-peft"));
  const auto wrapped = load<Configless>(open_checkpoint(golden("llama-peft")), config);
  const auto folder = golden("llama-peft/adapter");
  const std::vector<float> merged = all_logits(load<Plain>(golden("llama-peft"), {.adapter = folder}), random_ids(4));
  for (const auto& adapter : {load_adapter<Cpu>(model, folder), load_adapter<Cpu>(wrapped, config, folder)}) {
    Context<Cpu> ctx({Precision::exact, 1});
    State<Cpu> state = model.make_state(ctx);
    state.attach(adapter);
    CHECK(max_difference(ctx.download(model(ctx, random_ids(4), state, Outputs::all)), merged) < 1e-4);
  }
}

TEST_CASE("Mimi's transformers take a projection type") {
  const auto config = read_config<MimiConfig>(golden("mimi"));
  const auto pairs = [](const auto& keys) {
    return std::ranges::count_if(keys, [](const auto& binding) { return detail::contains(binding.key, "lora_A"); });
  };
  const RandomFormat adapted{.lora = LoraConfig{}};
  CHECK(pairs(dry_run<Mimi<Cpu, LoRALinear<Cpu>>>(config, adapted)) == 2 * 6 * std::ssize(config.blocks));
  Context<Cpu> ctx({.threads = 1});
  const std::vector<float> samples = random_values(2 * config.frame_size());
  CHECK(ctx.download(load_mimi<Cpu, AutoLinear<Cpu>>(golden("mimi")).encode(ctx, samples, 2)) ==
        ctx.download(load_mimi<Cpu>(golden("mimi")).encode(ctx, samples, 2)));
}

TEST_CASE("Whisper's streams share a step, each with its own audio") {
  const auto model = load<Whisper<Cpu>>(golden("whisper"));
  Context<Cpu> ctx({Precision::exact, 2});
  std::vector states(2, model.make_state(ctx));
  check_error<InputError>([&] { model(ctx, Ids{1}, states[0]); }, {"no memory"});
  const Tensor<Cpu> audio = model.encode(ctx, random_values(9000));
  model.remember(ctx, audio, states[0]);
  model.remember(ctx, audio.slice_rows(7, 20), states[1]);
  model(ctx, Ids{3, 4}, states[1]);
  std::vector alone = states;
  std::vector<float> apart = ctx.download(model(ctx, Ids{5, 6}, alone[0]));
  for (const float logit : ctx.download(model(ctx, Ids{7}, alone[1]))) apart.push_back(logit);
  const std::vector<Segment<State<Cpu>>> segments{{states.data(), 2}, {&states[1], 1}};
  const Batch<Cpu> batch(ctx, segments);
  CHECK(max_difference(ctx.download(model(ctx, upload_ids(ctx, Ids{5, 6, 7}, 90).view(), batch)), apart) < 1e-5);
}

}  // namespace
}  // namespace lamina::test
