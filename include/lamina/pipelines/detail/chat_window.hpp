#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include <lamina/core/function_ref.hpp>
#include <lamina/text/prompt.hpp>

namespace lamina::detail {

/// A conversation without its first `turns`. A turn is a user's message and all up to their next; system messages stay.
inline std::vector<text::Message> without_turns(std::span<const text::Message> conversation, Index turns) {
  std::vector<text::Message> kept;
  Index begun = 0;
  for (const text::Message& message : conversation) {
    if (message.role == text::Role::user) ++begun;
    if (turns == 0 || begun > turns || message.role == text::Role::system) kept.push_back(message);
  }
  return kept;
}

/// How many turns a conversation that ends in a question must lose, for its prompt of `tokens_of(messages)` to leave
/// room for an answer. The rest then runs again from its start, so more go at once: down to half the capacity, but for
/// the last exchange.
inline Index turns_to_drop(std::span<const text::Message> conversation, Index capacity, Index max_tokens,
                           FunctionRef<Index(std::span<const text::Message>)> tokens_of) {
  const Index answered = std::ranges::count(conversation, text::Role::user, &text::Message::role) - 1;
  const Index most = capacity - std::min(max_tokens, capacity / 4);
  if (answered == 0 || tokens_of(conversation) <= most) return 0;
  const auto exceeds = [&](Index turns, Index tokens) {
    return tokens_of(without_turns(conversation, turns)) > tokens;
  };
  if (exceeds(answered - 1, most)) return answered;
  Index too_few = 0;
  Index enough = answered - 1;
  while (enough - too_few > 1) {
    const Index middle = (too_few + enough) / 2;
    (exceeds(middle, capacity / 2) ? too_few : enough) = middle;
  }
  return enough;
}

}  // namespace lamina::detail
