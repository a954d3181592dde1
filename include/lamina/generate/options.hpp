#pragma once

#include <filesystem>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <lamina/checkpoint/config_file.hpp>
#include <lamina/core/notice.hpp>
#include <lamina/generate/bans.hpp>
#include <lamina/generate/drafter.hpp>
#include <lamina/generate/json_matcher.hpp>
#include <lamina/generate/sampler.hpp>
#include <lamina/generate/token_decoder.hpp>

namespace lamina {

/// May change a row of logits, on the host, before a token is chosen from it. `text` is the prompt and the answer so
/// far.
using LogitsHook = std::function<void(std::span<float> logits, std::span<const TokenId> text)>;

/// How tokens are chosen, and when to stop. The logits pass through the bias, the two penalties, the hook, the JSON
/// matcher, the bans and the sampling options, in that order.
struct GenerateOptions {
  SamplingOptions sampling;
  Index max_tokens = std::numeric_limits<Index>::max();
  std::vector<TokenId> stop_ids;
  TokenBans bans = {};

  TokenDecoder decoder = {};                   ///< Gives the answer's text. Each answer works on a copy.
  std::vector<std::string> stop_strings = {};  ///< They need a decoder.
  std::map<TokenId, float> logit_bias = {};    ///< Is added; minus infinity rules an id out.
  float presence_penalty = 0.0F;               ///< Is taken from the logit of each id that the answer has,
  float frequency_penalty = 0.0F;              ///< and this for each time that it has it.
  LogitsHook on_logits = {};
  std::optional<JsonMatcher> json = {};  ///< Keeps the answer to JSON. Each answer works on a copy.
  /// Asks for each token's log-probability, with this many of the likeliest tokens in its place.
  std::optional<Index> top_scores = {};
  Drafter drafter = {};  ///< Turns speculation on.
  Index max_draft = 15;  ///< The most drafted tokens in one step.
  /// What a drafted token costs, in plain steps. For a ModelDrafter, add its model's size over the larger one's.
  float draft_cost = 0.2F;
  std::function<bool()> cancelled = {};  ///< Is asked before each step, those of a long prompt too.
  /// Ends with one more step, so that the state holds the token chosen last and the next prompt can simply follow.
  bool feed_last = false;

  /// Throws an InputError for an option outside its range, or a biased id outside the vocabulary.
  void check(Index vocab_size) const;

  /// A folder's defaults: those of `generation_config.json`, or without one of `config.json`, and the stop ids of both.
  static GenerateOptions read(const std::filesystem::path& folder);

  /// The same, with a notice for each field that lamina does not apply and that would change transformers' output.
  static GenerateOptions read(const std::filesystem::path& folder, const NoticeCallback& notice);

  /// The same from the two files, which may come from different folders. `model` is the `config.json`.
  static GenerateOptions from(const ConfigFile& generation, const ConfigFile& model, const NoticeCallback& notice = {});
};

namespace detail {

/// GenerateOptions::read, and the stop strings too if the caller will bring a decoder.
GenerateOptions read_generation(const std::filesystem::path& folder, const NoticeCallback& notice, bool decodes);

}  // namespace detail
}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/generate/options.ipp>
#endif
