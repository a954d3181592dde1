#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include <lamina/core/error.hpp>

namespace lamina {
namespace detail::json {
struct Grammar;
}

/// The JSON values that a JsonMatcher lets through. Immutable: copies share their tables, and threads can share one.
class JsonSchema {
 public:
  /// Any JSON value.
  JsonSchema();

  /// Throws an InputError if `text` is no JSON Schema, or if no value satisfies it. A keyword that is wrong or not
  /// implemented is named, with its JSON pointer.
  explicit JsonSchema(std::string_view text);

  /// As the constructor, with errors that name the file. One that cannot be read is a FileError.
  static JsonSchema read(const std::filesystem::path& file);

 private:
  friend class JsonMatcher;

  JsonSchema(std::string_view text, const std::filesystem::path& origin);

  std::shared_ptr<const detail::json::Grammar> grammar_;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/generate/json_schema.ipp>
#endif
