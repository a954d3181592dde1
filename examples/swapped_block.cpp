// Variants by type: Llama with LayerNorm and a plain MLP in its blocks, and wav2vec 2.0 in front of Qwen3.
// Both run on random weights, and list the keys that a checkpoint of them would need.
#include <cstdio>
#include <vector>

#include <lamina/bench/timing.hpp>
#include <lamina/lamina.hpp>
#include <lamina/models/qwen3.hpp>
#include <lamina/models/speechllm.hpp>
#include <lamina/models/wav2vec2.hpp>

using namespace lamina;

using PlainBlock = ResidualBlock<Cpu, Attention<Cpu>, Mlp<Cpu>, LayerNorm<Cpu>>;
using PlainLlama = Llama<Cpu, Linear<Cpu>, PlainBlock>;
using Listener = SpeechLlm<Cpu, Wav2Vec2<Cpu>, Qwen3<Cpu>>;

template <class Model>
Model show_and_build(const typename Model::Config& config) {
  for (const auto& [key, info] : dry_run<Model>(config))
    std::printf("%s %s\n", key.c_str(), describe(info.shape).c_str());
  return load<Model>(random_weights(), config);
}

int main() try {
  const auto sizes = ConfigFile::parse(R"({"vocab_size": 100, "hidden_size": 64, "intermediate_size": 128,
      "num_hidden_layers": 1, "num_attention_heads": 4})");
  Context<Cpu> ctx;

  const auto llama = show_and_build<PlainLlama>(LlamaConfig::from(sizes));
  auto text = llama.make_state(ctx);
  std::printf("tokens from text: %zu\n",
              generate(ctx, llama, text, std::vector{1, 2, 3}, {.max_tokens = 4}).tokens.size());

  const auto listener =
      show_and_build<Listener>({.encoder = Wav2Vec2<Cpu>::Config::from(sizes), .decoder = Qwen3Config::from(sizes)});
  auto speech = listener.make_state(ctx);
  const Tensor<Cpu> logits = listener(ctx, bench::random_values(16000), {.before = {1, 2}, .after = {3}}, speech);
  std::printf("logits from speech: %zu\n", logits.span().size());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
