#pragma once

#include <string>
#include <string_view>

#include <lamina/checkpoint/config_file.hpp>
#include <lamina/layers/rope.hpp>

namespace lamina {

/// RoPE as a transformers config gives it: in `rope_parameters`, perhaps by layer type, or in the older `rope_theta`
/// and `rope_scaling`. Its type is `default`, `linear`, `llama3`, `yarn`, `longrope` or `dynamic`. It turns whole
/// heads, or if `head_dim` is given, the `partial_rotary_factor` of them.
RopeOptions read_rope(const ConfigFile& file, std::string_view layer_type = "full_attention", Index head_dim = 0);

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/models/rope_config.ipp>
#endif
