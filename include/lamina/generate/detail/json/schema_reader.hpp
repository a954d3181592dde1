#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/strings.hpp>
#include <lamina/generate/detail/json/grammar.hpp>
#include <lamina/generate/detail/json/number_spellings.hpp>
#include <lamina/generate/detail/json/outline.hpp>
#include <lamina/generate/detail/json/pointer.hpp>

namespace lamina::detail::json {

/// Keywords that cannot change which values are valid.
inline constexpr std::array<std::string_view, 9> kAnnotations = {
    "$comment", "$schema", "default", "deprecated", "description", "examples", "readOnly", "title", "writeOnly"};

inline constexpr std::array<std::pair<std::string_view, Kinds>, 7> kTypes = {{{"null", kNull},
                                                                              {"boolean", kTrue | kFalse},
                                                                              {"integer", kInteger},
                                                                              {"number", kNumber},
                                                                              {"string", kString},
                                                                              {"array", kArray},
                                                                              {"object", kObject}}};

/// Checks the keywords of a document, and writes them into its outline.
class SchemaReader {
 public:
  explicit SchemaReader(Outline& outline) : outline_(outline), grammar_(outline.grammar) {}

  void read() {
    const Json* dialect = find_member(outline_.document, "$schema");
    grammar_.integers_take_point = dialect == nullptr || !contains(dialect->dump(), "/draft-04/");
    std::vector<std::string> words;
    gather_words(outline_.document, words);
    grammar_.words = Words(std::move(words));
    grammar_.root = rule_for(outline_.document);
    // A list of work, since recursion would go as deep as a chain of `$ref`s is long.
    while (!unread_.empty()) {
      const RuleId rule = unread_.back();
      unread_.pop_back();
      Subschema subschema = read_subschema(*outline_.subschemas[rule].source);
      outline_.subschemas[rule] = std::move(subschema);
    }
  }

 private:
  static const std::string& string_of(const Json& value) { return *value.get_ptr<const std::string*>(); }

  void gather_words(const Json& value, std::vector<std::string>& words) const {
    if (value.is_string()) {
      words.push_back(string_of(value));
    } else if (value.is_number() && !may_be_rounded(value)) {
      for (const std::string& spelling : spellings_of(value, grammar_.integers_take_point)) words.push_back(spelling);
    } else if (value.is_array()) {
      for (const Json& item : items_of(value)) gather_words(item, words);
    } else if (value.is_object()) {
      for (const auto& [key, member] : members_of(value)) {
        words.push_back(key);
        gather_words(member, words);
      }
    }
  }

  void expect(bool holds, const Json& value, std::string_view expected) const {
    if (holds) return;
    outline_.refuse(value, "expected ", expected, " but found ",
                    value.dump(-1, ' ', /*ensure_ascii=*/true).substr(0, 80));
  }

  const Json::array_t& list(const Json& value) const {
    expect(value.is_array(), value, "a list");
    return items_of(value);
  }

  const Json::object_t& members(const Json& value) const {
    expect(value.is_object(), value, "an object");
    return members_of(value);
  }

  const std::string& string(const Json& value) const {
    expect(value.is_string(), value, "a string");
    return string_of(value);
  }

  std::uint32_t count(const Json& value) const {
    expect(value.is_number() && is_whole(value) && value.get<double>() >= 0, value, "a whole number, 0 or more");
    return static_cast<std::uint32_t>(std::min<double>(value.get<double>(), kUnbounded));
  }

  Kinds type(const Json& name) const {
    const auto* const found = std::ranges::find(kTypes, string(name), [](const auto& entry) { return entry.first; });
    expect(found != kTypes.end(), name, "null, boolean, integer, number, string, array or object");
    return found->second;
  }

  Kinds types(const Json& names) const {
    if (!names.is_array()) return type(names);
    Kinds kinds = 0;
    for (const Json& name : items_of(names)) kinds |= type(name);
    return kinds;
  }

  RuleId rule_for(const Json& schema) {
    if (schema.is_boolean()) return schema.get<bool>() ? kAnything : kNothing;
    expect(schema.is_object(), schema, "a schema, which is an object, true or false,");
    const auto [found, is_new] = rules_.try_emplace(&schema);
    if (is_new) unread_.push_back(found->second = outline_.add(Subschema{&schema}));
    return found->second;
  }

