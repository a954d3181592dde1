#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <lamina/core/detail/strings.hpp>

// Checks on text from users and servers, made before it becomes part of a path or a URL.
namespace lamina::hub::detail {

// This namespace hides lamina::detail, whose helpers for strings and files the whole component uses.
using namespace lamina::detail;
namespace fs = std::filesystem;

inline bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '-' || c == '.';
}

inline bool is_hex(std::string_view text, std::size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

inline std::optional<std::uint64_t> leading_number(std::string_view text) {
  std::uint64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc{}) return std::nullopt;
  return number;
}

inline bool is_commit(std::string_view text) { return is_hex(text, 40); }

/// One path component that is neither hidden nor a way up.
inline bool is_word(std::string_view text) {
  return !text.empty() && text.size() <= 128 && text.front() != '.' && std::ranges::all_of(text, is_word_character);
}

/// `org/model`. A double hyphen is the cache's separator, so no name holds one.
inline bool is_repository_name(std::string_view text) {
  const std::size_t slash = text.find('/');
  return slash != std::string_view::npos && is_word(text.substr(0, slash)) && is_word(text.substr(slash + 1)) &&
         text.find("--") == std::string_view::npos && text.find("..") == std::string_view::npos &&
         !text.ends_with(".safetensors") && !text.ends_with(".json");
}

/// A relative path that names something below its folder.
inline bool is_inner_path(const std::string& text) {
  const fs::path path(text);
  return !text.empty() && path.is_relative() && text.find('\0') == std::string::npos &&
         std::none_of(path.begin(), path.end(), [](const auto& part) { return part.empty() || part == ".."; });
}

/// Percent-encodes all but word characters and those in `keep`.
inline std::string url_encode(std::string_view text, std::string_view keep = "") {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (is_word_character(c) || keep.find(c) != std::string_view::npos) {
      encoded += c;
    } else {
      encoded += {'%', kDigits[byte / 16], kDigits[byte % 16]};
    }
  }
  return encoded;
}

/// A server's words, made fit for a terminal.
inline std::string printable(std::string_view text) {
  std::string shown(text.substr(0, 300));
  std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  return shown;
}

}  // namespace lamina::hub::detail
