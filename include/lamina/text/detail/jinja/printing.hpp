#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <string>
#include <string_view>

#include <lamina/text/detail/jinja/budget.hpp>
#include <lamina/text/detail/jinja/characters.hpp>

// Python's str() and repr().
namespace lamina::text::detail::jinja {

/// The fewest digits that give the number back, with an exponent outside 1e-4 to 1e16.
inline std::string spell_real(double number) {
  if (std::isnan(number)) return "nan";
  const bool fixed = number == 0 || (std::abs(number) >= 1e-4 && std::abs(number) < 1e16);
  std::array<char, 40> digits{};
  const auto format = fixed ? std::chars_format::fixed : std::chars_format::scientific;
  const std::string text(digits.data(),
                         std::to_chars(digits.data(), digits.data() + digits.size(), number, format).ptr);
  return fixed && !contains(text, ".") ? text + ".0" : text;
}

inline void write_quoted(const Text& text, Text& out) {
  const std::string_view quote = contains(text.view(), "'") && !contains(text.view(), "\"") ? "\"" : "'";
  const Text inside = text.rewritten([&](std::string& piece, char32_t code, std::size_t /*at*/) {
    if (const std::size_t which = std::u32string_view(U"\n\r\t\\").find(code); which != kNowhere) {
      piece += {'\\', "nrt\\"[which]};
    } else if (is_printable(code)) {
      if (code == static_cast<char32_t>(quote[0])) piece += '\\';
      append_char(piece, code);
    } else {
      const std::size_t size = code < 0x100 ? 0 : code < 0x10000 ? 1 : 2;
      append_escape(piece, "xuU"[size], code, 2 << size);
    }
  });
  out.append(quote).append(inside).append(quote);
}

inline void write_repr(Budget& budget, const Value& value, Text& out) {
  budget.spend(2);
  std::string_view comma;
  if (value.is(Kind::string)) {
    budget.spend(value.text().size() / 2);
    write_quoted(value.text(), out.append(value.safe ? "Markup(" : ""));
    out.append(value.safe ? ")" : "");
  } else if (value.is_sequence()) {
    out.append(value.is(Kind::list) ? "[" : "(");
    for (const Value& item : value.items()) write_repr(budget, item, out.append(std::exchange(comma, ", ")));
    out.append(value.is(Kind::list) ? "]" : value.items().size() == 1 ? ",)" : ")");
  } else if (value.is(Kind::dict)) {
    out.append("{");
    for (const auto& [key, member] : value.dict().members) {
      write_repr(budget, key, out.append(std::exchange(comma, ", ")));
      write_repr(budget, member, out.append(": "));
    }
    out.append("}");
  } else if (value.is_number()) {
    const std::string digits = value.is(Kind::real) ? spell_real(value.fraction) : concat(value.whole);
    out.append(!value.is(Kind::boolean) ? digits : value.truth() ? "True" : "False");
  } else if (value.is(Kind::none) || value.is(Kind::undefined)) {
    out.append(value.is(Kind::none) ? "None" : "Undefined");
  } else {
    throw Fault("cannot print a ", value.type());  // Python would give the name of a class, and often an address.
  }
}

/// `value` as a string value. An undefined one is empty.
inline Value to_string(Budget& budget, const Value& value) {
  if (value.is(Kind::string)) return value;
  Text text;
  if (!value.is(Kind::undefined)) write_repr(budget, value, text);
  return budget.string(std::move(text));
}

/// The `escape` filter.
inline Value to_safe(Budget& budget, const Value& value) {
  if (value.safe) return value;
  const Value text = to_string(budget, value);
  budget.spend(text.text().size() / 2);
  return budget.string(escaped_for_html(text.text()), true);
}

}  // namespace lamina::text::detail::jinja
