#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

#include <utf8proc.h>

#include <lamina/core/detail/json_field.hpp>
#include <lamina/text/detail/unicode.hpp>

namespace lamina::text::detail {

/// Drops control characters, puts spaces around Chinese characters, strips accents and lowers the case, each if asked.
class BertNormalizer {
 public:
  explicit BertNormalizer(const JsonField& step)
      : cleans_(step["clean_text"].flag(true)),
        parts_chinese_(step["handle_chinese_chars"].flag(true)),
        lowers_(step["lowercase"].flag(true)),
        strips_accents_(step["strip_accents"].flag(lowers_)) {}

  std::string operator()(std::string_view text) const {
    std::string spaced;
    for_each_char(text, [&](std::string_view bytes, char32_t code) {
      if (cleans_ && is_dropped(code)) return;
      if (parts_chinese_ && is_chinese(code)) return void(spaced.append(" ").append(bytes).append(" "));
      spaced += cleans_ && is_blank(code) ? " " : bytes;
    });
    if (strips_accents_) spaced = normal_form(spaced, false, false);
    std::string normal;
    for_each_char(spaced, [&](std::string_view bytes, char32_t code) {
      if (!strips_accents_ || category_of(code) != UTF8PROC_CATEGORY_MN) normal += bytes;
    });
    return lowers_ ? lowered(normal) : normal;
  }

 private:
  static utf8proc_category_t category_of(char32_t code) {
    return utf8proc_category(static_cast<utf8proc_int32_t>(code));
  }

  static bool is_blank(char32_t code) {
    const utf8proc_category_t kind = category_of(code);
    return code == '\t' || code == '\n' || code == '\r' ||
           (kind >= UTF8PROC_CATEGORY_ZS && kind <= UTF8PROC_CATEGORY_ZP);
  }

  static bool is_dropped(char32_t code) {
    const utf8proc_category_t kind = category_of(code);
    return code == 0xFFFD || (!is_blank(code) && kind >= UTF8PROC_CATEGORY_CC && kind <= UTF8PROC_CATEGORY_CO);
  }

  /// The blocks of CJK ideographs, with the bounds that Hugging Face's tokenizers has.
  static bool is_chinese(char32_t code) {
    constexpr std::array<std::pair<char32_t, char32_t>, 7> blocks{{{0x3400, 0x4DBF},
                                                                   {0x4E00, 0x9FFF},
                                                                   {0xF900, 0xFAFF},
                                                                   {0x20000, 0x2A6DF},
                                                                   {0x2A700, 0x2B81F},
                                                                   {0x2B920, 0x2CEAF},
                                                                   {0x2F800, 0x2FA1F}}};
    return std::ranges::any_of(blocks, [&](const auto& block) { return code >= block.first && code <= block.second; });
  }

  bool cleans_, parts_chinese_, lowers_, strips_accents_;
};

}  // namespace lamina::text::detail
