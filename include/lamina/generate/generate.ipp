#pragma once

#include <algorithm>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/generate/generate.hpp>

namespace lamina {

LAMINA_BODY GenerateOptions GenerateOptions::read(const std::filesystem::path& folder) {
  const ConfigFile file = ConfigFile::read_optional(folder / "generation_config.json");
  const auto number = [&](const char* field, double fallback) {
    return static_cast<float>(file.get<double>(field, fallback));
  };
  // transformers' own defaults. They matter even to a greedy model, once a caller sets a temperature.
  const bool samples = file.get<bool>("do_sample", false);
  GenerateOptions options{{.temperature = samples ? number("temperature", 1.0) : 0.0F,
                           .top_k = std::max<Index>(0, file.get<Index>("top_k", 50)),
                           .top_p = number("top_p", 1.0),
                           .min_p = number("min_p", 0.0),
                           .repetition_penalty = number("repetition_penalty", 1.0)}};
  try {
    options.sampling.check();
  } catch (const InputError& error) {
    throw ConfigError(file.where(""), error.what());
  }
  if (file.has("max_new_tokens")) options.max_tokens = file.size("max_new_tokens", {}, options.max_tokens);
  for (const ConfigFile& place : {file, ConfigFile::read_optional(folder / "config.json")}) {
    for (const Index id : place.list<Index>("eos_token_id")) {
      if (id >= 0 && id <= ConfigFile::kMaxSize && std::ranges::count(options.stop_ids, id) == 0) {
        options.stop_ids.push_back(static_cast<TokenId>(id));
      }
    }
  }
  return options;
}

}  // namespace lamina
