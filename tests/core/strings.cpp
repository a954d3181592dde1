#include <string_view>

#include <doctest/doctest.h>

#include <lamina/core/detail/strings.hpp>

namespace lamina::test {
namespace {

TEST_CASE("trimming takes whole characters, of UTF-8 and of UTF-32") {
  using namespace std::string_view_literals;
  CHECK(detail::trim("\u3000\x1C a\u00A0b\u00E0\u2028\n"sv, detail::is_python_space) == "a\u00A0b\u00E0");
  CHECK(detail::trim("\u3000\x1C a\u200B "sv, detail::is_white_space) == "\x1C a\u200B");
  CHECK((detail::trim(U"\u3000\x1C a\u00E0\u2028\n"sv, detail::is_python_space) == U"a\u00E0"));
  CHECK(detail::trim(" \t\r\n").empty());
  CHECK(detail::trim("\u0122 \"a\"", "\"") == "\u0122 \"a");  // The low byte of U+0122 is a quote.
}

TEST_CASE("trimming stops at bytes that are not UTF-8") {
  for (const std::string_view text : {"a \x80", "\x85 a \xA0", "\xC2", "\x80\x80"}) {
    CHECK(detail::trim(text) == text);
    CHECK(detail::trim(text, detail::is_white_space) == text);
  }
}

}  // namespace
}  // namespace lamina::test
