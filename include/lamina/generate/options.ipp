#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/paths.hpp>
#include <lamina/core/detail/utf8.hpp>
#include <lamina/core/state.hpp>
#include <lamina/generate/options.hpp>

namespace lamina {
namespace detail {

/// A list of ids or a lone one, less those that no vocabulary has.
inline std::vector<TokenId> read_ids(const ConfigFile& file, std::string_view field) {
  std::vector<TokenId> ids;
  for (const Index id : file.list<Index>(field)) {
    if (id >= 0 && id <= ConfigFile::kMaxSize) ids.push_back(static_cast<TokenId>(id));
  }
  return ids;
}

inline SamplingOptions read_sampling(const ConfigFile& file) {
  const auto number = [&](const char* field, double fallback) {
    return static_cast<float>(file.get<double>(field, fallback));
  };
  // transformers' own defaults. They matter even to a greedy model, once a caller sets a temperature.
  return {.temperature = file.get<bool>("do_sample", false) ? number("temperature", 1.0) : 0.0F,
          .top_k = std::max<Index>(0, file.get<Index>("top_k", 50)),
          .top_p = number("top_p", 1.0),
          .min_p = number("min_p", 0.0),
          .repetition_penalty = number("repetition_penalty", 1.0)};
}

inline TokenBans read_bans(const ConfigFile& file) {
  const auto count = [&](const char* field) { return std::max<Index>(0, file.get<Index>(field, 0)); };
  TokenBans bans{.suppress_tokens = read_ids(file, "suppress_tokens"),
                 .begin_suppress_tokens = read_ids(file, "begin_suppress_tokens"),
                 .bad_words_ids = file.id_lists("bad_words_ids"),
                 .no_repeat_ngram_size = count("no_repeat_ngram_size"),
                 .min_new_tokens = count("min_new_tokens"),
                 .min_length = file.has("min_new_tokens") ? 0 : count("min_length")};
  // transformers does not take the file's own stop ids for bad words.
  const std::vector<TokenId> stop_ids = read_ids(file, "eos_token_id");
  std::erase_if(bans.bad_words_ids, [&](const std::vector<TokenId>& word) {
    return word.size() == 1 && std::ranges::count(stop_ids, word.front()) != 0;
  });
  return bans;
}

/// Goes through the other fields of transformers' GenerationConfig that change its tokens. Those that only tune a beam
/// search are covered by `num_beams`.
inline void tell_of_unapplied(const ConfigFile& file, const ConfigFile& model, const NoticeCallback& notice,
                              bool decodes) {
  const auto tell_if = [&](bool changes_output, const char* field) {
    if (changes_output) tell(notice, file.where(field), " is not applied, so the output may differ from transformers'");
  };
  for (const char* field :
       {"num_beams", "num_return_sequences", "typical_p", "guidance_scale", "encoder_repetition_penalty"})
    tell_if(file.get<double>(field, 1.0) != 1.0, field);
  for (const char* field : {"epsilon_cutoff", "eta_cutoff", "penalty_alpha", "encoder_no_repeat_ngram_size"})
    tell_if(file.get<double>(field, 0.0) != 0.0, field);
  for (const char* field : {"token_healing", "force_bos_token_to_be_generated"})
    tell_if(file.get<bool>(field, false), field);
  for (const char* field : {"top_h", "max_time", "forced_bos_token_id", "forced_eos_token_id", "sequence_bias",
                            "exponential_decay_length_penalty", "watermarking_config", "dola_layers", "constraints",
                            "force_words_ids", "assistant_ensemble_weight"})
    tell_if(file.has(field), field);
  tell_if(!decodes && !file.list<std::string>("stop_strings").empty(), "stop_strings");
  tell_if(file.get<std::string>("cache_implementation", "") == "quantized", "cache_implementation");
  // Many files only repeat the model's own limit here, or transformers' default.
  constexpr Index kDefaultLength = 20;
  const auto length = file.get<Index>("max_length", kDefaultLength);
  const auto limit = model.get<Index>("max_position_embeddings", StateOptions::kEndless);
  tell_if(length != kDefaultLength && length < limit && !file.has("max_new_tokens"), "max_length");
}

inline void check_stop_strings(const std::vector<std::string>& stop_strings) {
  for (const std::string& stop : stop_strings) {
    if (stop.empty()) throw InputError("a stop string is empty");
    require_utf8(stop, "a stop string");
  }
}

inline GenerateOptions generation_from(const ConfigFile& generation, const ConfigFile& model,
                                       const NoticeCallback& notice, bool decodes) {
  GenerateOptions options{.sampling = read_sampling(generation), .bans = read_bans(generation)};
  if (decodes) options.stop_strings = generation.list<std::string>("stop_strings");
  try {
    options.sampling.check();
    options.bans.check();
    check_stop_strings(options.stop_strings);
  } catch (const InputError& error) {
    throw ConfigError(generation.where(""), error.what());
  }
  if (generation.has("max_new_tokens")) options.max_tokens = generation.size("max_new_tokens", {}, options.max_tokens);
  for (const ConfigFile& place : {generation, model}) {
    for (const TokenId id : read_ids(place, "eos_token_id")) {
      if (std::ranges::count(options.stop_ids, id) == 0) options.stop_ids.push_back(id);
    }
  }
  tell_of_unapplied(generation, model, notice, decodes);
  return options;
}

LAMINA_BODY GenerateOptions read_generation(const std::filesystem::path& folder, const NoticeCallback& notice,
                                            bool decodes) {
  const ConfigFile model = ConfigFile::read_optional(folder / "config.json");
  const std::filesystem::path own = folder / "generation_config.json";
  const ConfigFile generation = is_present(own) ? ConfigFile::read(own) : model.over(model.child("text_config"));
  return generation_from(generation, model, notice, decodes);
}

}  // namespace detail

LAMINA_BODY void GenerateOptions::check(Index vocab_size) const {
  const auto demand = [](bool holds, const char* option, auto value, const char* range) {
    if (!holds) throw InputError(option, " is ", value, "; expected ", range);
  };
  sampling.check();
  bans.check();
  demand(max_tokens >= 0, "max_tokens", max_tokens, "0 or more");
  demand(max_draft >= 0, "max_draft", max_draft, "0 or more");
  demand(draft_cost >= 0.0F && std::isfinite(draft_cost), "draft_cost", draft_cost, "0 or more");
  demand(top_scores.value_or(0) >= 0, "top_scores", top_scores.value_or(0), "0 or more");
  demand(std::isfinite(presence_penalty), "presence_penalty", presence_penalty, "a finite number");
  demand(std::isfinite(frequency_penalty), "frequency_penalty", frequency_penalty, "a finite number");
  for (const auto& [id, bias] : logit_bias) {
    if (id < 0 || id >= vocab_size) throw InputError("logit_bias has the id ", id, "; expected 0 to ", vocab_size - 1);
    demand(bias < std::numeric_limits<float>::infinity(), "a logit bias", bias, "a finite number or minus infinity");
  }
  detail::check_stop_strings(stop_strings);
  if (!stop_strings.empty() && !decoder) throw InputError("stop strings need GenerateOptions::decoder");
}

LAMINA_BODY GenerateOptions GenerateOptions::read(const std::filesystem::path& folder) { return read(folder, {}); }

LAMINA_BODY GenerateOptions GenerateOptions::read(const std::filesystem::path& folder, const NoticeCallback& notice) {
  return detail::read_generation(folder, notice, false);
}

LAMINA_BODY GenerateOptions GenerateOptions::from(const ConfigFile& generation, const ConfigFile& model,
                                                  const NoticeCallback& notice) {
  return detail::generation_from(generation, model, notice, false);
}

}  // namespace lamina
