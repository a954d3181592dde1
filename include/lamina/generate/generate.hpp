#pragma once

#include <algorithm>
#include <concepts>
#include <functional>
#include <span>
#include <utility>

#include <lamina/generate/generation.hpp>
#include <lamina/generate/generator.hpp>
#include <lamina/generate/options.hpp>

namespace lamina {
namespace detail {

/// A generic lambda counts as a TokenCallback, and is never tried on a Piece.
template <class Function>
concept TakesPieces = !std::invocable<Function&, TokenId> && std::invocable<Function&, const Piece&>;

}  // namespace detail

/// Runs a generator until it has a reason to stop. `prompt` is anything that Generator::start takes. The options' bans
/// replace the generator's, and its own sampling options hold. See Generation::unfed for how to continue.
template <Backend B, class Model>
Generation generate(Generator<B, Model>& generator, const auto& prompt, const GenerateOptions& options,
                    const TokenCallback& on_token = {}) {
  return lone_decoder_of(generator).generate(prompt, options, [&](const Piece& piece) {
    return !on_token || std::ranges::all_of(piece.tokens, std::cref(on_token));
  });
}

/// The same with a function that a PieceCallback can hold, which is also given text and scores.
template <Backend B, class Model, detail::TakesPieces Function>
Generation generate(Generator<B, Model>& generator, const auto& prompt, const GenerateOptions& options,
                    Function on_piece) {
  return lone_decoder_of(generator).generate(prompt, options, std::move(on_piece));
}

/// Continues a stream after `prompt`.
template <Backend B, LanguageModel<B> Model>
Generation generate(Context<B>& ctx, const Model& model, State<B>& state, std::span<const TokenId> prompt,
                    const GenerateOptions& options, const TokenCallback& on_token = {}) {
  Generator generator(ctx, model, state, options.sampling);
  return generate(generator, prompt, options, on_token);
}

/// The same with a function that a PieceCallback can hold.
template <Backend B, LanguageModel<B> Model, detail::TakesPieces Function>
Generation generate(Context<B>& ctx, const Model& model, State<B>& state, std::span<const TokenId> prompt,
                    const GenerateOptions& options, Function on_piece) {
  Generator generator(ctx, model, state, options.sampling);
  return generate(generator, prompt, options, std::move(on_piece));
}

}  // namespace lamina
