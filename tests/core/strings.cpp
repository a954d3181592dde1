#include <string>
#include <string_view>

#include <doctest/doctest.h>

#include <lamina/core/detail/strings.hpp>
#include <lamina/core/notice.hpp>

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

TEST_CASE("printable text keeps every character but controls, and errors and notices are printable") {
  using namespace std::string_view_literals;
  CHECK(printable("é\t\u0939\r\n\\x1b\n\uFFFD") == "é\t\u0939\r\n\\x1b\n\uFFFD");
  CHECK(printable("\x1B[2J\0\r\x7F\u009B\x9B\xE0\xA4"sv) == R"(\x1b[2J\x00\x0d\x7f\xc2\x9b\x9b\xe0\xa4)");
  CHECK(std::string_view(FileError("a\0b"sv, ": \a").what()) == R"(a\x00b: \x07)");
  std::string told;
  detail::tell([&](std::string_view line) { told = line; }, "key \x1B", 1);
  CHECK(told == R"(key \x1b1)");
}

}  // namespace
}  // namespace lamina::test
