#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include <lamina/checkpoint/config_file.hpp>
#include <lamina/generate/generator.hpp>

namespace lamina {

/// How tokens are chosen, and when to stop.
struct GenerateOptions {
  SamplingOptions sampling;
  Index max_tokens = std::numeric_limits<Index>::max();
  std::vector<TokenId> stop_ids;

  /// A folder's defaults: sampling from `generation_config.json`, and the stop ids of that and of `config.json`.
  static GenerateOptions read(const std::filesystem::path& folder);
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
/// The token chosen last, a stop id or not, has not entered the state.
template <Backend B, class Model>
Generation generate(Generator<B, Model>& generator, const auto& prompt, const GenerateOptions& options,
                    const TokenCallback& on_token = {}) {
  if (options.max_tokens < 0) throw InputError("max_tokens is ", options.max_tokens, "; expected 0 or more");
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
