#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#ifndef PCRE2_CODE_UNIT_WIDTH
#define PCRE2_CODE_UNIT_WIDTH 8
#endif
#include <pcre2.h>

#include <lamina/core/error.hpp>
#include <lamina/text/detail/strings.hpp>

static_assert(PCRE2_MAJOR > 10 || PCRE2_MINOR >= 40, "lamina::text needs PCRE2 10.40 or later, for \\p{White_Space}");

namespace lamina::text::detail {

/// A pattern in Oniguruma's dialect, as tokenizer files have them. Threads can share one.
class Regex {
 public:
  /// `origin` names the file and field in errors.
  Regex(std::string_view pattern, std::string origin) : origin_(std::move(origin)) {
    const std::string translated = translate(pattern);
    int error = 0;
    PCRE2_SIZE offset = 0;
    code_.reset(
        pcre2_compile_8(units(translated), translated.size(),
                        PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &error, &offset, nullptr),
        pcre2_code_free_8);
    if (!code_) throw ConfigError(origin_, ": not a valid pattern: ", describe(error));
    pcre2_jit_compile_8(code_.get(), PCRE2_JIT_COMPLETE);  // If this fails, PCRE2 interprets the pattern.
  }

  /// The pattern that matches exactly `text`.
  static std::string escape(std::string_view text) {
    std::string pattern;
    for (const char byte : text) {
      if (contains(R"(\^$.|?*+()[]{})", {&byte, 1})) pattern += '\\';
      pattern += byte;
    }
    return pattern;
  }

  /// The matches that are not empty. `text` must be valid UTF-8: PCRE2's own check rereads it for every match.
  std::vector<Range> find_all(std::string_view text) const {
    const std::unique_ptr<pcre2_match_data_8, void (*)(pcre2_match_data_8*)> match(
        pcre2_match_data_create_8(1, nullptr), pcre2_match_data_free_8);
    const std::unique_ptr<pcre2_match_context_8, void (*)(pcre2_match_context_8*)> context(
        pcre2_match_context_create_8(nullptr), pcre2_match_context_free_8);
    if (!match || !context) throw ResourceError("no memory to match a pattern");
    // Room to back out of the whole text several times, but not for a pattern that runs away.
    const std::size_t steps = 10'000'000 + 16 * text.size();
    pcre2_set_match_limit_8(context.get(), static_cast<std::uint32_t>(std::min<std::size_t>(steps, UINT32_MAX)));

    std::vector<Range> found;
    for (std::size_t at = 0; at < text.size();) {
      const auto search = [&](std::uint32_t engine) {
        return pcre2_match_8(code_.get(), units(text), text.size(), at, PCRE2_NO_UTF_CHECK | engine, match.get(),
                             context.get());
      };
      int status = search(0);
      if (status == PCRE2_ERROR_JIT_STACKLIMIT) status = search(PCRE2_NO_JIT);  // The interpreter uses the heap.
      if (status == PCRE2_ERROR_NOMATCH) break;
      if (status < 0) throw InputError(origin_, ": cannot match the text at byte offset ", at, ": ", describe(status));
      const PCRE2_SIZE* ends = pcre2_get_ovector_pointer_8(match.get());
      at = ends[1];
      if (ends[0] < ends[1]) {
        found.push_back({ends[0], ends[1]});
      } else if (at < text.size()) {
        at += first_char(text.substr(at)).size;
      }
    }
    return found;
  }

 private:
  static PCRE2_SPTR8 units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR8>(text.data()); }

  static std::string describe(int error) {
    std::array<PCRE2_UCHAR8, 256> message{};
    pcre2_get_error_message_8(error, message.data(), message.size());
    return reinterpret_cast<const char*>(message.data());
  }

  /// PCRE2's `\s` also matches U+180E, and it would silently read set operations as plain characters.
  std::string translate(std::string_view pattern) const {
    std::string translated;
    bool in_class = false;
    while (!pattern.empty()) {
      const std::string_view unit = pattern.substr(0, pattern.front() == '\\' ? 2 : 1);
      if (in_class && (unit == "[" || pattern.starts_with("&&"))) {
        throw ConfigError(origin_, ": nested and intersected character classes are not implemented");
      }
      in_class = unit == "[" || (in_class && unit != "]");
      translated += unit == R"(\s)" ? R"(\p{White_Space})" : unit == R"(\S)" ? R"(\P{White_Space})" : unit;
      pattern.remove_prefix(unit.size());
    }
    return translated;
  }

  std::string origin_;
  std::shared_ptr<pcre2_code_8> code_;
};

}  // namespace lamina::text::detail
