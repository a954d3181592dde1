#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <utf8proc.h>

#include <lamina/text/detail/strings.hpp>

namespace lamina::text::detail {

/// A letter, mark, digit, connector or joiner: what `\w` means to Hugging Face's tokenizers.
inline bool is_word(char32_t code) {
  const utf8proc_category_t kind = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return (kind >= UTF8PROC_CATEGORY_LU && kind <= UTF8PROC_CATEGORY_NL) || kind == UTF8PROC_CATEGORY_PC ||
         code == 0x200C || code == 0x200D;
}

/// Calls `visit(bytes)` for each extended grapheme cluster of valid text.
template <class Visit>
void for_each_grapheme(std::string_view text, Visit visit) {
  Range cluster{0, 0};
  utf8proc_int32_t previous = 0, state = 0;
  for_each_char(text, [&](std::string_view bytes, char32_t code) {
    const auto next = static_cast<utf8proc_int32_t>(code);
    if (cluster.end > 0 && utf8proc_grapheme_break_stateful(previous, next, &state)) {
      visit(cluster.of(text));
      cluster.begin = cluster.end;
    }
    previous = next;
    cluster.end += bytes.size();
  });
  if (!text.empty()) visit(cluster.of(text));
}

/// Puts marks in canonical order. utf8proc's own sort is quadratic in a run of marks.
inline void sort_marks(std::vector<utf8proc_int32_t>& codes) {
  const auto order = [](utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; };
  std::multimap<int, utf8proc_int32_t> run;  // Stable. Clang warns inside libstdc++ 12's std::stable_sort.
  for (auto at = codes.begin(); at != codes.end();) {
    run.clear();
    for (auto mark = at; mark != codes.end() && order(*mark) != 0; ++mark) run.emplace(order(*mark), *mark);
    for (const auto& mark : run) *at++ = mark.second;
    if (at != codes.end()) ++at;
  }
}

/// NFD, NFC (`compose`), NFKD (`compatible`) or NFKC (both).
inline std::string normal_form(std::string_view text, bool compatible, bool compose) {
  if (std::all_of(text.begin(), text.end(), [](char byte) { return (byte & 0x80) == 0; })) return std::string(text);
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | (compatible ? UTF8PROC_COMPAT : 0) |
                                                      (compose ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE));
  std::vector<utf8proc_int32_t> codes;
  for_each_char(text, [&](std::string_view, char32_t code) {
    std::array<utf8proc_int32_t, 32> parts{};  // The longest decomposition, of U+FDFA, has 18.
    const auto count =
        utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code), parts.data(), std::ssize(parts), options, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
  });
  sort_marks(codes);
  std::string normal;
  for (auto run = codes.begin(); run != codes.end();) {
    // utf8proc 2.8 swallows U+11A7 after a Hangul syllable, so it is never shown the two together.
    const auto end = std::find(run + 1, codes.end(), 0x11A7);
    const auto count = utf8proc_normalize_utf32(&*run, end - run, options);
    std::for_each(run, run + count, [&](utf8proc_int32_t code) { append_char(normal, static_cast<char32_t>(code)); });
    run = end;
  }
  return normal;
}

/// In lower case, character by character.
inline std::string lowered(std::string_view text) {
  std::string lower;
  for_each_char(text, [&](std::string_view /*bytes*/, char32_t code) {
    append_char(lower, static_cast<char32_t>(utf8proc_tolower(static_cast<utf8proc_int32_t>(code))));
    if (code == 0x130) append_char(lower, 0x307);  // A dotted capital I keeps its dot, as a mark.
  });
  return lower;
}

}  // namespace lamina::text::detail
