#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <lamina/core/detail/json.hpp>
#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>
#include <lamina/text/detail/strings.hpp>
#include <lamina/text/detail/vocabulary.hpp>

namespace lamina::text::detail {

/// A value in a JSON file, with the path that errors call it by. An absent value reads as null.
class Field {
 public:
  Field(const Json& root, std::string_view file) : value_(&root), file_(file) {}

  explicit operator bool() const { return value_ != nullptr && !value_->is_null(); }
  bool is_string() const { return *this && value_->is_string(); }
  bool is_list() const { return *this && value_->is_array(); }
  bool has(std::string_view key) const { return *this && value_->contains(key); }

  Field operator[](std::string_view key) const {
    if (*this) expect(value_->is_object(), "an object");
    return {has(key) ? &value_->at(key) : nullptr, file_, concat(path_, path_.empty() ? "" : ".", key)};
  }

  Field item(std::size_t index) const {
    expect(is_list(), "a list");
    return {index < value_->size() ? &value_->at(index) : nullptr, file_, concat(path_, '[', index, ']')};
  }

  /// Calls `visit(item)` for each item of a list.
  template <class Visit>
  void for_each_item(Visit visit) const {
    expect(is_list(), "a list");
    for (std::size_t index = 0; index < value_->size(); ++index) visit(item(index));
  }

  /// Calls `visit(key, value)` for each member of an object.
  template <class Visit>
  void for_each_member(Visit visit) const {
    expect(*this && value_->is_object(), "an object");
    for (auto member = value_->begin(); member != value_->end(); ++member) {
      visit(member.key(), Field(&*member, file_, concat(path_, '.', member.key())));
    }
  }

  const std::string& string() const {
    expect(is_string(), "a string");
    return value_->get_ref<const std::string&>();
  }

  const std::string& filled_string() const {
    expect(!string().empty(), "a string that is not empty");
    return string();
  }

  bool flag(bool fallback) const {
    if (!*this) return fallback;
    expect(value_->is_boolean(), "true or false");
    return value_->get<bool>();
  }

  double number() const {
    expect(*this && value_->is_number(), "a number");
    return value_->get<double>();
  }

  /// A token id or a small count.
  TokenId integer() const {
    if (!*this || !value_->is_number_unsigned() || value_->get<std::uint64_t>() > kMaxTokenId) {
      expect(false, concat("an integer from 0 to ", kMaxTokenId));
    }
    return value_->get<TokenId>();
  }

  std::string where() const { return concat(file_, path_.empty() ? "" : ": ", path_); }

  void expect(bool holds, std::string_view expected) const {
    if (!holds) throw ConfigError(where(), ": expected ", expected, ", found ", shown());
  }

  [[noreturn]] void refuse() const { throw ConfigError(where(), ": ", shown(), " is not implemented"); }

 private:
  Field(const Json* value, std::string_view file, std::string path)
      : value_(value), file_(file), path_(std::move(path)) {}

  std::string shown() const { return value_ == nullptr ? "nothing" : value_->dump(-1, ' ', true).substr(0, 60); }

  const Json* value_;
  std::string_view file_;
  std::string path_;
};

inline bool is_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));  // A broken link is reported later.
}

/// A parsed file, which must outlive its fields.
class JsonFile {
 public:
  enum class Need { required, optional };

  JsonFile(const std::filesystem::path& path, Need need)
      : name_(path.string()), json_(need == Need::required || is_present(path) ? read_json(path) : Json()) {}

  Field root() const { return {json_, name_}; }
  Field operator[](std::string_view key) const { return root()[key]; }

 private:
  std::string name_;
  Json json_;
};

}  // namespace lamina::text::detail
