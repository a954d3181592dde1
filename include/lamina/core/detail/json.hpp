#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include <lamina/core/detail/mapped_file.hpp>
#include <lamina/core/error.hpp>

namespace lamina::detail {

using Json = nlohmann::json;

inline constexpr int kMaxJsonDepth = 64;
inline constexpr std::size_t kMaxJsonBytes = std::size_t{256} << 20;

/// Calls `visit(offset)` for each character of `text` that is outside a string, and for each opening quote.
template <class Visit>
void scan_outside_strings(std::string_view text, Visit visit) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    visit(at);
    if (text[at] != '"') continue;
    for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
  }
}

/// Copying and printing a JSON value recurse, so depth is limited before parsing.
inline void check_json_depth(std::string_view text, const std::filesystem::path& origin) {
  int depth = 0;
  scan_outside_strings(text, [&](std::size_t at) {
    if (text[at] == '[' || text[at] == '{') ++depth;
    if (text[at] == ']' || text[at] == '}') --depth;
    if (depth > kMaxJsonDepth) throw FileError(origin, ": JSON nested deeper than ", kMaxJsonDepth, " levels");
  });
}

/// Python writes NaN and Infinity bare. As strings they parse, and are refused only where a number is read.
inline std::string quote_non_finite(std::string_view text) {
  std::string quoted;
  std::size_t copied = 0;
  scan_outside_strings(text, [&](std::size_t at) {
    if (at < copied || (text[at] != 'N' && text[at] != 'I' && text[at] != '-')) return;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!text.substr(at).starts_with(word)) continue;
      quoted += concat(text.substr(copied, at - copied), '"', word, '"');
      copied = at + word.size();
    }
  });
  return quoted += text.substr(copied);
}

/// `content` as UTF-8. Windows tools save UTF-16, which starts with a byte-order mark or shows in a zero byte.
inline std::string decode_text(std::string_view content) {
  if (content.size() < 2 || content.size() % 2 != 0) return std::string(content);
  const bool little = content.starts_with("\xFF\xFE") || (content[0] != 0 && content[1] == 0);
  const bool big = content.starts_with("\xFE\xFF") || (content[0] == 0 && content[1] != 0);
  if (!little && !big) return std::string(content);
  std::u16string units;
  for (std::size_t at = 0; at < content.size(); at += 2) {
    const auto byte = [&](bool second) { return static_cast<unsigned char>(content[at + (second ? 1 : 0)]); };
    units += static_cast<char16_t>(byte(little) << 8 | byte(!little));
  }
  try {
    return std::filesystem::path(units).string();  // The standard library's only converter that is not deprecated.
  } catch (const std::filesystem::filesystem_error&) {
    return std::string(content);
  }
}

/// The parser's message without its error code.
inline std::string json_error_text(const std::exception& error) {
  const std::string_view message = error.what();
  return std::string(message.substr(message.find(' ') + 1, 160));
}

/// A JSON file as people and Python save them, made ready to parse.
inline std::string read_json_text(const std::filesystem::path& path) {
  const MappedFile file(path);
  if (file.text().size() > kMaxJsonBytes) throw FileError(path, ": larger than the limit of ", kMaxJsonBytes, " bytes");
  return quote_non_finite(decode_text(file.text()));
}

/// Takes a byte-order mark and comments too.
template <class Value = Json>
Value parse_json(std::string_view text, const std::filesystem::path& origin) {
  check_json_depth(text, origin);
  try {
    return Value::parse(text, nullptr, true, /*ignore_comments=*/true);
  } catch (const nlohmann::json::exception& error) {
    throw FileError(origin, ": not valid JSON (", json_error_text(error), "); ", describe_content(text));
  }
}

template <class Value = Json>
Value read_json(const std::filesystem::path& path) {
  return parse_json<Value>(read_json_text(path), path);
}

/// The member names of the objects called `parent` in valid JSON text, or with no parent those of the outermost one.
/// They come in file order and with repeats, both of which parsing loses.
inline std::vector<std::string> member_names(std::string_view text, std::optional<std::string_view> parent = {}) {
  std::vector<std::string> names;
  std::vector<bool> wanted;  // For each open object.
  std::size_t quote = 0;
  std::string last;
  scan_outside_strings(text, [&](std::size_t at) {
    if (text[at] == '"') quote = at;
    if (text[at] == '{') wanted.push_back(parent ? !wanted.empty() && last == *parent : wanted.empty());
    if (wanted.empty()) return;
    if (text[at] == '}') wanted.pop_back();
    if (text[at] != ':' || !(parent || wanted.back())) return;
    const Json name = Json::parse(text.substr(quote, at - quote), nullptr, false, true);
    last = name.is_string() ? name.get<std::string>() : "";
    if (wanted.back()) names.push_back(last);
  });
  return names;
}

}  // namespace lamina::detail
