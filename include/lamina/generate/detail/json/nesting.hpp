#pragma once

// How deep the shallowest value of each rule is. That tells which rules have a value at all, and which still fit once
// some arrays and objects are open.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <lamina/generate/detail/json/grammar.hpp>
#include <lamina/generate/detail/json/limits.hpp>

namespace lamina::detail::json {

/// How many of the items and properties that a shape requires are known to have a value.
struct KnownParts {
  std::size_t items = 0, properties = 0;
};

/// The rules that are shallower than `level` must have been measured, and no others.
inline void measure_shape(const Grammar& grammar, std::uint32_t level, Shape& shape, KnownParts& known) {
  const auto is_known = [&](RuleId rule) { return grammar.rules[rule].nesting < level; };
  const std::size_t items = std::min<std::size_t>(shape.item_count.least, shape.first_items.size() + 1);
  const std::size_t properties = shape.required.size();
  while (known.items < items && is_known(shape.item(known.items))) ++known.items;
  while (known.properties < properties && is_known(shape.property(shape.required[known.properties]))) {
    ++known.properties;
  }
  if (known.items == items) shape.array_nesting = std::min(shape.array_nesting, level);
  if (known.properties == properties) shape.object_nesting = std::min(shape.object_nesting, level);
}

/// Returns whether any rule has become known.
inline bool measure_rules(Grammar& grammar) {
  bool any = false;
  for (Rule& rule : grammar.rules) {
    if (rule.nesting != kUnbounded) continue;
    for (const ShapeId id : rule.shapes) rule.nesting = std::min(rule.nesting, grammar.shapes[id].nesting(kAnyKind));
    any = any || rule.nesting != kUnbounded;
  }
  return any;
}

/// Goes level by level, from the scalars up.
inline void measure_nesting(Grammar& grammar) {
  std::vector<KnownParts> known(grammar.shapes.size());
  for (std::uint32_t level = 1; measure_rules(grammar) && level <= kMaxNesting; ++level) {
    for (std::size_t id = 0; id < known.size(); ++id) measure_shape(grammar, level, grammar.shapes[id], known[id]);
  }
}

}  // namespace lamina::detail::json
