#include <string>
#include <vector>

#include <doctest/doctest.h>

#include <lamina/checkpoint/config_file.hpp>

#include "support/errors.hpp"

namespace lamina::test {
namespace {

TEST_CASE("a config's errors give the file, the place and the value") {
  const auto file = ConfigFile::parse(R"({"a": {"ids": [1, 2.5], "list": [{"x": NaN}], "off": false}})", "f.json");
  const ConfigFile a = file.child("a");
  check_error<ConfigError>([&] { a.list<Index>("ids"); }, {"f.json: a.ids[1] is 2.5; expected a whole number"});
  check_error<ConfigError>([&] { a.get<bool>("ids"); }, {"f.json: a.ids is [1,2.5]; expected true or false"});
  check_error<ConfigError>([&] { a.children("ids"); }, {"a.ids is [1,2.5]; expected a list of objects"});
  check_error<ConfigError>([&] { a.children("list")[0].get<double>("x"); }, {"a.list[0].x", "a finite number"});
  check_error<ConfigError>([&] { a.child("absent").size("n"); }, {"f.json: a.absent.n is missing"});
  check_error<ConfigError>([&] { a.refuse("absent", "why"); }, {"f.json: a.absent is not set; why"});
  check_error<ConfigError>([&] { a.names_in("off"); }, {"a.off is false; expected an object"});
  check_error<ConfigError>([&] { a.expect_unset("ids"); }, {"a.ids", "does not implement"});
  CHECK_NOTHROW(a.expect_unset("off"));
  CHECK(file.where("") == "f.json: ");
}

TEST_CASE("a config over defaults outlives both, and names the file that set a field") {
  const ConfigFile merged =
      ConfigFile::parse(R"({"own": 1, "null": null, "both": 2})", "own.json")
          .over(ConfigFile::parse(R"({"both": 3, "null": 4, "table": {"z": 1, "gone": null, "a": 2}})", "other.json"));
  CHECK(merged.size("both") == 2);
  CHECK(merged.size("null") == 4);
  CHECK(merged.names_in("table") == std::vector<std::string>{"z", "a"});
  CHECK(merged.child("table").is_null("gone"));
  CHECK(merged.where("null") == "other.json: null");
  CHECK(merged.where("absent") == "own.json: absent");
  CHECK(ConfigFile().over(ConfigFile()).empty());
}

TEST_CASE("the order of names is that of their own object, whatever else has its name") {
  const auto file = ConfigFile::parse(R"({"other": {"t": {"a": 1, "z": 1}}, "t": {"old": {"a": 1}},
                                          "t": {"z": [{"k": 1}], /* "a": { */ "m": {"a": 1}, "a": 2}})");
  CHECK(file.names_in("t") == std::vector<std::string>{"z", "m", "a"});
  CHECK(file.child("other").names_in("t") == std::vector<std::string>{"a", "z"});
}

TEST_CASE("JSON may be 64 levels deep, and brackets in strings and comments do not count") {
  const auto nested = [](std::size_t lists, const std::string& inside) {
    return ConfigFile::parse("{\"a\":" + std::string(lists, '[') + inside + std::string(lists, ']') + "}", "f.json");
  };
  CHECK(nested(63, R"("[{" /* [{ */)").has("a"));
  check_error<FileError>([&] { nested(64, ""); }, {"f.json", "deeper than 64"});
  check_error<FileError>([&] { nested(63, "{}"); }, {"f.json", "deeper than 64"});
  check_error<FileError>([&] { nested(1, "1e999"); }, {"f.json", "not valid JSON", "1e999"});
  check_error<FileError>([] { ConfigFile::parse("{} {}", "f.json"); }, {"f.json", "not valid JSON", "end of input"});
}

}  // namespace
}  // namespace lamina::test
