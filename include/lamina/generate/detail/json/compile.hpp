#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string_view>
#include <utility>

#include <lamina/core/detail/json.hpp>
#include <lamina/core/error.hpp>
#include <lamina/generate/detail/json/expander.hpp>
#include <lamina/generate/detail/json/grammar.hpp>
#include <lamina/generate/detail/json/limits.hpp>
#include <lamina/generate/detail/json/nesting.hpp>
#include <lamina/generate/detail/json/outline.hpp>
#include <lamina/generate/detail/json/schema_reader.hpp>

namespace lamina::detail::json {

inline Json parse_schema(std::string_view text, const std::filesystem::path& origin) {
  if (text.size() > kMaxSchemaBytes) throw InputError(origin, ": larger than the limit of ", kMaxSchemaBytes, " bytes");
  try {
    return parse_json(text, origin);
  } catch (const FileError& error) {
    throw InputError(error.what());
  }
}

/// Follows required keys down to the cause, as far as there is only one way.
[[noreturn]] inline void refuse_unsatisfiable(const Outline& outline) {
  const Grammar& grammar = outline.grammar;
  RuleId rule = grammar.root;
  for (std::uint32_t level = 0; grammar.rules[rule].shapes.size() == 1; ++level) {
    const Shape& shape = grammar.shapes[grammar.rules[rule].shapes.front()];
    if (shape.kinds != kObject) break;
    const auto key = std::ranges::find(shape.required, kUnbounded,
                                       [&](WordId word) { return grammar.rules[shape.property(word)].nesting; });
    if (key == shape.required.end() || level == kMaxNesting) {
      outline.refuse(*outline.subschemas[rule].source, "no value satisfies the schema: required keys nest more than ",
                     kMaxNesting, " deep");
    }
    if (shape.property(*key) == kNothing) {
      outline.refuse(*outline.subschemas[rule].source, "no value satisfies the schema: the key \"", grammar.words[*key],
                     "\" is both required and forbidden");
    }
    rule = shape.property(*key);
  }
  outline.refuse(*outline.subschemas[rule].source, "no value satisfies the schema");
}

/// Errors call the text `origin`.
inline Grammar compile(std::string_view text, const std::filesystem::path& origin) {
  const Json document = parse_schema(text, origin);
  Outline outline{document, origin.string()};
  SchemaReader(outline).read();
  Expander(outline).expand_all();
  measure_nesting(outline.grammar);
  if (outline.grammar.rules[outline.grammar.root].nesting == kUnbounded) refuse_unsatisfiable(outline);
  return std::move(outline.grammar);
}

}  // namespace lamina::detail::json
