#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <lamina/checkpoint/config_file.hpp>
#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/paths.hpp>

namespace lamina {

/// A place in parsed files, which are shared and never copied.
struct ConfigFile::Object {
  struct Document {
    detail::MemberOrder order;
    detail::Json root;

    Document(std::string_view text, const std::filesystem::path& origin)
        : root(detail::parse_json(text, origin, &order)) {}
  };

  struct Layer {
    std::shared_ptr<const Document> document;
    const detail::Json::object_t* members;
  };

  /// A field's value, or null, and the layer that has it.
  struct Found {
    const detail::Json* value = nullptr;
    const Layer* layer = nullptr;
  };

  std::string origin;
  std::string path;           // As "rope_scaling.".
  std::vector<Layer> layers;  // The object itself, and then the defaults that over() has put under it.

  static Object root_of(std::string_view text, const std::filesystem::path& origin) {
    const auto document = std::make_shared<const Document>(text, origin);
    if (!document->root.is_object()) throw ConfigError(origin, ": expected a JSON object");
    return {origin.string(), "", {{document, document->root.get_ptr<const detail::Json::object_t*>()}}};
  }

  Found find(std::string_view field) const {
    for (const Layer& layer : layers) {
      const auto found = layer.members->find(field);
      if (found != layer.members->end() && !found->second.is_null()) return {&found->second, &layer};
    }
    return {};
  }

  /// An item of a list, or a lone value.
  const detail::Json& require(std::string_view field, Index item) const {
    const detail::Json* value = find(field).value;
    if (value == nullptr) throw ConfigError(origin, ": ", path, field, " is missing");
    return item != kWhole && value->is_array() ? (*value->get_ptr<const detail::Json::array_t*>())[item] : *value;
  }

