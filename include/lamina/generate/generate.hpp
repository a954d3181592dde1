#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include <lamina/checkpoint/config_file.hpp>
#include <lamina/core/notice.hpp>
#include <lamina/generate/generator.hpp>

namespace lamina {

/// How tokens are chosen, and when to stop.
struct GenerateOptions {
  SamplingOptions sampling;
  Index max_tokens = std::numeric_limits<Index>::max();
  std::vector<TokenId> stop_ids;
  TokenBans bans = {};

  /// A folder's defaults: those of `generation_config.json`, or without one of `config.json`, and the stop ids of both.
  static GenerateOptions read(const std::filesystem::path& folder);

  /// The same, with a notice for each field that lamina does not apply and that would change transformers' output.
  static GenerateOptions read(const std::filesystem::path& folder, const NoticeCallback& notice);

  /// The same from the two files, which may come from different folders. `model` is the `config.json`.
  static GenerateOptions from(const ConfigFile& generation, const ConfigFile& model, const NoticeCallback& notice = {});
};

/// Why generate returned.
enum class StopReason { stop_id, max_tokens, context_full, cancelled };

/// What generate has produced.
struct Generation {
  std::vector<TokenId> tokens;  ///< Without the stop id.
  StopReason reason = StopReason::max_tokens;
};

/// Is given each token as it is chosen, and returns false to cancel.
using TokenCallback = std::function<bool(TokenId)>;

/// Runs a generator until it has a reason to stop. `prompt` is anything that Generator::start takes.
/// The options' bans replace the generator's. The token chosen last, a stop id or not, has not entered the state.
template <Backend B, class Model>
Generation generate(Generator<B, Model>& generator, const auto& prompt, const GenerateOptions& options,
                    const TokenCallback& on_token = {}) {
  if (options.max_tokens < 0) throw InputError("max_tokens is ", options.max_tokens, "; expected 0 or more");
  generator.ban(options.bans, options.stop_ids);
  Generation result;
  while (std::ssize(result.tokens) < options.max_tokens) {
    if (!result.tokens.empty() && !generator.has_room()) return {std::move(result.tokens), StopReason::context_full};
    const TokenId token = result.tokens.empty() ? generator.start(prompt) : generator.next();
    if (std::ranges::count(options.stop_ids, token) != 0) return {std::move(result.tokens), StopReason::stop_id};
    result.tokens.push_back(token);
    if (on_token && !on_token(token)) return {std::move(result.tokens), StopReason::cancelled};
  }
  return result;
}

/// Continues a stream after `prompt`.
template <Backend B, LanguageModel<B> Model>
Generation generate(Context<B>& ctx, const Model& model, State<B>& state, std::span<const TokenId> prompt,
                    const GenerateOptions& options, const TokenCallback& on_token = {}) {
  Generator generator(ctx, model, state, options.sampling);
  return generate(generator, prompt, options, on_token);
}

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/generate/generate.ipp>
#endif
