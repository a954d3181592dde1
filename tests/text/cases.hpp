#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <lamina/core/detail/json.hpp>
#include <lamina/core/types.hpp>

#include "support/files.hpp"

namespace lamina::test {

using detail::Json;
using Ids = std::vector<TokenId>;

inline std::filesystem::path text_fixture(const std::string& name) { return fixture("text") / name; }

/// What the Python libraries gave for one of the tokenizers that fixtures/text/make.py trains.
inline Json text_cases(const std::string& name) { return detail::read_json(text_fixture(name) / "cases.json"); }

/// A copy of a fixture that a test may edit.
struct TokenizerCopy : TempFolder {
  explicit TokenizerCopy(const std::string& name) { std::filesystem::copy(text_fixture(name), path()); }

  void edit(const std::string& file, const std::function<void(Json&)>& change) const {
    Json json = detail::read_json(*this / file);
    change(json);
    write_file(*this / file, json.dump());
  }

  void set(const std::string& file, const std::string& pointer, const Json& value) const {
    edit(file, [&](Json& json) { json[Json::json_pointer(pointer)] = value; });
  }
};

}  // namespace lamina::test
