#pragma once

#include <filesystem>
#include <vector>

#include <lamina/backends/cuda.hpp>
#include <lamina/generate/generator.hpp>
#include <lamina/layers/lora_linear.hpp>
#include <lamina/models/llama.hpp>

namespace lamina::test {

using SmallModel = Llama<Cuda, LoRALinear<Cuda>>;

inline std::filesystem::path small_folder() { return std::filesystem::path(LAMINA_FIXTURES_DIR) / "cases/llama-peft"; }

inline SmallModel small_model(WeightFormat weights = WeightFormat::stored) {
  return load<SmallModel>(small_folder(), {.weights = weights, .threads = 1});
}

inline std::vector<TokenId> small_prompt() { return {5, 17, 3, 42, 8}; }

}  // namespace lamina::test
