#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include <lamina/core/detail/utf8.hpp>
#include <lamina/core/error.hpp>
#include <lamina/generate/detail/json/grammar.hpp>
#include <lamina/generate/detail/json/limits.hpp>
#include <lamina/generate/detail/json/outline.hpp>

namespace lamina::detail::json {

/// Remembers which shapes, or which rules, were merged into which. A result is known by the set of originals in it,
/// so the merging of recursive schemas comes to an end.
class Merges {
 public:
  using Originals = std::vector<std::uint32_t>;

  Originals originals(std::uint32_t a, std::uint32_t b) const {
    Originals all;
    for (const std::uint32_t id : {a, b}) {
      const auto merged = originals_.find(id);
      if (merged == originals_.end()) {
        all.push_back(id);
      } else {
        all.insert(all.end(), merged->second.begin(), merged->second.end());
      }
    }
    sort_without_repeats(all);
    return all;
  }

  /// Calls `make` only for a new set.
  template <class Make>
  std::uint32_t result(const Originals& originals, Make make) {
    const auto [found, is_new] = results_.try_emplace(originals);
    if (is_new) originals_[found->second = make()] = originals;
    return found->second;
  }

 private:
  std::map<Originals, std::uint32_t> results_;
  std::map<std::uint32_t, Originals> originals_;
};

/// Turns each subschema of an outline into a rule: a flat list of shapes, into which siblings have been merged.
class Expander {
 public:
  explicit Expander(Outline& outline) : outline_(outline), grammar_(outline.grammar) {}

  void expand_all() {
    for (Shape& shape : grammar_.shapes) drop_impossible_kinds(shape);
    for (RuleId rule = 0; rule < outline_.subschemas.size(); ++rule) expand(rule, 0);  // Merging adds to them.
  }

 private:
  enum class Progress { waiting, started, done };

  void expand(RuleId rule, std::size_t indirections) {
    progress_.resize(outline_.subschemas.size(), Progress::waiting);
    grammar_.rules.resize(outline_.subschemas.size());
    if (progress_[rule] == Progress::done) return;
    const Subschema subschema = outline_.subschemas[rule];  // A copy, since merging moves the list.
    const Json& source = *subschema.source;
    if (progress_[rule] == Progress::started) {
      outline_.refuse(source, "a cycle of $ref comes back without entering an array or an object");
    }
    if (indirections > kMaxIndirections) {
      outline_.refuse(source, "more than ", kMaxIndirections, " of $ref and anyOf lead one to the next");
    }
    progress_[rule] = Progress::started;
    std::vector<ShapeId> shapes = {subschema.own};
    for (const std::vector<RuleId>& choice : subschema.choices) {
      for (const RuleId option : choice) expand(option, indirections + 1);
      shapes = merge_each(shapes, shapes_of(choice), source);
    }
    alternatives_ += std::max<std::size_t>(shapes.size(), 1) - 1;
    if (alternatives_ > kMaxAlternativesInAll) {
      throw InputError(outline_.origin, ": more than ", kMaxAlternativesInAll, " alternatives in all");
    }
    grammar_.rules[rule].shapes = std::move(shapes);
    progress_[rule] = Progress::done;
  }

  std::vector<ShapeId> shapes_of(const std::vector<RuleId>& choice) {
    std::vector<ShapeId> shapes;
    for (const RuleId option : choice) {
      const std::vector<ShapeId>& more = grammar_.rules[option].shapes;
      spend(more.size());
      shapes.insert(shapes.end(), more.begin(), more.end());
    }
    sort_without_repeats(shapes);
    return shapes;
  }

  std::vector<ShapeId> merge_each(const std::vector<ShapeId>& some, const std::vector<ShapeId>& others,
                                  const Json& source) {
    spend(some.size() * others.size());
    std::vector<ShapeId> merged;
    for (const ShapeId a : some) {
      for (const ShapeId b : others) {
        if ((grammar_.shapes[a].kinds & grammar_.shapes[b].kinds) == 0) continue;
        const ShapeId both = merge_shapes(a, b);
        if (grammar_.shapes[both].kinds != 0) merged.push_back(both);
      }
    }
    sort_without_repeats(merged);
    if (merged.size() > kMaxAlternatives) {
      outline_.refuse(source, "a value has more than ", kMaxAlternatives, " alternatives");
    }
    return merged;
  }