  Object nested(std::string_view name, Found object) const {
    Object inner{origin, detail::concat(path, name, '.'), {}};
    if (object.value != nullptr) {
      inner.layers.push_back({object.layer->document, object.value->get_ptr<const detail::Json::object_t*>()});
    }
    return inner;
  }
};

LAMINA_BODY ConfigFile::ConfigFile(Object object) : object_(std::make_shared<const Object>(std::move(object))) {}
LAMINA_BODY ConfigFile::ConfigFile() : ConfigFile(Object{"config", "", {}}) {}
LAMINA_BODY ConfigFile::ConfigFile(const ConfigFile& other) = default;
LAMINA_BODY ConfigFile& ConfigFile::operator=(const ConfigFile& other) = default;
LAMINA_BODY ConfigFile::~ConfigFile() = default;

LAMINA_BODY ConfigFile ConfigFile::read(const std::filesystem::path& path) {
  return ConfigFile(Object::root_of(detail::read_json_text(path), path));
}

LAMINA_BODY ConfigFile ConfigFile::read_optional(const std::filesystem::path& path) {
  return detail::is_present(path) ? read(path) : ConfigFile(Object{path.string(), "", {}});
}

LAMINA_BODY ConfigFile ConfigFile::parse(std::string_view json, const std::filesystem::path& origin) {
  return ConfigFile(Object::root_of(detail::quote_non_finite(json), origin));
}

LAMINA_BODY bool ConfigFile::empty() const {
  for (const Object::Layer& layer : object_->layers) {
    if (!layer.members->empty()) return false;
  }
  return true;
}

LAMINA_BODY bool ConfigFile::has(std::string_view field) const { return object_->find(field).value != nullptr; }

LAMINA_BODY bool ConfigFile::is_null(std::string_view field) const {
  for (const Object::Layer& layer : object_->layers) {
    if (layer.members->contains(field)) return !has(field);
  }
  return false;
}

LAMINA_BODY bool ConfigFile::is_text(std::string_view field) const {
  return has(field) && object_->find(field).value->is_string();
}

LAMINA_BODY bool ConfigFile::is_object(std::string_view field) const {
  return has(field) && object_->find(field).value->is_object();
}

LAMINA_BODY Index ConfigFile::length(std::string_view field) const {
  const detail::Json* value = object_->find(field).value;
  return value == nullptr ? 0 : value->is_array() ? std::ssize(*value) : 1;
}

LAMINA_BODY void ConfigFile::fetch(std::string_view field, Index item, bool& value) const {
  const auto* found = object_->require(field, item).get_ptr<const bool*>();
  if (found == nullptr) refuse(field, "expected true or false");
  value = *found;
}

LAMINA_BODY void ConfigFile::fetch(std::string_view field, Index item, std::string& value) const {
  const auto* found = object_->require(field, item).get_ptr<const std::string*>();
  if (found == nullptr) refuse(field, "expected a string");
  value = *found;
}

LAMINA_BODY void ConfigFile::fetch(std::string_view field, Index item, double& value) const {
  const detail::Json& found = object_->require(field, item);
  value = found.is_number() ? found.get<double>() : HUGE_VAL;
  if (std::abs(value) > std::numeric_limits<float>::max()) refuse(field, "expected a finite number");
}

LAMINA_BODY void ConfigFile::fetch(std::string_view field, Index item, Index& value) const {
  double number = 0.0;
  fetch(field, item, number);
  if (number != std::floor(number) || std::abs(number) > 0x1p53) refuse(field, "expected a whole number");
  value = static_cast<Index>(number);
}

LAMINA_BODY void ConfigFile::expect_unset(std::string_view field) const {
  const detail::Json* value = object_->find(field).value;
  if (value == nullptr || value->empty() || (value->is_boolean() && !value->get<bool>())) return;
  refuse(field, "lamina does not implement it");
}

LAMINA_BODY void ConfigFile::refuse(std::string_view field, std::string_view reason) const {
  const detail::Json* value = object_->find(field).value;
  const std::string shown = value != nullptr ? value->dump(-1, ' ', true).substr(0, 80) : "not set";
  throw ConfigError(where(field), " is ", shown, "; ", reason);
}

LAMINA_BODY ConfigFile ConfigFile::child(std::string_view field) const {
  if (has(field) && !is_object(field)) refuse(field, "expected an object");
  return ConfigFile(object_->nested(field, object_->find(field)));
}

LAMINA_BODY std::vector<ConfigFile> ConfigFile::children(std::string_view field) const {
  std::vector<ConfigFile> objects;
  const auto [list, layer] = object_->find(field);
  if (list == nullptr || list->empty()) return objects;
  if (!list->is_array()) refuse(field, "expected a list of objects");
  for (const detail::Json& item : *list->get_ptr<const detail::Json::array_t*>()) {
    if (!item.is_object()) refuse(field, "expected a list of objects");
    objects.push_back(ConfigFile(object_->nested(detail::concat(field, '[', objects.size(), ']'), {&item, layer})));
  }
  return objects;
}

LAMINA_BODY std::vector<std::string> ConfigFile::names_in(std::string_view field) const {
  const ConfigFile object = child(field);
  std::vector<std::string> names;
  for (const auto& [document, members] : object.object_->layers) {
    for (const std::string& name : document->order.at(members)) {
      if (object.has(name)) names.push_back(name);
    }
  }
  return names;
}

LAMINA_BODY ConfigFile ConfigFile::over(const ConfigFile& defaults) const {
  Object merged = *object_;
  for (const Object::Layer& layer : defaults.object_->layers) merged.layers.push_back(layer);
  return ConfigFile(std::move(merged));
}

LAMINA_BODY std::string ConfigFile::where(std::string_view field) const {
  return detail::concat(object_->origin, ": ", object_->path, field);
}

LAMINA_BODY std::string_view ConfigFile::spelling(std::initializer_list<std::string_view> fields) const {
  const auto* found = std::find_if(fields.begin(), fields.end(), [&](std::string_view field) { return has(field); });
  return found == fields.end() ? *fields.begin() : *found;
}

LAMINA_BODY Index ConfigFile::size(std::string_view field, std::optional<Index> fallback, Index most) const {
  const auto value = get<Index>(field, fallback);
  if (value < 1 || value > most) refuse(field, detail::concat("expected 1 to ", most));
  return value;
}

LAMINA_BODY double ConfigFile::positive(std::string_view field, std::optional<double> fallback) const {
  const auto value = get<double>(field, fallback);
  if (value <= 0.0) refuse(field, "expected a number above 0");
  return value;
}

LAMINA_BODY std::string ConfigFile::choice(std::string_view field,
                                           std::initializer_list<std::string_view> implemented) const {
  auto value = get<std::string>(field, std::string(*implemented.begin()));
  if (std::find(implemented.begin(), implemented.end(), value) != implemented.end()) return value;
  std::string names;
  for (const std::string_view name : implemented) names += detail::concat(names.empty() ? "" : ", ", '"', name, '"');
  refuse(field, "lamina implements only " + names);
}

}  // namespace lamina
