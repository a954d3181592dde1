#pragma once

// JSON pointers (RFC 6901), as the fragment of a URI.

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/strings.hpp>
#include <lamina/core/error.hpp>

namespace lamina::detail::json {

inline const Json::array_t& items_of(const Json& array) { return *array.get_ptr<const Json::array_t*>(); }

/// The way from `from` to `target`, as "/items/0". It searches, so that only an error pays for it.
inline std::optional<std::string> path_to(const Json& from, const Json& target) {
  if (&from == &target) return "";
  if (from.is_object()) {
    for (const auto& [key, value] : members_of(from)) {
      if (const auto rest = path_to(value, target)) {
        return concat('/', replace_all(replace_all(key, "~", "~0"), "/", "~1"), *rest);
      }
    }
  } else if (from.is_array()) {
    for (std::size_t index = 0; index < from.size(); ++index) {
      if (const auto rest = path_to(items_of(from)[index], target)) return concat('/', index, *rest);
    }
  }
  return std::nullopt;
}

inline std::string decode_percents(std::string_view text) {
  std::string decoded;
  for (; !text.empty(); text.remove_prefix(1)) {
    unsigned char byte = 0;
    const bool escaped = text.size() >= 3 && text[0] == '%' &&
                         std::from_chars(text.data() + 1, text.data() + 3, byte, 16).ptr == text.data() + 3;
    decoded += escaped ? static_cast<char>(byte) : text[0];
    if (escaped) text.remove_prefix(2);
  }
  return decoded;
}

/// Null if `root` has nothing at `pointer`, which is "#" or starts with "#/".
inline const Json* follow_pointer(const Json& root, std::string_view pointer) {
  const std::string path = decode_percents(pointer.substr(1));
  const Json* place = &root;
  for (std::string_view rest = path; !rest.empty() && place != nullptr;) {
    const std::string_view step = rest.substr(1, rest.find('/', 1) - 1);
    rest.remove_prefix(1 + step.size());
    if (place->is_array()) {
      std::size_t index = place->size();
      const bool is_index = std::from_chars(step.data(), step.data() + step.size(), index).ptr == rest.data();
      place = is_index && index < place->size() ? &items_of(*place)[index] : nullptr;
    } else {
      place = find_member(*place, replace_all(replace_all(step, "~1", "/"), "~0", "~"));
    }
  }
  return place;
}

}  // namespace lamina::detail::json
