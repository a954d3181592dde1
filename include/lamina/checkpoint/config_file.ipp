#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <lamina/checkpoint/config_file.hpp>
#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/paths.hpp>

namespace lamina {

/// Places in parsed files, which it keeps alive.
struct ConfigFile::Object {
  struct Layer {
    std::shared_ptr<const detail::JsonFile> file;
    detail::JsonField place;
  };

  std::vector<Layer> layers;  // The object itself, and then the defaults that over() has put under it.

  static Object root_of(std::string_view text, const std::filesystem::path& origin) {
    const auto file = std::make_shared<const detail::JsonFile>(text, origin);
    if (!file->root().is_object()) throw ConfigError(origin, ": expected a JSON object");
    return {{{file, file->root()}}};
  }

  /// The first layer that sets the field, or else the object itself.
  const Layer& layer_of(std::string_view field) const {
    for (const Layer& layer : layers) {
      if (layer.place[field]) return layer;
    }
    return layers.front();
  }

  /// Every accessor ends here, and would take a copy if it were inlined.
  [[gnu::noinline]] detail::JsonField find(std::string_view field) const { return layer_of(field).place[field]; }

  /// An item of a list, or a lone value.
  [[gnu::noinline]] detail::JsonField require(std::string_view field, Index item) const {
    const detail::JsonField value = find(field);
    if (!value) throw ConfigError(value.where(), " is missing");
    return item != kWhole && value.is_list() ? value.item(item) : value;
  }
};

LAMINA_BODY ConfigFile::ConfigFile(Object object) : object_(std::make_shared<const Object>(std::move(object))) {}
LAMINA_BODY ConfigFile::ConfigFile() : ConfigFile(Object{{{nullptr, detail::JsonField("config")}}}) {}
LAMINA_BODY ConfigFile::ConfigFile(const ConfigFile& other) = default;
LAMINA_BODY ConfigFile& ConfigFile::operator=(const ConfigFile& other) = default;
LAMINA_BODY ConfigFile::~ConfigFile() = default;

LAMINA_BODY ConfigFile ConfigFile::read(const std::filesystem::path& path) {
  return ConfigFile(Object::root_of(detail::read_json_text(path), path));
}

LAMINA_BODY ConfigFile ConfigFile::read_optional(const std::filesystem::path& path) {
  return detail::is_present(path) ? read(path) : parse("{}", path);
}

LAMINA_BODY ConfigFile ConfigFile::parse(std::string_view json, const std::filesystem::path& origin) {
  return ConfigFile(Object::root_of(detail::quote_non_finite(json), origin));
}

LAMINA_BODY bool ConfigFile::empty() const {
  for (const Object::Layer& layer : object_->layers) {
    if (layer.place.size() != 0) return false;
  }
  return true;
}

LAMINA_BODY bool ConfigFile::has(std::string_view field) const { return static_cast<bool>(object_->find(field)); }

LAMINA_BODY bool ConfigFile::is_null(std::string_view field) const {
  for (const Object::Layer& layer : object_->layers) {
    if (layer.place.has(field)) return !layer.place[field];
  }
  return false;
}

LAMINA_BODY bool ConfigFile::is_text(std::string_view field) const { return object_->find(field).is_string(); }

LAMINA_BODY bool ConfigFile::is_object(std::string_view field) const { return object_->find(field).is_object(); }

LAMINA_BODY Index ConfigFile::length(std::string_view field) const {
  const detail::JsonField value = object_->find(field);
  return value.is_object() ? 1 : static_cast<Index>(value.size());
}

LAMINA_BODY void ConfigFile::fetch(std::string_view field, Index item, bool& value) const {
  value = object_->require(field, item).flag();
}

LAMINA_BODY void ConfigFile::fetch(std::string_view field, Index item, std::string& value) const {
  value = object_->require(field, item).string();
}

LAMINA_BODY void ConfigFile::fetch(std::string_view field, Index item, double& value) const {
  const detail::JsonField found = object_->require(field, item);
  value = found.number();
  found.expect(std::abs(value) <= std::numeric_limits<float>::max(), "a finite number");
}

LAMINA_BODY void ConfigFile::fetch(std::string_view field, Index item, Index& value) const {
  double number = 0.0;
  fetch(field, item, number);
  object_->require(field, item).expect(number == std::floor(number) && std::abs(number) <= 0x1p53, "a whole number");
  value = static_cast<Index>(number);
}

LAMINA_BODY std::vector<std::vector<TokenId>> ConfigFile::id_lists(std::string_view field) const {
  std::vector<std::vector<TokenId>> lists;
  const detail::JsonField outer = object_->find(field);
  if (!outer) return lists;
  outer.expect(outer.is_list(), "a list of lists of ids");
  outer.for_each_item([&](const detail::JsonField& inner) {
    inner.expect(inner.is_list(), "a list of ids");
    std::vector<TokenId>& ids = lists.emplace_back();
    inner.for_each_item(
        [&](const detail::JsonField& id) { ids.push_back(static_cast<TokenId>(id.integer(0, kMaxSize))); });
  });
  return lists;
}

LAMINA_BODY void ConfigFile::expect_unset(std::string_view field) const {
  const detail::JsonField value = object_->find(field);
  if (value.size() != 0 && value.dump() != "false") value.refuse("lamina does not implement it");
}

LAMINA_BODY void ConfigFile::refuse(std::string_view field, std::string_view reason) const {
  object_->find(field).refuse(reason);
}

LAMINA_BODY ConfigFile ConfigFile::child(std::string_view field) const {
  const detail::JsonField value = object_->find(field);
  value.expect(!value || value.is_object(), "an object");
  return ConfigFile(Object{{{object_->layer_of(field).file, value}}});
}

LAMINA_BODY std::vector<ConfigFile> ConfigFile::children(std::string_view field) const {
  std::vector<ConfigFile> objects;
  const detail::JsonField list = object_->find(field);
  if (list.size() == 0) return objects;
  list.expect(list.is_list(), "a list of objects");
  list.for_each_item([&](const detail::JsonField& item) {
    list.expect(item.is_object(), "a list of objects");
    objects.push_back(ConfigFile(Object{{{object_->layer_of(field).file, item}}}));
  });
  return objects;
}

LAMINA_BODY std::vector<std::string> ConfigFile::names_in(std::string_view field) const {
  const detail::JsonField object = object_->find(field);
  std::vector<std::string> names;
  if (!object) return names;
  for (const std::string& name : object_->layer_of(field).file->keys_in_order(object)) {
    if (object[name]) names.push_back(name);
  }
  return names;
}

LAMINA_BODY ConfigFile ConfigFile::over(const ConfigFile& defaults) const {
  Object merged = *object_;
  for (const Object::Layer& layer : defaults.object_->layers) merged.layers.push_back(layer);
  return ConfigFile(std::move(merged));
}

LAMINA_BODY std::string ConfigFile::where(std::string_view field) const { return object_->find(field).where(); }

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
