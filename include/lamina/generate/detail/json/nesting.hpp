#pragma once

// How deep the shallowest value of each rule is. That tells which rules have a value at all, and which still fit once
// some arrays and objects are open.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <lamina/generate/detail/json/grammar.hpp>
#include <lamina/generate/detail/json/limits.hpp>

namespace lamina::detail::json {

inline void measure_shape(const Grammar& grammar, Shape& shape) {
  std::uint32_t items = 0, properties = 0;
  const std::size_t distinct_items = std::min<std::size_t>(shape.item_count.least, shape.first_items.size() + 1);
  for (std::size_t index = 0; index < distinct_items; ++index) {
    items = std::max(items, grammar.rules[shape.item(index)].nesting);
  }
  for (const WordId key : shape.required) properties = std::max(properties, grammar.rules[shape.property(key)].nesting);
  shape.array_nesting = items < kMaxNesting ? items + 1 : kUnbounded;
  shape.object_nesting = properties < kMaxNesting ? properties + 1 : kUnbounded;
}

/// Each round settles at least one more level, so kMaxNesting bounds the rounds.
inline void measure_nesting(Grammar& grammar) {
  for (bool changed = true; changed;) {
    changed = false;
    for (Shape& shape : grammar.shapes) measure_shape(grammar, shape);
    for (Rule& rule : grammar.rules) {
      for (const ShapeId shape : rule.shapes) {
        const std::uint32_t nesting = grammar.shapes[shape].nesting(kAnyKind);
        changed = changed || nesting < rule.nesting;
        rule.nesting = std::min(rule.nesting, nesting);
      }
    }
  }
}

}  // namespace lamina::detail::json
