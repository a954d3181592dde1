#pragma once

#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <lamina/core/detail/utf8.hpp>
#include <lamina/generate/detail/json/words.hpp>

namespace lamina::detail::json {

/// Whether a byte at the start of a character is no character of a string by itself, nor the start of UTF-8.
constexpr bool needs_escape(char byte) { return byte == '"' || byte == '\\' || static_cast<unsigned char>(byte) < ' '; }

/// Reads the characters of a JSON string byte by byte, and knows what a part of one can still become.
class CharReader {
 public:
  /// The characters that the bytes so far can spell. `\uD` starts some in each of two ranges.
  struct Outcome {
    CodeRange codes = {}, paired = {};

    bool invalid() const { return codes.empty() && paired.empty(); }
  };

  bool between_characters() const { return size_ == 0; }
  bool in_escape() const { return size_ != 0 && bytes_[0] == '\\'; }

  /// If this ends a character, `codes` holds that alone.
  Outcome push(char byte) {
    if (size_ == 0 && byte != '\\' && static_cast<unsigned char>(byte) < 0x80) {
      return needs_escape(byte) ? Outcome{} : whole(static_cast<unsigned char>(byte));
    }
    bytes_[size_++] = byte;
    const std::string_view bytes(bytes_.data(), size_);
    return bytes[0] == '\\' ? read_escape(bytes) : read_utf8(bytes);
  }

 private:
  static constexpr std::size_t kUnitSize = 6;  // As \u00e9.
  static constexpr CodeRange kHighSurrogates{0xD800, 0xDBFF}, kLowSurrogates{0xDC00, 0xDFFF};

  Outcome whole(char32_t code) {
    size_ = 0;
    return {{code, code}};
  }

  Outcome read_utf8(std::string_view bytes) {
    const Utf8Char next = first_char(bytes);
    if (next.kind == Utf8Char::Kind::whole) return whole(next.code);
    if (next.kind == Utf8Char::Kind::invalid) return {};
    const auto lead = static_cast<unsigned char>(bytes[0]);
    const std::size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
    char32_t code = lead & (0x7FU >> size);
    for (const char byte : bytes.substr(1)) code = code << 6 | (static_cast<unsigned char>(byte) & 0x3FU);
    const char32_t least_of_size = size == 2 ? 0x80 : size == 3 ? 0x800 : 0x10000;
    return {overlap(starting_with(code, 6 * (size - bytes.size())), {least_of_size, 0x10FFFF})};
  }

  Outcome read_escape(std::string_view bytes) {
    if (bytes.size() == 2 && bytes[1] != 'u') {
      constexpr std::string_view letters = "\"\\/bfnrt", meanings = "\"\\/\b\f\n\r\t";
      const std::size_t at = letters.find(bytes[1]);
      return at == letters.npos ? Outcome{} : whole(static_cast<unsigned char>(meanings[at]));
    }
    const CodeRange first = code_units(bytes.substr(0, kUnitSize));
    if (first.empty() || (first.first >= kLowSurrogates.first && first.last <= kLowSurrogates.last)) return {};
    const CodeRange high = overlap(first, kHighSurrogates);
    if (bytes.size() < kUnitSize) return {first, pairs(high, kLowSurrogates)};
    if (high.empty()) return whole(first.first);
    const CodeRange paired = pairs(high, overlap(code_units(bytes.substr(kUnitSize)), kLowSurrogates));
    return bytes.size() == 2 * kUnitSize && !paired.empty() ? whole(paired.first) : Outcome{{}, paired};
  }

  static CodeRange starting_with(char32_t bits, std::size_t missing_bits) {
    return {bits << missing_bits, ((bits + 1) << missing_bits) - 1};
  }

  /// The UTF-16 units whose escape starts with `part`.
  static CodeRange code_units(std::string_view part) {
    if (!std::string_view("\\u").starts_with(part.substr(0, 2))) return {};
    if (part.size() <= 2) return {0, 0xFFFF};
    std::uint32_t bits = 0;
    const char* end = part.data() + part.size();
    if (std::from_chars(part.data() + 2, end, bits, 16).ptr != end) return {};
    return starting_with(bits, 4 * (kUnitSize - part.size()));
  }

  static CodeRange pairs(CodeRange high, CodeRange low) {
    if (high.empty() || low.empty()) return {};
    const auto join = [](char32_t a, char32_t b) -> char32_t { return 0x10000 + ((a & 0x3FF) << 10 | (b & 0x3FF)); };
    return {join(high.first, low.first), join(high.last, low.last)};
  }

  std::array<char, 2 * kUnitSize> bytes_{};
  std::uint8_t size_ = 0;
};

}  // namespace lamina::detail::json
