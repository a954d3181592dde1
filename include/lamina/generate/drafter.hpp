#pragma once

#include <functional>
#include <span>
#include <vector>

#include <lamina/core/types.hpp>

namespace lamina {

/// Guesses up to `most` tokens that follow `text`, or none. The model checks them all in one step. Each token is still
/// drawn from the model's own logits, and a guess is kept only where it is that token, so a drafter changes no answer.
using Drafter = std::function<std::vector<TokenId>(std::span<const TokenId> text, Index most)>;

/// A Drafter that finds the end of the text earlier in it, and guesses what followed there. The longer the match, the
/// more it guesses.
std::vector<TokenId> draft_from_ngrams(std::span<const TokenId> text, Index most);

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/generate/drafter.ipp>
#endif
