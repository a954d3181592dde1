#pragma once

#include <string>
#include <vector>

#include <lamina/core/detail/json.hpp>
#include <lamina/core/error.hpp>
#include <lamina/generate/detail/json/grammar.hpp>
#include <lamina/generate/detail/json/limits.hpp>
#include <lamina/generate/detail/json/pointer.hpp>

namespace lamina::detail::json {

/// A rule as it is written: a value has the shape `own`, and satisfies one rule of each choice.
struct Subschema {
  const Json* source;
  ShapeId own = kAnyShape;
  std::vector<std::vector<RuleId>> choices = {};
};

/// A schema on its way to a Grammar, which has no rules yet: each subschema will give the one of its index.
struct Outline {
  const Json& document;
  std::string origin;
  Grammar grammar = {.shapes = {Shape{}}};
  std::vector<Subschema> subschemas = {{&document}, {&document, kAnyShape, {std::vector<RuleId>{}}}};

  /// Throws an InputError about a part of the document.
  template <class... Parts>
  [[noreturn]] void refuse(const Json& place, const Parts&... reason) const {
    throw InputError(origin, ": at #", path_to(document, place).value_or(""), ", ", reason...);
  }

  ShapeId add(Shape shape) {
    grammar.shapes.push_back(std::move(shape));
    return static_cast<ShapeId>(grammar.shapes.size() - 1);
  }

  RuleId add(Subschema subschema) {
    if (subschemas.size() == kMaxSubschemas) throw InputError(origin, ": more than ", kMaxSubschemas, " subschemas");
    subschemas.push_back(std::move(subschema));
    return static_cast<RuleId>(subschemas.size() - 1);
  }
};

}  // namespace lamina::detail::json
