#pragma once

#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/generate/detail/json/compile.hpp>
#include <lamina/generate/json_schema.hpp>

namespace lamina {

LAMINA_BODY JsonSchema::JsonSchema() : JsonSchema("true") {}

LAMINA_BODY JsonSchema::JsonSchema(std::string_view text) : JsonSchema(text, "the JSON schema") {}

LAMINA_BODY JsonSchema::JsonSchema(std::string_view text, const std::filesystem::path& origin)
    : grammar_(std::make_shared<const detail::json::Grammar>(detail::json::compile(text, origin))) {}

LAMINA_BODY JsonSchema JsonSchema::read(const std::filesystem::path& file) {
  return {detail::read_json_text(file), file};
}

}  // namespace lamina
