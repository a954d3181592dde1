// merge_adapter BASE ADAPTER OUT: saves a Llama with its LoRA adapter merged in, as shards that transformers loads.
#include <cstdio>
#include <exception>

#include <lamina/checkpoint/save.hpp>
#include <lamina/lamina.hpp>
#include <lamina/models/llama.hpp>

int main(int argc, char** argv) try {
  using namespace lamina;
  if (argc != 4) return std::fputs("usage: merge_adapter BASE ADAPTER OUT\n", stderr), 2;
  const std::filesystem::path base = argv[1];
  const auto config = LlamaConfig::from(ConfigFile::read(base / "config.json"));
  const TensorMap merged =
      export_weights<Llama<Cpu, LoRALinear<Cpu>>>(open_checkpoint(base), config, {.adapter = argv[2]});
  save_checkpoint(argv[3], merged, {.shard_bytes = 200'000'000, .copy_files_from = base});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
