#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/state.hpp>
#include <lamina/models/rope_config.hpp>

namespace lamina {
namespace detail {

/// The scaled types of RoPE, each of which adds its fields to the options.
struct RopeFields {
  ConfigFile model;  ///< The whole config.
  ConfigFile rope;   ///< The object that names the type.

  Index max_positions() const { return model.size("max_position_embeddings", {}, StateOptions::kEndless); }

  /// The length before scaling. As in transformers, a value beside the object wins over one inside it.
  Index original_positions() const {
    const char* field = "original_max_position_embeddings";
    if (!model.has(field) && !rope.has(field) && model.has("max_position_embeddings")) return max_positions();
    return (model.has(field) ? model : rope).size(field, {}, StateOptions::kEndless);
  }

  /// `factor`, or else the ratio of the two lengths.
  double stretch() const {
    if (rope.has("factor")) return rope.positive("factor");
    return static_cast<double>(max_positions()) / static_cast<double>(original_positions());
  }

  /// A number above 0, in a field where 0 stands for the default.
  double positive_or(const char* field, double fallback) const {
    return rope.get<double>(field, 0.0) == 0.0 ? fallback : rope.positive(field);
  }

  void read_llama3(RopeOptions& options) const {
    options.scaling = {rope.positive("factor"), static_cast<double>(original_positions()),
                       rope.positive("low_freq_factor"), rope.positive("high_freq_factor")};
    if (options.scaling.high_turns <= options.scaling.low_turns)
      rope.refuse("high_freq_factor", "expected more than low_freq_factor");
  }

  void read_yarn(RopeOptions& options) const {
    if (options.theta <= 1.0) rope.over(model).refuse("rope_theta", "YaRN needs more than 1");
    const bool truncate = !rope.is_null("truncate") && rope.get<bool>("truncate", true);
    const double factor = stretch();
    options.scaling = {factor, static_cast<double>(original_positions()), positive_or("beta_slow", 1.0),
                       positive_or("beta_fast", 32.0), truncate ? RopeRamp::whole_pairs : RopeRamp::pairs};
    const auto gain = [&](double weight) { return 0.1 * weight * std::log(std::max(factor, 1.0)) + 1.0; };
    const double mscale = positive_or("mscale", 0.0);
    const double all_dim = positive_or("mscale_all_dim", 0.0);
    const double implied = mscale != 0.0 && all_dim != 0.0 ? gain(mscale) / gain(all_dim) : gain(1.0);
    options.attention_factor = rope.positive("attention_factor", implied);
  }

  void read_longrope(RopeOptions& options) const {
    const auto factors = [&](const char* field) {
      std::vector<double> values = rope.list<double>(field);
      if (values.empty() || std::ranges::min(values) <= 0.0) rope.refuse(field, "expected a list of numbers above 0");
      return values;
    };
    const Index original = original_positions();
    if (original == 1) model.over(rope).refuse("original_max_position_embeddings", "LongRoPE needs more than 1");
    options.long_rope = {original, factors("short_factor"), factors("long_factor")};
    options.attention_factor =
        rope.has("attention_factor")
            ? rope.positive("attention_factor")
            : std::sqrt(1.0 + std::log(std::max(stretch(), 1.0)) / std::log(static_cast<double>(original)));
  }
};

inline Index read_rotated(const ConfigFile& fields, Index head_dim) {
  const char* field = "partial_rotary_factor";
  // In a family without it, transformers fails on another value, or with the default type drops it without a word.
  if (head_dim == 0) fields.expect(field, 1.0);
  const double share = fields.positive(field, 1.0);
  if (share == 1.0) return 0;
  const auto rotated = static_cast<Index>(static_cast<double>(head_dim) * std::min(share, 1.0));
  if (share > 1.0 || rotated == 0 || rotated % 2 != 0)
    fields.refuse(field, concat("expected an even number of the ", head_dim, " channels of a head"));
  return rotated;
}

}  // namespace detail

LAMINA_BODY RopeOptions read_rope(const ConfigFile& file, std::string_view layer_type, Index head_dim) {
  const bool old_spelling = !file.child("rope_scaling").empty();
  ConfigFile rope = file.child(old_spelling ? "rope_scaling" : "rope_parameters");
  ConfigFile current = file.child("rope_parameters");
  if (current.is_object("full_attention") || current.is_object("sliding_attention")) {
    if (!current.has(layer_type)) current.refuse(layer_type, "a layer of that type needs it");
    if (old_spelling) file.refuse("rope_scaling", "rope_parameters is by layer type, so put the scaling there");
    rope = current = current.child(layer_type);
  }
  RopeOptions options{.theta = rope.positive("rope_theta", file.positive("rope_theta", 10000.0))};
  if (!rope.has("rope_theta") && current.positive("rope_theta", options.theta) != options.theta) {
    current.refuse("rope_theta",
                   detail::concat("beside a rope_scaling, transformers drops it and takes ", options.theta,
                                  "; move the fields of rope_scaling into rope_parameters"));
  }
  options.rotated = detail::read_rotated(rope.over(file), head_dim);
  const std::string type =
      rope.choice(rope.spelling({"rope_type", "type"}), {"default", "linear", "llama3", "yarn", "longrope", "dynamic"});
  const detail::RopeFields fields{file, rope};
  if (type == "linear") options.scaling.factor = rope.positive("factor");
  if (type == "llama3") fields.read_llama3(options);
  if (type == "yarn") fields.read_yarn(options);
  if (type == "longrope") fields.read_longrope(options);
  if (type == "dynamic") options.max_positions = fields.max_positions();  // Up to there its factor has no effect.
  return options;
}

}  // namespace lamina
