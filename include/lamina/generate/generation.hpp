#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <lamina/core/stream_callback.hpp>
#include <lamina/core/types.hpp>

namespace lamina {

/// Why an answer ended. With `json_end`, nothing more could follow the JSON value.
enum class StopReason { stop_id, max_tokens, context_full, cancelled, stop_string, json_end };

/// A token, with the natural logarithm of its probability in the softmax of the model's own logits.
struct ScoredToken {
  TokenId id = 0;
  float log_probability = 0.0F;
};

/// A token of an answer, and the likeliest ones in its place.
struct TokenScores {
  ScoredToken chosen;
  std::vector<ScoredToken> top;  ///< The likeliest comes first.
};

/// What generate has produced.
struct Generation {
  std::vector<TokenId> tokens;  ///< Without the stop id, and with those that spell a stop string.
  StopReason reason = StopReason::max_tokens;
  std::string text = {};                 ///< If the options have a decoder. It ends before a stop string.
  std::vector<TokenScores> scores = {};  ///< For each token, if the options ask for them.
  /// What the state lacks: the token chosen last, a stop id or not, or the rest of a cancelled prompt. To continue, put
  /// it before the next prompt. See also GenerateOptions::feed_last.
  std::vector<TokenId> unfed = {};
  Index prompt_tokens = 0;    ///< 0 for a prompt that the caller has fed.
  Index reused_tokens = 0;    ///< The start of the prompt that an engine had already computed.
  Index drafted_tokens = 0;   ///< That a drafter proposed,
  Index accepted_tokens = 0;  ///< and how many of them were right.
};

/// With this, `auto [tokens, reason] = generation` binds those two members, whatever others there are.
template <std::size_t At, class Self>
  requires std::same_as<std::remove_cvref_t<Self>, Generation>
constexpr auto&& get(Self&& generation) {
  if constexpr (At == 0) {
    return std::forward<Self>(generation).tokens;
  } else {
    return std::forward<Self>(generation).reason;
  }
}

/// What is new of an answer, borrowed for the time of a callback. Text that may begin a stop string is held back, with
/// its tokens, so either part may be empty.
struct Piece {
  std::span<const TokenId> tokens;
  std::string_view text;                ///< Whole UTF-8 characters.
  std::span<const TokenScores> scores;  ///< For each token, if the options ask for them.
};

/// Is given each token as it is chosen, and returns false to cancel.
using TokenCallback = std::function<bool(TokenId)>;

/// Is given an answer piece by piece, and may return false to cancel.
using PieceCallback = StreamCallback<const Piece&>;

}  // namespace lamina

/// @cond
template <>
struct std::tuple_size<lamina::Generation> : std::integral_constant<std::size_t, 2> {};

template <std::size_t Field>
struct std::tuple_element<Field, lamina::Generation>
    : std::tuple_element<Field, std::tuple<std::vector<lamina::TokenId>, lamina::StopReason>> {};
/// @endcond
