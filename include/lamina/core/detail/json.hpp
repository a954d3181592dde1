#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include <lamina/core/detail/mapped_file.hpp>
#include <lamina/core/error.hpp>

namespace lamina::detail {

using Json = nlohmann::json;

/// The member names of each object of a document in file order and with repeats, both of which Json loses.
using MemberOrder = std::map<const Json::object_t*, std::vector<std::string>>;

/// Copying and printing a value recurse, so its depth has a limit.
inline constexpr std::size_t kMaxJsonDepth = 64;
inline constexpr std::size_t kMaxJsonBytes = std::size_t{256} << 20;

/// The members of an object. These two compile much faster than Json's own iterators.
inline const Json::object_t& members_of(const Json& object) { return *object.get_ptr<const Json::object_t*>(); }

/// Null unless `value` is an object with that member.
inline const Json* find_member(const Json& value, std::string_view name) {
  if (!value.is_object()) return nullptr;
  const auto found = members_of(value).find(name);
  return found == members_of(value).end() ? nullptr : &found->second;
}

/// Python writes NaN and Infinity bare. As strings they parse, and are refused only where a number is read.
std::string quote_non_finite(std::string_view text);

/// `content` as UTF-8. Windows tools save UTF-16, which starts with a byte-order mark or shows in a zero byte.
std::string decode_text(std::string_view content);

/// A JSON file as people and Python save them, made ready to parse.
std::string read_json_text(const std::filesystem::path& path);

/// Takes a byte-order mark and comments too. `order`, if given, describes the result and survives its moves.
Json parse_json(std::string_view text, const std::filesystem::path& origin, MemberOrder* order = nullptr);

Json read_json(const std::filesystem::path& path);

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/core/detail/json.ipp>
#endif
