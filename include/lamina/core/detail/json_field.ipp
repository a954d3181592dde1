#pragma once

#include <cmath>
#include <utility>

#include <lamina/core/detail/json_field.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/paths.hpp>

namespace lamina::detail {

LAMINA_BODY JsonField JsonField::inner(const Json* value, std::string path) const {
  JsonField field(file_);
  field.value_ = value;
  field.path_ = std::move(path);
  return field;
}

LAMINA_BODY JsonField JsonField::member(const Json* value, std::string_view key) const {
  return inner(value, concat(path_, path_.empty() ? ": " : ".", key));
}

LAMINA_BODY bool JsonField::has(std::string_view key) const {
  return is_object() && value_->get_ptr<const Json::object_t*>()->contains(key);
}

LAMINA_BODY std::size_t JsonField::size() const { return *this ? value_->size() : 0; }

LAMINA_BODY JsonField JsonField::operator[](std::string_view key) const {
  if (*this) expect(is_object(), "an object");
  return member(has(key) ? &value_->get_ptr<const Json::object_t*>()->find(key)->second : nullptr, key);
}

LAMINA_BODY JsonField JsonField::probe(std::string_view path) const {
  if (!is_object()) return member(nullptr, path);
  const std::size_t dot = path.find('.');
  return dot == std::string_view::npos ? (*this)[path] : (*this)[path.substr(0, dot)].probe(path.substr(dot + 1));
}

LAMINA_BODY JsonField JsonField::item(std::size_t index) const {
  expect(is_list(), "a list");
  const Json::array_t& items = *value_->get_ptr<const Json::array_t*>();
  return inner(index < items.size() ? &items[index] : nullptr, concat(path_, path_.empty() ? ": [" : "[", index, ']'));
}

LAMINA_BODY void JsonField::for_each_item(FunctionRef<void(const JsonField&)> visit) const {
  expect(is_list(), "a list");
  for (std::size_t index = 0; index < size(); ++index) visit(item(index));
}

LAMINA_BODY void JsonField::for_each_member(FunctionRef<void(const std::string&, const JsonField&)> visit) const {
  expect(is_object(), "an object");
  for (const auto& [key, value] : *value_->get_ptr<const Json::object_t*>()) visit(key, member(&value, key));
}

LAMINA_BODY const std::string& JsonField::string() const {
  expect(is_string(), "a string");
  return *value_->get_ptr<const std::string*>();
}

LAMINA_BODY const std::string& JsonField::filled_string() const {
  expect(!string().empty(), "a string that is not empty");
  return string();
}

LAMINA_BODY bool JsonField::flag() const {
  expect(*this && value_->is_boolean(), "true or false");
  return *value_->get_ptr<const bool*>();
}

LAMINA_BODY double JsonField::number() const {
  expect(*this && value_->is_number(), "a finite number");  // Python's NaN and Infinity have become strings.
  return value_->get<double>();
}

LAMINA_BODY Index JsonField::integer(Index least, Index most) const {
  const double value = *this && value_->is_number() ? number() : HUGE_VAL;
  if (value != std::floor(value) || value < static_cast<double>(least) || value > static_cast<double>(most)) {
    refuse(concat("expected a whole number from ", least, " to ", most));
  }
  return static_cast<Index>(value);
}

LAMINA_BODY std::string JsonField::dump() const { return *this ? value_->dump() : "null"; }

LAMINA_BODY std::string JsonField::where() const { return concat(file_, path_); }

LAMINA_BODY void JsonField::refuse(std::string_view reason) const {
  const std::string shown = *this ? value_->dump(-1, ' ', /*ensure_ascii=*/true).substr(0, 80) : "not set";
  throw ConfigError(where(), path_.empty() ? ": the content is " : " is ", shown, "; ", reason);
}

LAMINA_BODY void JsonField::expect(bool holds, std::string_view expected) const {
  if (!holds) refuse(concat("expected ", expected));
}

LAMINA_BODY JsonFile::JsonFile(const std::filesystem::path& path, Need need)
    : name_(path.string()), json_(need == Need::required || is_present(path) ? read_json(path) : Json()) {}

LAMINA_BODY JsonFile::JsonFile(std::string_view text, const std::filesystem::path& origin)
    : name_(origin.string()), json_(parse_json(text, origin, &order_)) {}

LAMINA_BODY JsonFile::~JsonFile() = default;

LAMINA_BODY JsonField JsonFile::root() const { return JsonField(name_).inner(&json_, {}); }

LAMINA_BODY const std::vector<std::string>& JsonFile::keys_in_order(const JsonField& object) const {
  object.expect(object.is_object(), "an object");
  return order_.at(object.value_->get_ptr<const Json::object_t*>());
}

}  // namespace lamina::detail
