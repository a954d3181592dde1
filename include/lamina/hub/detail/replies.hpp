#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/core/detail/json_field.hpp>
#include <lamina/hub/detail/names.hpp>

// Parsers of what the hub says beside the files.
namespace lamina::hub::detail {

/// The text up to `separator`, trimmed. `text` keeps what follows it.
inline std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return trim(taken);
}

/// The seconds until every used-up quota of a `RateLimit` header is renewed; nothing if none is used up. The header
/// reads `"api";r=0;t=55, "pages";r=3;t=9`, where `r` counts the requests that remain and `t` the seconds.
inline std::optional<std::uint64_t> seconds_to_renewal(std::string_view header) {
  std::optional<std::uint64_t> longest;
  while (!header.empty()) {
    std::optional<std::uint64_t> remaining, seconds;
    for (std::string_view quota = take_until(header, ','); !quota.empty();) {
      std::string_view value = take_until(quota, ';');
      const std::string_view key = take_until(value, '=');
      if (key == "r") remaining = leading_number(trim(value));
      if (key == "t") seconds = leading_number(trim(value));
    }
    if (remaining.value_or(0) == 0) longest = std::max(longest, seconds);
  }
  return longest;
}

/// The files in the hub's description of a model, or nothing if `text` is no such thing.
inline std::optional<std::vector<std::string>> names_in_listing(std::string_view text) try {
  const JsonFile model(text, "the listing");
  const JsonField files = model.root().probe("siblings");
  if (!files.is_list()) return std::nullopt;
  std::vector<std::string> names;
  files.for_each_item([&](const JsonField& file) {
    const JsonField name = file.probe("rfilename");
    if (name.is_string() && is_inner_path(name.string())) names.push_back(name.string());
  });
  return names;
} catch (const FileError&) {
  return std::nullopt;
}

}  // namespace lamina::hub::detail
