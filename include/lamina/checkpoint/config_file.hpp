#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <filesystem>
#include <initializer_list>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/core/detail/json.hpp>
#include <lamina/core/types.hpp>

namespace lamina {

template <class T>
concept ConfigValue =
    std::same_as<T, bool> || std::same_as<T, Index> || std::same_as<T, double> || std::same_as<T, std::string>;

/// An object in a JSON config. A null field counts as absent, unknown fields are ignored, and every error names the
/// file and the field.
class ConfigFile {
 public:
  static constexpr Index kMaxSize = Index{1} << 24;
  static constexpr Index kMaxLayers = 4096;

  /// An object with no fields.
  ConfigFile() = default;

  static ConfigFile read(const std::filesystem::path& path) { return {detail::read_json_text(path), path}; }

  /// Empty if there is no such file.
  static ConfigFile read_optional(const std::filesystem::path& path) {
    std::error_code ignored;
    return std::filesystem::exists(std::filesystem::symlink_status(path, ignored)) ? read(path) : parse("{}", path);
  }

  /// `origin` stands for the file in errors.
  static ConfigFile parse(std::string_view json, const std::filesystem::path& origin = "config") {
    return {detail::quote_non_finite(json), origin};
  }

  bool empty() const { return object_.empty(); }
  bool has(std::string_view field) const { return lookup(field) != nullptr; }
  bool is_null(std::string_view field) const { return object_.contains(field) && !has(field); }
  bool is_text(std::string_view field) const { return has(field) && lookup(field)->is_string(); }
  bool is_object(std::string_view field) const { return has(field) && lookup(field)->is_object(); }

  /// The first of several spellings that is present, or else the first.
  std::string_view spelling(std::initializer_list<std::string_view> fields) const {
    const auto* found = std::find_if(fields.begin(), fields.end(), [&](std::string_view field) { return has(field); });
    return found == fields.end() ? *fields.begin() : *found;
  }

  /// Without a fallback the field is required.
  template <ConfigValue T>
  T get(std::string_view field, std::optional<T> fallback = std::nullopt) const {
    if (has(field)) return convert<T>(field, *lookup(field));
    if (!fallback) throw ConfigError(where(field), " is missing");
    return *fallback;
  }

  /// A list, of which a lone value is one and an absent field an empty one.
  template <ConfigValue T>
  std::vector<T> list(std::string_view field) const {
    std::vector<T> values;
    if (!has(field)) return values;
    if (!lookup(field)->is_array()) return {get<T>(field)};
    for (const detail::Json& item : *lookup(field)) values.push_back(convert<T>(field, item));
    return values;
  }

  /// A whole number from 1 to `most`.
  Index size(std::string_view field, std::optional<Index> fallback = std::nullopt, Index most = kMaxSize) const {
    const auto value = get<Index>(field, fallback);
    if (value < 1 || value > most) refuse(field, detail::concat("expected 1 to ", most));
    return value;
  }

  /// A number above 0.
  double positive(std::string_view field, std::optional<double> fallback = std::nullopt) const {
    const auto value = get<double>(field, fallback);
    if (value <= 0.0) refuse(field, "expected a number above 0");
    return value;
  }

  /// One of `implemented`, whose first is the default.
  std::string choice(std::string_view field, std::initializer_list<std::string_view> implemented) const {
    auto value = get<std::string>(field, std::string(*implemented.begin()));
    if (std::find(implemented.begin(), implemented.end(), value) != implemented.end()) return value;
    std::string names;
    for (const std::string_view name : implemented) names += detail::concat(names.empty() ? "" : ", ", '"', name, '"');
    refuse(field, "lamina implements only " + names);
  }

  /// Refuses any other value; an absent field passes.
  template <ConfigValue T>
  void expect(std::string_view field, const T& implemented) const {
    if (get<T>(field, implemented) != implemented)
      refuse(field, detail::concat("lamina implements only ", implemented));
  }

  /// Refuses anything but false, null, or an empty list or object.
  void expect_unset(std::string_view field) const {
    const detail::Json* value = lookup(field);
    if (value != nullptr && !value->empty() && *value != false) refuse(field, "lamina does not implement it");
  }

  [[noreturn]] void refuse(std::string_view field, std::string_view reason) const {
    const std::string shown = has(field) ? lookup(field)->dump(-1, ' ', true).substr(0, 80) : "not set";
    throw ConfigError(where(field), " is ", shown, "; ", reason);
  }

  /// A nested object; empty if absent.
  ConfigFile child(std::string_view field) const {
    if (has(field) && !is_object(field)) refuse(field, "expected an object");
    return nested(field, has(field) ? *lookup(field) : detail::Json::object());
  }

  /// A list of objects; empty if absent.
  std::vector<ConfigFile> children(std::string_view field) const {
    std::vector<ConfigFile> objects;
    if (!has(field)) return objects;
    for (const detail::Json& item : *lookup(field)) {
      if (!lookup(field)->is_array() || !item.is_object()) refuse(field, "expected a list of objects");
      objects.push_back(nested(detail::concat(field, '[', objects.size(), ']'), item));
    }
    return objects;
  }

  /// The names in a nested object, in file order.
  std::vector<std::string> names_in(std::string_view field) const {
    const ConfigFile object = child(field);
    std::vector<std::string> names = detail::member_names(*text_, field);
    std::erase_if(names, [&](const std::string& name) { return !object.has(name); });
    return names;
  }

  /// This object, with the fields that it lacks taken from `defaults`.
  ConfigFile over(const ConfigFile& defaults) const {
    ConfigFile merged = *this;
    for (const auto& [field, value] : defaults.object_.items()) {
      if (!has(field)) merged.object_[field] = value;
    }
    return merged;
  }

  /// As "path/config.json: rope_scaling.factor".
  std::string where(std::string_view field) const { return detail::concat(origin_, ": ", path_, field); }

 private:
  ConfigFile(std::string text, std::filesystem::path origin)
      : text_(std::make_shared<const std::string>(std::move(text))),
        origin_(std::move(origin)),
        object_(detail::parse_json(*text_, origin_)) {
    if (!object_.is_object()) throw ConfigError(origin_, ": expected a JSON object");
  }

  ConfigFile nested(std::string_view name, const detail::Json& object) const {
    ConfigFile inner;
    inner.text_ = text_;
    inner.origin_ = origin_;
    inner.path_ = detail::concat(path_, name, '.');
    inner.object_ = object;
    return inner;
  }

  const detail::Json* lookup(std::string_view field) const {
    const auto found = object_.find(field);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
  }

  template <class T>
  T convert(std::string_view field, const detail::Json& value) const {
    if constexpr (std::same_as<T, bool>) {
      if (!value.is_boolean()) refuse(field, "expected true or false");
    } else if constexpr (std::same_as<T, std::string>) {
      if (!value.is_string()) refuse(field, "expected a string");
    } else {
      const double number = value.is_number() ? value.get<double>() : HUGE_VAL;
      if (std::abs(number) > std::numeric_limits<float>::max()) refuse(field, "expected a finite number");
      const bool whole = number == std::floor(number) && std::abs(number) <= 0x1p53;
      if (std::same_as<T, Index> && !whole) refuse(field, "expected a whole number");
    }
    return value.get<T>();
  }

  std::shared_ptr<const std::string> text_ = std::make_shared<const std::string>();
  std::filesystem::path origin_ = "config";
  std::string path_;
  detail::Json object_ = detail::Json::object();
};

}  // namespace lamina
