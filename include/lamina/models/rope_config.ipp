#pragma once

#include <string>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/models/rope_config.hpp>

namespace lamina {

LAMINA_BODY RopeOptions read_rope(const ConfigFile& file, std::string_view layer_type) {
  ConfigFile rope = file.child(file.child("rope_scaling").empty() ? "rope_parameters" : "rope_scaling");
  ConfigFile current = file.child("rope_parameters");
  if (current.is_object("full_attention") || current.is_object("sliding_attention")) {
    if (!current.has(layer_type)) current.refuse(layer_type, "a layer of that type needs it");
    rope = current = current.child(layer_type);
  }
  RopeOptions options{
      .theta = rope.positive("rope_theta", current.positive("rope_theta", file.positive("rope_theta", 10000.0)))};
  for (const ConfigFile& place : {file, rope}) place.expect("partial_rotary_factor", 1.0);
  const std::string type = rope.choice(rope.spelling({"rope_type", "type"}), {"default", "linear", "llama3"});
  if (type != "default") options.scaling.factor = rope.positive("factor");
  if (type == "llama3") {
    options.scaling.original_positions = rope.positive("original_max_position_embeddings");
    options.scaling.low_turns = rope.positive("low_freq_factor");
    options.scaling.high_turns = rope.positive("high_freq_factor");
    if (options.scaling.high_turns <= options.scaling.low_turns)
      rope.refuse("high_freq_factor", "expected more than low_freq_factor");
  }
  return options;
}

}  // namespace lamina
