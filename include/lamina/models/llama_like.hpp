#pragma once

#include <functional>
#include <string_view>

#include <lamina/checkpoint/config_file.hpp>
#include <lamina/models/decoder.hpp>

namespace lamina {

/// The object that holds a text model's fields, which some checkpoints keep in `text_config`. `defaults` is a JSON
/// object of the family's values for absent fields.
ConfigFile text_fields(const ConfigFile& file, std::string_view defaults = "{}");

/// How a family's config departs from Llama's.
struct LlamaLikeOptions {
  /// Whether a layer has the `sliding_window`, where no `layer_types` says so. Empty for a family with no windows.
  std::function<bool(Index layer)> slides = {};
  bool partial_rotary = false;  ///< Whether `partial_rotary_factor` may be other than 1.
  std::string_view activation_field = "hidden_act";
  bool layer_types = true;  ///< False for a family whose masks in transformers do not follow that field.
};

/// Reads the fields that transformers names alike for Llama and its relatives: the sizes, the activation, the windows
/// and RoPE. The blocks have no biases and no norms on heads; a family adds its differences to them.
DecoderConfig read_llama_like(const ConfigFile& fields, const LlamaLikeOptions& options = {});

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/models/llama_like.ipp>
#endif
