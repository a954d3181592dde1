#pragma once

#include <concepts>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/core/error.hpp>
#include <lamina/core/types.hpp>

namespace lamina {

/// The types that a field can be read as.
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
  ConfigFile();
  // There is no move, so that no ConfigFile is left without an object.
  ConfigFile(const ConfigFile& other);
  ConfigFile& operator=(const ConfigFile& other);
  ~ConfigFile();

  /// Takes comments, UTF-16, and Python's bare NaN and Infinity too.
  static ConfigFile read(const std::filesystem::path& path);

  /// Empty if there is no such file.
  static ConfigFile read_optional(const std::filesystem::path& path);

  /// `origin` stands for the file in errors.
  static ConfigFile parse(std::string_view json, const std::filesystem::path& origin = "config");

  bool empty() const;
  bool has(std::string_view field) const;
  bool is_null(std::string_view field) const;  ///< Even if a file under this one has a value for it.
  bool is_text(std::string_view field) const;
  bool is_object(std::string_view field) const;

  /// The first of several spellings that is present, or else the first.
  std::string_view spelling(std::initializer_list<std::string_view> fields) const;

  /// Without a fallback the field is required.
  template <ConfigValue T>
  T get(std::string_view field, std::optional<T> fallback = std::nullopt) const {
    if (fallback && !has(field)) return *fallback;
    T value{};
    fetch(field, kWhole, value);
    return value;
  }

  /// A list, of which a lone value is one and an absent field an empty one.
  template <ConfigValue T>
  std::vector<T> list(std::string_view field) const {
    std::vector<T> values;
    for (Index item = 0, count = length(field); item < count; ++item) {
      T value{};
      fetch(field, item, value);
      values.push_back(std::move(value));
    }
    return values;
  }

  /// A list of lists of token ids; empty if absent.
  std::vector<std::vector<TokenId>> id_lists(std::string_view field) const;

  /// A whole number from 1 to `most`.
  Index size(std::string_view field, std::optional<Index> fallback = std::nullopt, Index most = kMaxSize) const;

  /// A number above 0.
  double positive(std::string_view field, std::optional<double> fallback = std::nullopt) const;

  /// One of `implemented`, whose first is the default.
  std::string choice(std::string_view field, std::initializer_list<std::string_view> implemented) const;

  /// Refuses any other value; an absent field passes.
  template <ConfigValue T>
  void expect(std::string_view field, const T& implemented) const {
    if (get<T>(field, implemented) != implemented)
      refuse(field, detail::concat("lamina implements only ", implemented));
  }

  /// Refuses anything but false, null, or an empty list or object.
  void expect_unset(std::string_view field) const;

  /// Throws a ConfigError that gives the file, the field, its value and `reason`.
  [[noreturn]] void refuse(std::string_view field, std::string_view reason) const;

  /// A nested object; empty if absent.
  ConfigFile child(std::string_view field) const;

  /// A list of objects; empty if absent.
  std::vector<ConfigFile> children(std::string_view field) const;

  /// The names in a nested object, in file order.
  std::vector<std::string> names_in(std::string_view field) const;

  /// This object, with the fields that it lacks taken from `defaults`.
  ConfigFile over(const ConfigFile& defaults) const;

  /// As "path/config.json: rope_scaling.factor".
  std::string where(std::string_view field) const;

 private:
  struct Object;

  /// In place of an item's number: the field itself.
  static constexpr Index kWhole = -1;

  explicit ConfigFile(Object object);

  Index length(std::string_view field) const;
  void fetch(std::string_view field, Index item, bool& value) const;
  void fetch(std::string_view field, Index item, Index& value) const;
  void fetch(std::string_view field, Index item, double& value) const;
  void fetch(std::string_view field, Index item, std::string& value) const;

  std::shared_ptr<const Object> object_;
};

}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/checkpoint/config_file.ipp>
#endif
