#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/core/detail/json.hpp>
#include <lamina/core/error.hpp>
#include <lamina/core/function_ref.hpp>
#include <lamina/core/types.hpp>

namespace lamina::detail {

/// A place in a JsonFile, which must outlive it. It copies no value. A place that the file lacks reads as null, and
/// asking for the wrong type throws a ConfigError that names the file, the place and the value.
class JsonField {
 public:
  /// The root of a file that has no content. `file` must outlive it.
  explicit JsonField(std::string_view file) : file_(file) {}

  /// Whether there is a value other than null.
  explicit operator bool() const { return value_ != nullptr && !value_->is_null(); }
  bool is_string() const { return *this && value_->is_string(); }
  bool is_integer() const { return *this && value_->is_number_integer(); }
  bool is_list() const { return *this && value_->is_array(); }
  bool is_object() const { return *this && value_->is_object(); }

  /// Whether this is an object with that member, even a null one.
  bool has(std::string_view key) const;
  /// The items of a list or the members of an object; 0 for null, and 1 for any other value.
  std::size_t size() const;

  /// A member of an object, or of null.
  JsonField operator[](std::string_view key) const;
  /// The place at a path such as "model.type". It is null, and no error, if a value on the way is not an object.
  JsonField probe(std::string_view path) const;
  JsonField item(std::size_t index) const;

  void for_each_item(FunctionRef<void(const JsonField& item)> visit) const;
  /// Goes by the order of the keys, not of the file.
  void for_each_member(FunctionRef<void(const std::string& key, const JsonField& value)> visit) const;

  const std::string& string() const;
  /// A string that is not empty.
  const std::string& filled_string() const;
  bool flag() const;
  bool flag(bool fallback) const { return *this ? flag() : fallback; }
  double number() const;
  /// A whole number from `least` to `most`, which may be spelled with a fraction of zero.
  Index integer(Index least, Index most) const;
  /// The value as JSON text.
  std::string dump() const;

  /// As "path/config.json: rope_scaling.factor".
  std::string where() const;
  [[noreturn]] void refuse(std::string_view reason = "it is not implemented") const;
  /// Refuses the value unless the condition `holds`. `expected` reads as "a list".
  void expect(bool holds, std::string_view expected) const;

 private:
  friend class JsonFile;

  JsonField inner(const Json* value, std::string path) const;
  JsonField member(const Json* value, std::string_view key) const;

  const Json* value_ = nullptr;
  std::string_view file_;
  std::string path_;  // As ": rope_scaling.factor", and empty for the root.
};

/// A parsed file, which stays where it is since its fields point into it.
class JsonFile {
 public:
  enum class Need { required, optional };

  /// An optional file that is absent reads as null.
  JsonFile(const std::filesystem::path& path, Need need);
  /// Parses `text`, and records the order of its members, which would cost too much for a vocabulary.
  JsonFile(std::string_view text, const std::filesystem::path& origin);
  JsonFile(const JsonFile&) = delete;
  JsonFile& operator=(const JsonFile&) = delete;
  ~JsonFile();

  JsonField root() const;
  JsonField operator[](std::string_view key) const { return root()[key]; }

  /// The keys of an object as the text has them, with any repeats. It needs the constructor that records them.
  const std::vector<std::string>& keys_in_order(const JsonField& object) const;

 private:
  std::string name_;
  MemberOrder order_;
  Json json_;
};

}  // namespace lamina::detail

#ifndef LAMINA_COMPILED
#include <lamina/core/detail/json_field.ipp>
#endif
