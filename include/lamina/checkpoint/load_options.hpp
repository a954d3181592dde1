#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <lamina/core/notice.hpp>
#include <lamina/core/progress.hpp>

namespace lamina {

/// How dense and FP8 matrices are held once loaded. Embedding tables, vectors and stored integers stay as they are.
enum class WeightFormat {
  stored,  ///< As in the file, and on the CPU read straight from it.
  bf16,    ///< F32 is rounded to BF16.
  int8,    ///< 8.5 bits a weight.
  int4,    ///< 4.5 bits a weight, and a scale for each column: at most 4.6 in all.
};

/// A format for the matrices whose keys match a pattern.
struct WeightRule {
  std::string pattern;  ///< A shell pattern for the whole key, such as "*.mlp.*".
  WeightFormat format = WeightFormat::stored;
};

/// How `load` finds, converts and checks weights.
struct LoadOptions {
  WeightFormat weights = WeightFormat::stored;  ///< For all but the layers that the model calls sensitive.
  std::vector<WeightRule> weight_rules;         ///< The first that matches overrides `weights` and the model.
  std::filesystem::path adapter;                ///< A PEFT folder, in place of any adapter beside the weights.
  bool merge_lora = true;                       ///< Adds pairs into dense weights; those over GPTQ always stay apart.
  std::string prefix;                           ///< Loads from the keys under it, and ignores the others.
  bool allow_unused = false;
  int threads = 0;  ///< For repacking; 0 means available_threads().
  ProgressCallback progress;
  NoticeCallback notice;  ///< Also hears from the pipeline that these options open.
};

}  // namespace lamina
