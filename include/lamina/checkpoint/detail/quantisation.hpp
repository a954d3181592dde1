#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <lamina/checkpoint/gptq_config.hpp>

namespace lamina::detail {

/// What the tensors of a quantised checkpoint cannot say for themselves. They decide which linears are quantised, and
/// which of the schemes each has, so no pattern of module names is ever matched.
struct Quantisation {
  /// How the tensors are laid out. WeightSource::gptq describes `gptq`, which is also what a dense checkpoint has.
  enum class Layout { gptq, awq, fp8, compressed_tensors };

  /// One of the ways in which the config says that linears are quantised.
  struct Scheme {
    bool floats = false;  ///< FP8, and not integers.
    int bits = 8;
    Index block_rows = 1;  ///< The outputs that share a scale; 0 for all.
    Index block_cols = 0;  ///< The inputs that share a scale; 0 for all.
    bool symmetric = true;
    bool act_order = false;

    bool operator==(const Scheme&) const = default;
  };

  static constexpr Index kMaxSchemes = 256;

  Layout layout = Layout::gptq;
  std::vector<Scheme> schemes;  ///< All different. Those of GPTQ and AWQ give only the group sizes.
};

/// The parts of a WeightSource that come from a quantisation config.
struct QuantisationConfig {
  Quantisation quantisation;
  std::optional<GptqConfig> gptq;
  std::vector<std::string> notices;
};

/// Reads `quantization_config` in config.json, quantize_config.json and quant_config.json, if there are any, and
/// refuses what lamina does not implement.
QuantisationConfig read_quantisation_config(const std::filesystem::path& folder);

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/detail/quantisation.ipp>
#endif
