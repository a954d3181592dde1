#pragma once

#include <algorithm>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/generate/drafter.hpp>

namespace lamina {

LAMINA_BODY std::vector<TokenId> draft_from_ngrams(std::span<const TokenId> text, Index most) {
  // Prose repeats pairs of tokens all the time without going on alike.
  constexpr Index kShortest = 3;
  constexpr Index kLongest = 32;
  const Index size = std::ssize(text);
  Index longest = 0;
  Index follows = 0;
  for (Index end = size - 1; end > longest && longest < kLongest; --end) {
    Index length = 0;
    while (length < std::min(end, kLongest) && text[end - 1 - length] == text[size - 1 - length]) ++length;
    if (length <= longest) continue;
    longest = length;
    follows = end;
  }
  std::vector<TokenId> draft;
  const Index count = longest < kShortest ? 0 : std::min(most, 2 * (longest - kShortest) + 1);
  // A match that reaches the end of the text is a loop, which goes on with the draft's own start.
  for (Index at = follows; std::ssize(draft) < count; ++at) draft.push_back(at < size ? text[at] : draft[at - size]);
  return draft;
}

}  // namespace lamina
