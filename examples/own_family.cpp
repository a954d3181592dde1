// A chat with the stock families and one of your own.   own_family FOLDER   answers each line of standard input.
#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include <lamina/backends/cpu.hpp>
#include <lamina/pipelines/text.hpp>
#include <lamina/pipelines/text_families.hpp>

using namespace lamina;

/// A model from a training script of your own: Llama's layers, with other names for the sizes.
struct NanoConfig : DecoderConfig {
  static NanoConfig from(const ConfigFile& file) {
    const Index width = file.size("dim");
    const BlockOptions block{.attention = {.width = width, .heads = file.size("heads")},
                             .mlp = {.width = width, .inner = file.size("inner")}};
    return {{.vocab_size = file.size("vocab"),
             .width = width,
             .max_positions = file.size("block_size"),
             .blocks = std::vector(file.size("depth", {}, ConfigFile::kMaxLayers), block)}};
  }
};

int main(int argc, char** argv) try {
  if (argc != 2) return std::cerr << "usage: own_family FOLDER\n", 2;
  Families families = text_families<Cpu>();
  families.add(text_family<Cpu, CausalLm<Cpu>, NanoConfig>("nano"));  // For "model_type": "nano".

  TextPipeline model(families, argv[1]);
  for (std::string line; std::getline(std::cin, line);) std::cout << model.chat(line).text << '\n';
} catch (const std::exception& error) {
  std::cerr << "own_family: " << error.what() << '\n';
  return 1;
}
