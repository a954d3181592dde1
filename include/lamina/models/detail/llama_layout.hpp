#pragma once

#include <vector>

#include <lamina/checkpoint/config_file.hpp>
#include <lamina/models/decoder.hpp>

namespace lamina::detail {

/// The fields of `config.json` that transformers names alike for Llama and its relatives. A family adds its own
/// differences to `block`, and then stacks it.
class LlamaLayout {
 public:
  /// The object that holds the fields. Some checkpoints keep them in `text_config`.
  static ConfigFile fields_of(const ConfigFile& file);

  explicit LlamaLayout(const ConfigFile& fields);

  /// A block for each layer, with its window, 0 for none, and the RoPE that goes with that.
  DecoderConfig stack(const std::vector<Index>& windows) const;

  BlockOptions block;  ///< With no biases, no norms on heads and no window.
  Index layers = 0;

 private:
  ConfigFile fields_;
  DecoderConfig config_;
};

/// Each layer's window, 0 for none. The layers that slide are those that `layer_types` names, or else those from
/// `first_sliding` on.
std::vector<Index> read_layer_windows(const ConfigFile& fields, Index layers, Index first_sliding);

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/models/detail/llama_layout.ipp>
#endif
