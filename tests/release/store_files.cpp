// store_files FOLDER: writes one file of each format that lamina stores. Compile it against the release being pinned.
#include <filesystem>
#include <fstream>
#include <vector>

#include <lamina/backends/reference.hpp>
#include <lamina/checkpoint/save.hpp>
#include <lamina/models/llama.hpp>
#include <lamina/models/mimi/codes_file.hpp>
#include <lamina/observe/trace.hpp>

#include "every_matrix.hpp"

int main(int argc, char** argv) {
  using namespace lamina;
  if (argc != 2) return 2;
  const std::filesystem::path folder = argv[1];

  const MimiCodes clip{.codebooks = 2, .samples = 4000, .codes = {1, 2047, 2, 0, 3, 7}};
  write_safetensors(folder / "codes.safetensors", clip.file(MimiConfig::from(ConfigFile())));

  constexpr const char* kConfig = R"({"model_type": "llama", "vocab_size": 10, "hidden_size": 8,
 "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2})";
  const auto config = LlamaConfig::from(ConfigFile::parse(kConfig));
  save_checkpoint(folder / "checkpoint", export_weights<Llama<Reference>>(random_weights(), config),
                  {.shard_bytes = 800});
  std::ofstream(folder / "checkpoint/config.json") << kConfig << '\n';

  const auto model = load<Llama<Reference>>(folder / "checkpoint");
  Context<Reference> ctx({Precision::exact, 1});
  auto state = model.make_state(ctx, {.capacity = 8});
  Trace trace;
  const Tracer<Reference> tracer(ctx, &trace);
  model(ctx, std::vector<TokenId>{1, 2, 3}, state, Outputs::all);
  write_safetensors(folder / "trace.safetensors", trace.file());

  using Layers = test::EveryMatrix<Reference>;
  const WeightSource dense = random_weights({.dtype = DType::f32});
  save_checkpoint(folder / "quantised-1", export_weights<Layers>(dense, test::kEveryMatrixWidth, test::every_format()));
  const std::vector<float> y = load<Layers>(dense, test::kEveryMatrixWidth, test::every_format()).outputs();
  write_safetensors(folder / "quantised-1-outputs.safetensors", {{{"y", StoredTensor({std::ssize(y)}, y)}}});
}
