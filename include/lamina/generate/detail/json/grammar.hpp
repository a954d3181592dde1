#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include <lamina/generate/detail/json/words.hpp>

namespace lamina::detail::json {

using ShapeId = std::uint32_t;
using RuleId = std::uint32_t;

/// Every grammar starts with these.
inline constexpr ShapeId kAnyShape = 0;
inline constexpr RuleId kAnything = 0, kNothing = 1;

inline constexpr std::uint32_t kUnbounded = std::numeric_limits<std::uint32_t>::max();

/// A set of kinds of value. A fraction is a number that is no integer.
using Kinds = std::uint8_t;
inline constexpr Kinds kNull = 1, kTrue = 2, kFalse = 4, kInteger = 8, kFraction = 16, kString = 32, kArray = 64,
                       kObject = 128, kNumber = kInteger | kFraction, kAnyKind = 255;

struct Bounds {
  std::uint32_t least = 0, most = kUnbounded;

  bool holds(std::size_t size) const { return least <= size && size <= most; }
  bool operator==(const Bounds&) const = default;
};

/// Sorted lists. A number is there once for each of its spellings.
struct Constants {
  std::vector<WordId> strings, integers, fractions;

  bool operator==(const Constants&) const = default;
};

struct Property {
  WordId key;
  RuleId rule;

  bool operator==(const Property&) const = default;
};

/// A schema with no `$ref`, `anyOf` or choice between arrays or objects. By default any value has it.
struct Shape {
  Kinds kinds = kAnyKind;
  std::optional<Constants> constants;  ///< If set, the only strings and numbers.
  Bounds length;

  Bounds item_count;
  std::vector<RuleId> first_items;  ///< Those of a constant array.
  RuleId other_items = kAnything;

  std::vector<Property> properties;  ///< Sorted, and with every required key.
  std::vector<WordId> required;      ///< Sorted.
  RuleId other_properties = kAnything;

  /// How deep the shallowest such array and object are. Unbounded if there is none.
  std::uint32_t array_nesting = kUnbounded, object_nesting = kUnbounded;

  bool operator==(const Shape&) const = default;

  RuleId item(std::size_t index) const {
    if (index >= item_count.most) return kNothing;
    return index < first_items.size() ? first_items[index] : other_items;
  }

  const Property* declared(WordId key) const {
    const auto found = std::ranges::lower_bound(properties, key, {}, &Property::key);
    return found != properties.end() && found->key == key ? &*found : nullptr;
  }

  RuleId property(WordId key) const {
    const Property* found = declared(key);
    return found != nullptr ? found->rule : other_properties;
  }

  /// How deep its shallowest value of the `wanted` kinds is.
  std::uint32_t nesting(Kinds wanted) const {
    const int present = kinds & wanted;
    if ((present & ~(kArray | kObject)) != 0) return 0;
    return std::min((present & kArray) != 0 ? array_nesting : kUnbounded,
                    (present & kObject) != 0 ? object_nesting : kUnbounded);
  }
};

/// What a value must satisfy: any one of some shapes.
struct Rule {
  std::vector<ShapeId> shapes;         ///< Sorted.
  std::uint32_t nesting = kUnbounded;  ///< How deep its shallowest value is. Unbounded if there is none.
};

/// A compiled schema.
struct Grammar {
  Words words;
  std::vector<Shape> shapes;
  std::vector<Rule> rules;
  RuleId root = kAnything;
  bool integers_take_point = true;  ///< Whether 1.0 is an integer, as it is since draft 6.
};

template <class Id>
void sort_without_repeats(std::vector<Id>& ids) {
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

}  // namespace lamina::detail::json
