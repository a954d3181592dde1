#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/checkpoint/config_file.hpp>
#include <lamina/core/detail/strings.hpp>

namespace lamina::detail {

/// The quantisation fields of all the places that hold them.
class QuantisationFields {
 public:
  using Spellings = std::initializer_list<std::string_view>;

  explicit QuantisationFields(const std::filesystem::path& folder)
      : places_{ConfigFile::read_optional(folder / "quantize_config.json"),
                ConfigFile::read_optional(folder / "quant_config.json"),
                ConfigFile::read_optional(folder / "config.json").child("quantization_config")} {
    std::erase_if(places_, [](const ConfigFile& place) { return place.empty(); });
  }

  const std::vector<ConfigFile>& places() const { return places_; }

  /// The first value found. With `must_agree`, another value elsewhere is an error.
  template <class T>
  T get(Spellings spellings, T fallback, bool must_agree = false) const {
    std::optional<T> value;
    std::string first_place;
    for (const ConfigFile& place : places_) {
      for (const std::string_view field : spellings) {
        if (!place.has(field)) continue;
        if (!value) {
          value = place.get<T>(field);
          first_place = place.where(field);
        } else if (must_agree && place.get<T>(field) != *value) {
          place.refuse(field, concat("that conflicts with ", first_place, ", which is ", *value));
        }
      }
    }
    return value.value_or(fallback);
  }

 private:
  std::vector<ConfigFile> places_;
};

/// As ConfigFile::choice, for a field that its tools read in any letter case.
inline std::string choice_in_any_case(const ConfigFile& place, std::string_view field,
                                      std::initializer_list<std::string_view> implemented) {
  const std::string value = lower_case(place.get<std::string>(field, ""));
  return std::ranges::find(implemented, value) != implemented.end() ? value : place.choice(field, implemented);
}

}  // namespace lamina::detail
