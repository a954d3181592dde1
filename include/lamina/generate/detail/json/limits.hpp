#pragma once

// docs/json.md states each of these.

#include <cstddef>
#include <cstdint>

namespace lamina::detail::json {

inline constexpr std::size_t kMaxSchemaBytes = std::size_t{4} << 20;
inline constexpr std::size_t kMaxSubschemas = 100'000;
/// How many `$ref`s and `anyOf`s may lead one to the next for one value. Following them recurses.
inline constexpr std::size_t kMaxIndirections = 256;
/// The alternatives of one value, and those beyond the first of all values, which bounds how many are ever live.
inline constexpr std::size_t kMaxAlternatives = 1024;
inline constexpr std::size_t kMaxAlternativesInAll = 65'536;
/// The steps of merging `$ref`, `anyOf` and `enum` with their siblings, which could take exponential time.
inline constexpr std::size_t kMaxMergeSteps = 2'000'000;

/// How many arrays and objects of the text may be open at once.
inline constexpr std::uint32_t kMaxNesting = 128;
/// The digits on each side of a number's point.
inline constexpr int kMaxDigits = 308;

/// The longest run of whitespace inside `nesting` arrays and objects. It leaves room to indent by 8.
constexpr std::uint32_t max_whitespace(std::uint32_t nesting) { return 16 + 8 * nesting; }

}  // namespace lamina::detail::json