  RuleId referred_rule(const Json& reference) {
    const std::string& pointer = string(reference);
    expect(pointer == "#" || pointer.starts_with("#/"), reference, R"(a local pointer, such as "#/$defs/name",)");
    const Json* target = follow_pointer(outline_.document, pointer);
    expect(target != nullptr, reference, "a pointer to a part of this schema");
    return rule_for(*target);
  }

  Subschema read_subschema(const Json& schema) {
    Subschema subschema{&schema};
    Shape shape;
    for (const auto& [keyword, value] : members_of(schema)) {
      if (keyword == "$ref") {
        subschema.choices.push_back({referred_rule(value)});
      } else if (keyword == "anyOf") {
        std::vector<RuleId>& choice = subschema.choices.emplace_back();
        for (const Json& alternative : list(value)) choice.push_back(rule_for(alternative));
      } else if (keyword == "enum") {
        subschema.choices.push_back(constant_rules(list(value), value));
      } else if (keyword == "const") {
        subschema.choices.push_back({constant_rule(value)});
      } else if (keyword == "$defs" || keyword == "definitions") {
        for (const auto& [name, definition] : members(value)) rule_for(definition);
      } else if (keyword == "$id") {
        // Further in, it would change what the pointers inside it refer to.
        if (&schema != &outline_.document) outline_.refuse(value, R"(the keyword "$id" is supported only at the top)");
      } else if (std::ranges::find(kAnnotations, keyword) == kAnnotations.end()) {
        read_shape_keyword(keyword, value, shape);
      }
    }
    declare_required_keys(shape);
    if (shape != Shape{}) subschema.own = outline_.add(std::move(shape));
    return subschema;
  }

  void read_shape_keyword(const std::string& keyword, const Json& value, Shape& shape) {
    if (keyword == "type") {
      shape.kinds = types(value);
    } else if (keyword == "minLength") {
      shape.length.least = count(value);
    } else if (keyword == "maxLength") {
      shape.length.most = count(value);
    } else if (keyword == "minItems") {
      shape.item_count.least = count(value);
    } else if (keyword == "maxItems") {
      shape.item_count.most = count(value);
    } else if (keyword == "items") {
      shape.other_items = rule_for(value);
    } else if (keyword == "properties") {
      for (const auto& [key, schema] : members(value)) {
        shape.properties.push_back({grammar_.words.id_of(key), rule_for(schema)});
      }
    } else if (keyword == "required") {
      for (const Json& key : list(value)) shape.required.push_back(grammar_.words.id_of(string(key)));
    } else if (keyword == "additionalProperties") {
      shape.other_properties = rule_for(value);
    } else {
      outline_.refuse(value, "the keyword \"", keyword, "\" is not supported");
    }
  }

  static void declare_required_keys(Shape& shape) {
    sort_without_repeats(shape.required);
    std::vector<Property> undeclared;
    for (const WordId key : shape.required) {
      if (shape.declared(key) == nullptr) undeclared.push_back({key, shape.other_properties});
    }
    shape.properties.insert(shape.properties.end(), undeclared.begin(), undeclared.end());
    std::ranges::sort(shape.properties, {}, &Property::key);
  }

  RuleId constant_rule(const Json& value) { return constant_rules({&value, 1}, value).front(); }

  /// A rule for each array and object, and one for all other values, so that a long enum is one alternative.
  std::vector<RuleId> constant_rules(std::span<const Json> values, const Json& source) {
    std::vector<RuleId> rules;
    Shape scalars{.kinds = 0, .constants = Constants{}};
    for (const Json& value : values) {
      if (value.is_structured()) {
        const ShapeId shape = outline_.add(value.is_array() ? constant_array(value) : constant_object(value));
        rules.push_back(outline_.add(Subschema{&value, shape}));
      } else {
        scalars.kinds |= list_scalar(value, *scalars.constants);
      }
    }
    if (scalars.kinds == 0) return rules;
    auto& [strings, integers, fractions] = *scalars.constants;
    for (auto* listed : {&strings, &integers, &fractions}) sort_without_repeats(*listed);
    rules.push_back(outline_.add(Subschema{&source, outline_.add(std::move(scalars))}));
    return rules;
  }

  /// Returns its kind.
  Kinds list_scalar(const Json& value, Constants& constants) const {
    if (value.is_null()) return kNull;
    if (value.is_boolean()) return value.get<bool>() ? kTrue : kFalse;
    if (value.is_string()) {
      constants.strings.push_back(grammar_.words.id_of(string_of(value)));
      return kString;
    }
    expect(!may_be_rounded(value), value, "a number within the range of 64-bit integers");
    for (const std::string& spelling : spellings_of(value, grammar_.integers_take_point)) {
      (is_whole(value) ? constants.integers : constants.fractions).push_back(grammar_.words.id_of(spelling));
    }
    return is_whole(value) ? kInteger : kFraction;
  }

  Shape constant_array(const Json& array) {
    const auto size = static_cast<std::uint32_t>(array.size());
    Shape shape{.kinds = kArray, .item_count = {size, size}};
    for (const Json& item : items_of(array)) shape.first_items.push_back(constant_rule(item));
    return shape;
  }

  Shape constant_object(const Json& object) {
    Shape shape{.kinds = kObject, .other_properties = kNothing};
    for (const auto& [key, value] : members_of(object)) {
      shape.required.push_back(grammar_.words.id_of(key));
      shape.properties.push_back({shape.required.back(), constant_rule(value)});
    }
    return shape;
  }

  Outline& outline_;
  Grammar& grammar_;
  std::map<const Json*, RuleId> rules_;
  std::vector<RuleId> unread_;
};

}  // namespace lamina::detail::json
