#pragma once

#include <string>
#include <string_view>

#include <lamina/checkpoint/config_file.hpp>
#include <lamina/core/ops/elementwise.hpp>

namespace lamina {

/// An activation by its name in transformers.
inline Activation read_activation(const ConfigFile& file, std::string_view field, Activation fallback) {
  if (!file.has(field)) return fallback;
  const std::string name = file.choice(field, {"silu", "swish", "gelu", "gelu_new", "gelu_pytorch_tanh", "relu"});
  if (name == "gelu") return Activation::gelu;
  if (name.starts_with("gelu")) return Activation::gelu_tanh;
  return name == "relu" ? Activation::relu : Activation::silu;
}

}  // namespace lamina
