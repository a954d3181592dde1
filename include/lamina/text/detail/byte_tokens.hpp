#pragma once

// The two ways in which a vocabulary of text spells raw bytes.

#include <array>
#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <lamina/text/detail/strings.hpp>

namespace lamina::text::detail {

/// GPT-2's alphabet: a printable Latin-1 byte is itself, and the other 68 take the code points from 256 on.
struct ByteAlphabet {
  std::array<char32_t, 256> letters{};
  std::array<int, 256 + 68> bytes{};

  constexpr ByteAlphabet() {
    bytes.fill(-1);
    char32_t spare = 256;
    for (char32_t byte = 0; byte < 256; ++byte) {
      const bool printable = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
      letters[byte] = printable ? byte : spare++;
      bytes[letters[byte]] = static_cast<int>(byte);
    }
  }
};

inline constexpr ByteAlphabet kByteAlphabet;

inline std::string to_byte_alphabet(std::string_view bytes) {
  std::string letters;
  for (const char byte : bytes) append_char(letters, kByteAlphabet.letters[static_cast<unsigned char>(byte)]);
  return letters;
}

/// A token with any other character is an added one, and stands for itself.
inline std::string from_byte_alphabet(std::string_view token) {
  std::string bytes;
  bool foreign = false;
  for_each_char(token, [&](std::string_view, char32_t code) {
    foreign = foreign || code >= kByteAlphabet.bytes.size() || kByteAlphabet.bytes[code] < 0;
    if (!foreign) bytes += static_cast<char>(kByteAlphabet.bytes[code]);
  });
  if (foreign) bytes = token;
  return bytes;
}

/// SentencePiece's spelling, such as `<0x0A>`.
inline std::string to_fallback_token(char byte) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  const auto value = static_cast<unsigned char>(byte);
  return {'<', '0', 'x', digits[value / 16], digits[value % 16], '>'};
}

inline std::optional<char> from_fallback_token(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  unsigned char value = 0;
  if (std::from_chars(&token[3], &token[5], value, 16).ptr != &token[5]) return std::nullopt;
  return static_cast<char>(value);
}

}  // namespace lamina::text::detail