  ShapeId merge_shapes(ShapeId a, ShapeId b) {
    if (a == b || b == kAnyShape) return a;
    if (a == kAnyShape) return b;
    const Merges::Originals originals = merged_shapes_.originals(a, b);
    spend(originals.size());
    return merged_shapes_.result(originals,
                                 [&] { return outline_.add(intersection(grammar_.shapes[a], grammar_.shapes[b])); });
  }

  /// The new subschema is expanded later, so that merging does not recurse.
  RuleId merge_rules(RuleId a, RuleId b) {
    if (a == b || b == kAnything || a == kNothing) return a;
    if (a == kAnything || b == kNothing) return b;
    const Merges::Originals originals = merged_rules_.originals(a, b);
    spend(originals.size());
    return merged_rules_.result(
        originals, [&] { return outline_.add(Subschema{outline_.subschemas[a].source, kAnyShape, {{a}, {b}}}); });
  }

  Shape intersection(const Shape& a, const Shape& b) {
    spend(size_of(a) + size_of(b));
    Shape both{.kinds = static_cast<Kinds>(a.kinds & b.kinds),
               .constants = a.constants ? a.constants : b.constants,
               .length = intersection(a.length, b.length),
               .item_count = intersection(a.item_count, b.item_count),
               .other_items = merge_rules(a.other_items, b.other_items),
               .other_properties = merge_rules(a.other_properties, b.other_properties)};
    if (a.constants && b.constants) {
      both.constants = {intersection(a.constants->strings, b.constants->strings),
                        intersection(a.constants->integers, b.constants->integers),
                        intersection(a.constants->fractions, b.constants->fractions)};
    }
    for (std::size_t index = 0; index < std::max(a.first_items.size(), b.first_items.size()); ++index) {
      both.first_items.push_back(merge_rules(a.item(index), b.item(index)));
    }
    std::ranges::set_union(a.required, b.required, std::back_inserter(both.required));
    std::ranges::set_union(a.properties, b.properties, std::back_inserter(both.properties), {}, &Property::key,
                           &Property::key);
    for (auto& [key, rule] : both.properties) rule = merge_rules(a.property(key), b.property(key));
    drop_impossible_kinds(both);
    return both;
  }

  static Bounds intersection(Bounds a, Bounds b) { return {std::max(a.least, b.least), std::min(a.most, b.most)}; }

  static std::vector<WordId> intersection(const std::vector<WordId>& a, const std::vector<WordId>& b) {
    std::vector<WordId> both;
    std::ranges::set_intersection(a, b, std::back_inserter(both));
    return both;
  }

  /// Afterwards each scalar kind has a value, and each listed constant is valid.
  void drop_impossible_kinds(Shape& shape) {
    const auto drop = [&](Kinds kind) { shape.kinds = static_cast<Kinds>(shape.kinds & ~kind); };
    if (shape.length.least > shape.length.most) drop(kString);
    if (shape.item_count.least > shape.item_count.most) drop(kArray);
    if (!shape.constants) return;
    auto& [strings, integers, fractions] = *shape.constants;
    if (shape.length != Bounds{})
      std::erase_if(strings, [&](WordId word) { return !shape.length.holds(length(word)); });
    for (const auto& [kind, listed] : {std::pair{kString, &strings}, {kInteger, &integers}, {kFraction, &fractions}}) {
      if ((shape.kinds & kind) == 0) listed->clear();
      if (listed->empty()) drop(kind);
    }
  }

  std::size_t length(WordId word) {
    const auto [found, is_new] = lengths_.try_emplace(word);
    std::size_t& characters = found->second;
    if (is_new) for_each_char(grammar_.words[word], [&](std::string_view, char32_t) { ++characters; });
    return characters;
  }

  /// Roughly in units of 8 bytes, so that the steps bound memory too.
  static std::size_t size_of(const Shape& shape) {
    const std::size_t size = sizeof(Shape) / 16 + shape.first_items.size() + shape.properties.size();
    if (!shape.constants) return size;
    return size + shape.constants->strings.size() + shape.constants->integers.size() +
           shape.constants->fractions.size();
  }

  void spend(std::size_t steps) {
    if ((steps_ += steps) <= kMaxMergeSteps) return;
    throw InputError(outline_.origin, ": merging $ref, anyOf and enum with their siblings takes more than ",
                     kMaxMergeSteps, " steps");
  }

  Outline& outline_;
  Grammar& grammar_;
  std::vector<Progress> progress_;
  Merges merged_shapes_, merged_rules_;
  std::map<WordId, std::size_t> lengths_;
  std::size_t steps_ = 0, alternatives_ = 0;
};

}  // namespace lamina::detail::json
