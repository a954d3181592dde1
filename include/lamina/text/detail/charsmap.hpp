#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/core/error.hpp>
#include <lamina/text/detail/strings.hpp>
#include <lamina/text/detail/unicode.hpp>

namespace lamina::text::detail {

/// SentencePiece's compiled normalisation rules. The bytes are the size of a double-array trie, that trie, and the
/// replacements to which it leads, each ended by a zero byte. With no bytes there are no rules.
class Charsmap {
 public:
  /// Of either side of a rule. The longest in NFKC has 33.
  static constexpr std::size_t kMaxRuleBytes = 1024;

  struct Rule {
    std::size_t size;  ///< Of the text that it replaces.
    std::string_view replacement;
  };

  /// `origin` names the file and field in errors.
  Charsmap(std::string_view bytes, std::string_view origin) {
    if (bytes.empty()) return;
    std::uint32_t trie_bytes = 0;
    if (bytes.size() > 4) std::memcpy(&trie_bytes, bytes.data(), 4);
    if (trie_bytes == 0 || trie_bytes % 4 != 0 || trie_bytes > bytes.size() - 4) {
      throw FileError(origin, ": the normalisation rules are damaged: their trie does not fit");
    }
    units_.resize(trie_bytes / 4);
    std::memcpy(units_.data(), bytes.data() + 4, trie_bytes);
    replacements_ = bytes.substr(std::size_t{4} + trie_bytes);
    if (!is_utf8(replacements_)) throw FileError(origin, ": the normalisation rules are not UTF-8");
    for (std::size_t at = 0, size = 0; at < replacements_.size(); at += size + 1) {
      size = std::strlen(&replacements_[at]);
      if (size > kMaxRuleBytes) throw FileError(origin, ": a normalisation rule is over ", kMaxRuleBytes, " bytes");
    }
  }

  /// The rule that SentencePiece applies at the start of valid UTF-8.
  std::optional<Rule> longest(std::string_view text) const { return find(text, false); }

  /// The text as the `Precompiled` step of Hugging Face's tokenizers leaves it. That is not SentencePiece's way: the
  /// shortest rule that starts a grapheme of under 6 bytes replaces all of it, and others go character by character.
  std::string by_graphemes(std::string_view text) const {
    std::string normal;
    for_each_grapheme(text, [&](std::string_view grapheme) {
      if (const auto whole = grapheme.size() < 6 ? find(grapheme, true) : std::nullopt) {
        normal += whole->replacement;
        return;
      }
      for_each_char(grapheme, [&](std::string_view character, char32_t) {
        const auto rule = find(character, true);
        normal += rule ? rule->replacement : character;
      });
    });
    return normal;
  }

 private:
  /// A unit is either a value, with its top bit set, or a label (8 bits), whether a key ends here (1 bit), a scale
  /// (1 bit) and the offset of its children. A step that leaves the array or a character finds nothing.
  std::optional<Rule> find(std::string_view text, bool shortest) const {
    constexpr std::uint32_t kIsValue = 1U << 31;
    const auto unit = [&](std::size_t node) { return node < units_.size() ? units_[node] : ~0U; };
    const auto children = [&](std::size_t node) { return node ^ (unit(node) >> 10 << (unit(node) & 512 ? 8 : 0)); };
    std::optional<Rule> found;
    for (std::size_t node = 0, size = 1; size <= text.size() && size <= kMaxRuleBytes; ++size) {
      const auto byte = static_cast<unsigned char>(text[size - 1]);
      node = children(node) ^ byte;
      if (byte == 0 || (unit(node) & (kIsValue | 0xFF)) != byte) break;
      if ((unit(node) & 256) == 0 || !starts_character(text, size)) continue;
      const std::size_t at = unit(children(node)) & ~kIsValue;
      if (at >= replacements_.size() || !starts_character(replacements_, at)) continue;
      found = Rule{size, &replacements_[at]};
      if (shortest) break;
    }
    return found;
  }

  static bool starts_character(std::string_view text, std::size_t at) {
    return at == text.size() || (text[at] & 0xC0) != 0x80;
  }

  std::vector<std::uint32_t> units_;
  std::string replacements_;
};

}  // namespace lamina::text::detail
