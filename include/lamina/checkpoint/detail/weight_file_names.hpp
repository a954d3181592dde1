#pragma once

// Which file holds a folder's weights. The loader and the downloader must make the same choice.
#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace lamina::detail {

/// After the name of a single file, this gives the name of the index of its shards.
inline constexpr std::string_view kIndexSuffix = ".index.json";

/// A model's weights, in transformers' order of preference.
inline constexpr std::array<std::string_view, 4> kWeightFiles{"model.safetensors", "model.safetensors.index.json",
                                                              "pytorch_model.bin", "pytorch_model.bin.index.json"};

/// An adapter's weights, in PEFT's order of preference.
inline constexpr std::array<std::string_view, 2> kAdapterWeightFiles{"adapter_model.safetensors", "adapter_model.bin"};

/// SpeechBrain's usual names, which win among several `.ckpt` files, and find one on a mirror that lists no files.
inline constexpr std::array kUsualCkptFiles{"model.ckpt", "embedding_model.ckpt"};

/// The field of `config.json` that names a safetensors file or index, which is then the only choice.
inline constexpr std::string_view kWeightsField = "transformers_weights";

/// kWeightFiles, with the names that a quantiser makes of `stems` after the usual ones of the same format.
inline std::vector<std::string> weight_file_names(const std::vector<std::string>& stems = {}) {
  std::vector<std::string> names;
  for (const std::string_view usual : {kWeightFiles[0], kWeightFiles[2]}) {
    const auto add = [&](std::string single) {
      names.push_back(single);
      names.push_back(single += kIndexSuffix);
    };
    add(std::string(usual));
    for (std::string stem : stems) add(stem += usual.substr(usual.find('.')));
  }
  return names;
}

}  // namespace lamina::detail
