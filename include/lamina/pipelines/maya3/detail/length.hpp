#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/pipelines/maya3/detail/characters.hpp>
#include <lamina/pipelines/maya3/script.hpp>

// How long a text should take to say, which bounds a piece's frames and decides where long text is cut.
namespace lamina::detail::tts {

/// The authors' two fits for one language.
struct Pace {
  std::string_view language;
  double base_frames;
  double frames_per_character;
  double spread;                  ///< In frames.
  std::array<double, 5> seconds;  ///< At the outset, and for each other letter, ASCII letter, pause and digit.

  double frames(std::size_t characters) const {
    return base_frames + frames_per_character * static_cast<double>(characters);
  }

  double duration(Text text) const {
    const auto count = [&](auto kind) { return static_cast<double>(std::ranges::count_if(text, kind)); };
    const auto is_pause = [](char32_t code) { return is_one_of(code, U",;:.!?\u0964\u0965\u2026-"); };
    return std::max(0.35, seconds[0] + seconds[1] * count(is_other_letter) + seconds[2] * count(is_latin) +
                              seconds[3] * count(is_pause) + seconds[4] * count(is_digit));
  }
};

inline constexpr std::array<Pace, 12> kPaces{{{"as", -1.36, .7786, 91.6, {0, .07962, .17764, .53121, .62254}},
                                              {"bn", 3.16, .7887, 76.2, {.71369, .06604, .04537, .49869, .23288}},
                                              {"en", .6, .7416, 75, {2.87006, .01, .04601, .40336, .06541}},
                                              {"gu", 1.74, .8834, 83.1, {.54378, .07044, .01, .50786, .24873}},
                                              {"hi", 5.65, .7644, 79.8, {2.44169, .05329, .02187, .43341, .37052}},
                                              {"kn", 1.91, .7675, 69.5, {1.71201, .06651, .01, .45228, .5053}},
                                              {"ml", 1.25, .6788, 105.6, {.92428, .05706, .11842, .52651, .41106}},
                                              {"mr", 1.12, .8235, 60.1, {1.44052, .0719, .03206, .30526, .28705}},
                                              {"or", 1.06, .7936, 68.4, {0, .08134, .12578, .43209, .23588}},
                                              {"pa", 1.86, .8079, 73.5, {.57673, .07431, .01, .39355, .37283}},
                                              {"ta", 2.24, .6425, 70.8, {2.05273, .05244, .01, .47524, .45486}},
                                              {"te", 1.2, .7927, 89.6, {.45026, .07269, .0576, .46093, .39692}}}};

/// A language with no fit takes the authors' fallback in frames, and the mean of the fits in seconds.
inline Pace pace_of(std::string_view language) {
  Pace fallback{"", 2, .72, 90, {}};
  for (const Pace& pace : kPaces) {
    if (pace.language == language) return pace;
    for (std::size_t at = 0; at < pace.seconds.size(); ++at) fallback.seconds[at] += pace.seconds[at] / kPaces.size();
  }
  return fallback;
}

inline Index least_frames(Text text, const Pace& pace) {
  return std::max<Index>(4, static_cast<Index>(pace.frames(text.size()) / 2));
}

/// Whatever room the prompt leaves.
inline Index most_frames(Text text, const Pace& pace) {
  const double expected = pace.frames(text.size());
  const auto by_seconds = static_cast<Index>((2.2 * pace.duration(text) + 1.2) / kFrameSeconds);
  return std::min({Index{1500}, static_cast<Index>(2 * (expected + pace.spread) + 40),
                   std::max(static_cast<Index>(expected / 2) + 8, by_seconds)});
}

inline bool ends_sentence(char32_t code) { return is_one_of(code, U".!?;\u0964\u0965"); }

/// Joins parts with single spaces into as few pieces as keep within `most` frames, where a part alone does.
inline std::vector<std::u32string> regroup(const std::vector<Text>& parts, const Pace& pace, double most) {
  std::vector<std::u32string> pieces;
  for (const Text part : parts) {
    if (pieces.empty() || pace.frames(pieces.back().size() + 1 + part.size()) > most) {
      pieces.emplace_back(part);
    } else {
      (pieces.back() += U' ') += part;
    }
  }
  return pieces;
}

/// Short text stays as it is. Long text is cut between sentences, and a sentence that is far too long between words.
inline std::vector<std::u32string> split_text(Text text, const Pace& pace) {
  constexpr double wanted = 250;
  constexpr double tolerated = 325;
  if (pace.frames(text.size()) <= wanted) return {std::u32string(text)};
  std::vector<std::u32string> pieces;
  for (const std::u32string& piece : regroup(cut_at_spaces(text, ends_sentence), pace, wanted)) {
    const auto parts = pace.frames(piece.size()) > tolerated ? words_of(piece) : std::vector<Text>{piece};
    for (std::u32string& part : regroup(parts, pace, wanted)) pieces.push_back(std::move(part));
  }
  return pieces;
}

/// The seconds for which a word may rightly hold one sound: a tag such as [laughs], a filler, or a new speaker's name.
inline double hold_seconds(Text word, bool starts_sentence) {
  if (word.find(U'[') != Text::npos) return 4.0;
  const std::string bare = lower_case(to_utf8(word.substr(0, word.find_first_of(U",.!?\u0964\u2026"))));
  for (const std::string_view filler : {"hm", "hmm", "hmmm", "um", "umm", "uh", "uhh", "erm", "हम्म", "उम्म"}) {
    if (bare == filler) return 2.5;
  }
  return starts_sentence && word.ends_with(U':') ? 2.0 : 0.0;
}

/// The frames around such words. When a word comes is only an estimate, so later ranges are wider.
inline std::vector<maya3::FrameRange> unguarded_frames(Text text, const Pace& pace) {
  std::vector<maya3::FrameRange> ranges;
  for (const Text word : words_of(text)) {
    const Text before = trim(text.substr(0, word.data() - text.data()), is_python_space);
    const double hold = hold_seconds(word, !before.empty() && ends_sentence(before.back()));
    if (hold == 0.0) continue;
    const double time = before.empty() ? 0.0 : pace.duration(before);
    ranges.push_back({static_cast<Index>(std::max(0.0, 0.8 * time - 0.5) / kFrameSeconds),
                      static_cast<Index>((1.5 * time + hold) / kFrameSeconds)});
  }
  return ranges;
}

}  // namespace lamina::detail::tts
