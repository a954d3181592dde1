#include <string>
#include <vector>

#include <lamina/pipelines/whisper/detail/rules.hpp>

#include "support/errors.hpp"

namespace lamina::test {
namespace {

// Ids 0 and 1 are text, 2 is the end, 3 asks for no timestamps, and 4 to 8 are the times 0 to 4.
const detail::whisper::Rules kRules{.end = 2, .first_time = 4, .latest_start = 1};

TokenId chosen(std::vector<float> logits, const std::vector<TokenId>& written) {
  return kRules.choose(logits, written, true);
}

TEST_CASE("Whisper's timestamps come in pairs, in order, and early at first") {
  CHECK(chosen({9, 9, 9, 9, 1, 2, 8, 8, 8}, {}) == 5);
  CHECK(chosen({1, 2, 0, 9, 9, 9, 9, 9, 9}, {5}) == 1);
  CHECK(chosen({1, 2, 0, 0, 9, 9, 8, 7, 0}, {5, 0}) == 6);
  CHECK(chosen({9, 9, 0, 0, 9, 9, 8, 7, 0}, {5, 0, 6}) == 6);
  CHECK(chosen({9, 9, 9, 0, 9, 9, 1, 0, 0}, {5, 0, 6}) == 2);
  CHECK(chosen({2, 1, 0, 0, 9, 9, 9, 9, 9}, {5, 0, 6, 6}) == 0);
  // No one time is likelier than the text, but together they are.
  CHECK(chosen({1, 0, 0, 0, 0, 0, 0.1F, 0.2F, 0.1F}, {5, 0}) == 7);
  CHECK(chosen({1.3F, 0, 0, 0, 0, 0, 0.1F, 0.2F, 0.1F}, {5, 0}) == 0);
  check_error<InputError>([] { chosen({0, NAN, 0, 0, 0, 0, 0, 0, 0}, {}); }, {"NaN"});
}

TEST_CASE("a window of Whisper leaves an unfinished segment to the next") {
  const auto settled = [](const std::vector<TokenId>& written, Index rows) {
    const detail::whisper::Settled found = detail::whisper::settle(kRules, written, rows);
    std::string text;
    for (const auto& [start, end, tokens] : found.stretches)
      text += detail::concat(start, '-', end, ':', tokens.size(), ' ');
    return detail::concat(text, "next ", found.rows);
  };
  CHECK(settled({4, 0, 1, 6, 6, 1, 7}, 4) == "0-2:2 2-3:1 next 4");
  CHECK(settled({4, 0, 1, 6, 7}, 4) == "0-2:2 next 2");
  CHECK(settled({4, 0, 1, 6, 7, 1, 1}, 4) == "0-2:2 next 2");
  CHECK(settled({5, 0, 1}, 4) == "1-4:2 next 4");
  CHECK(settled({4, 0, 8}, 3) == "0-3:1 next 3");
  CHECK(settled({0, 1}, 2) == "0-2:2 next 2");
  CHECK(settled({4}, 4) == "next 4");
}

}  // namespace
}  // namespace lamina::test
