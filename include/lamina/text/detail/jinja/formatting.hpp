#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <lamina/text/detail/jinja/call.hpp>
#include <lamina/text/detail/jinja/printing.hpp>

// Python's `%` and str.format.
namespace lamina::text::detail::jinja {

inline Integer truncated(double number) {
  if (!fits_integer(number)) throw Fault("the number ", spell_real(number), " does not fit in an integer of 64 bits");
  return static_cast<Integer>(number);
}

inline std::string spell_real(double number, std::chars_format format, int precision) {
  std::string digits(static_cast<std::size_t>(precision) + 320, ' ');
  const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), number, format, precision).ptr;
  return digits.substr(0, static_cast<std::size_t>(end - digits.data()));
}

/// Fills `text` up to `width` characters. It goes to the left ('<'), the right ('>') or the middle ('^').
inline Text padded(const Text& text, Integer width, char align, const Text& fill) {
  const auto size = static_cast<Integer>(count_characters(text.view()));
  const auto room = static_cast<std::size_t>(std::max(width, size) - size);
  const std::size_t before = align == '<' ? 0 : align == '>' ? room : room / 2;
  return fill.repeated(before).append(text).append(fill.repeated(room - before));
}

/// How one value is to be written. The two syntaxes share `[+ ][0][width][.precision][type]`.
struct Field {
  char fill = ' ', align = 0, sign = 0, type = 0;
  int width = 0, precision = -1;
  Author author = Author::markup;  ///< Of `fill`.

  /// Removes the first character of `rest` and returns it, if it is one of `wanted`.
  static char take(std::string_view& rest, std::string_view wanted) {
    if (rest.empty() || wanted.find(rest[0]) == kNowhere) return 0;
    return std::exchange(rest, rest.substr(1))[0];
  }

  static int take_number(std::string_view& rest) {
    int number = 0;
    while (const char digit = take(rest, "0123456789")) {
      number = 10 * number + digit - '0';
      if (number > 10000) throw Fault("a number in a format is above the limit of 10000");
    }
    return number;
  }

  void read(std::string_view& rest) {
    sign = take(rest, "+ ");
    if (take(rest, "0") != 0) fill = '0';
    width = take_number(rest);
    if (take(rest, ".") != 0) precision = take_number(rest);
    type = take(rest, "srdixofeg");
  }

  Text write(Budget& budget, const Value& value) const {
    budget.scan(static_cast<std::size_t>(width) + static_cast<std::size_t>(std::max(precision, 0)));
    const Text filler(std::string(1, fill), author);
    if (type == 's' || type == 'r' || (type == 0 && !value.is_number())) {
      Text text = type == 'r' ? Text() : to_string(budget, value).text();
      if (type == 'r') write_repr(budget, value, text);
      budget.scan(text.size());
      if (precision >= 0) text = text.part(0, offset_of(text.view(), static_cast<std::size_t>(precision)));
      return padded(text, width, align == 0 ? '<' : align, filler);
    }
    std::string digits = spell(budget, value);
    if (sign != 0 && digits[0] != '-') digits.insert(0, 1, sign);
    if (fill != '0' || align != 0) return padded(Text(digits), width, align == 0 ? '>' : align, filler);
    const std::size_t lead = digits.find_first_not_of("+- ");
    const Text number = padded(Text(digits.substr(lead)), width - static_cast<int>(lead), '>', filler);
    return Text(digits.substr(0, lead)).append(number);
  }

 private:
  std::string spell(Budget& budget, const Value& value) const {
    if (type == 'f' || type == 'e' || type == 'g') {
      using Format = std::chars_format;
      const Format format = type == 'f' ? Format::fixed : type == 'e' ? Format::scientific : Format::general;
      return spell_real(value.as_real(), format, precision < 0 ? 6 : precision);
    }
    if (precision >= 0) throw Unsupported("a precision is implemented only with the format types s, f, e and g");
    if (type == 0) return std::string(to_string(budget, value).view());
    const Integer whole = value.is(Kind::real) ? truncated(value.fraction) : value.as_integer();
    std::array<char, 32> digits{};
    const int base = type == 'x' ? 16 : type == 'o' ? 8 : 10;
    return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), whole, base).ptr};
  }
};

/// `pattern % values`.
inline Value format_percent(Budget& budget, const Value& pattern, const Value& values) {
  if (pattern.safe) throw Unsupported("formatting a string that is marked safe is not implemented");
  const Values items = values.is(Kind::tuple) ? values.items() : Values{values};
  const Text& text = pattern.text();
  budget.spend(text.size() + items.size());
  Text out;
  std::size_t used = 0;
  for (std::string_view rest = text.view(); !rest.empty();) {
    const std::string_view here = rest.substr(0, 1);
    rest.remove_prefix(1);
    if (here != "%" || Field::take(rest, "%") != 0) {
      out.append(text.part(here));
      continue;
    }
    const Value* value = nullptr;
    if (const std::size_t end = rest.starts_with('(') ? rest.find(')') : kNowhere; end != kNowhere) {
      value = budget.find(values.dict(), Value::constant(rest.substr(1, end - 1)));
      rest.remove_prefix(end + 1);
    } else if (used < items.size()) {
      value = &items[used++];
    }
    if (value == nullptr) throw Fault("the format string lacks an argument");
    Field field{.align = Field::take(rest, "-") != 0 ? '<' : '\0'};
    field.read(rest);
    if (field.type == 0) throw Unsupported("this % format is not implemented");
    const bool is_text = field.type == 's' || field.type == 'r';
    if (is_text || field.align != 0) field.fill = ' ';
    if (is_text && field.align == 0) field.align = '>';
    out.append(field.write(budget, *value));
  }
  if (used < items.size() && !values.is(Kind::dict)) throw Fault("the format string has too many arguments");
  return budget.string(std::move(out));
}

/// The argument that a field of str.format names. `next` counts the fields that name none.
inline const Value& format_argument(const Call& call, std::string_view name, std::size_t& next) {
  if (name.find_first_of(".[{") != kNowhere) throw Unsupported("a format field can only name an argument");
  call.budget.spend(call.arguments.named.size());
  for (const auto& [keyword, value] : call.arguments.named) {
    if (keyword == name) return value;
  }
  const std::size_t at = name.empty() ? next++ : static_cast<std::size_t>(Field::take_number(name));
  if (!name.empty() || at >= call.arguments.positional.size()) throw Fault("the format string lacks an argument");
  return call.arguments.positional[at];
}

/// str.format.
inline Value format_braces(Call& call) {
  if (call.self.safe) throw Unsupported("formatting a string that is marked safe is not implemented");
  const Text& text = call.self.text();
  call.budget.spend(text.size());
  Text out;
  std::size_t next = 0;
  for (std::string_view rest = text.view(); !rest.empty();) {
    const std::string_view here = rest.substr(0, 1);
    rest.remove_prefix(1);
    if ((here != "{" && here != "}") || Field::take(rest, here) != 0) {
      out.append(text.part(here));
      continue;
    }
    const std::size_t end = rest.find('}');
    if (here == "}" || end == kNowhere) throw Fault("the format string has a single '", here, "'");
    std::string_view spec = std::exchange(rest, rest.substr(end + 1)).substr(0, end);
    const std::string_view name = spec.substr(0, spec.find_first_of("!:"));
    spec.remove_prefix(name.size());
    Value value = format_argument(call, name, next);
    if (Field::take(spec, "!") != 0) {
      const char conversion = Field::take(spec, "sr");
      if (conversion == 0) throw Unsupported("this conversion in a format field is not implemented");
      value = call.budget.string(Field{.type = conversion}.write(call.budget, value));
    }
    Field field;
    if (Field::take(spec, ":") != 0) {
      if (spec.size() > 1 && contains("<>^", spec.substr(1, 1))) {
        field.author = text.part(spec).author(0);
        field.fill = std::exchange(spec, spec.substr(1))[0];
      }
      field.align = Field::take(spec, "<>^");
      field.read(spec);
    }
    if (!spec.empty()) throw Unsupported("the format option '", spec, "' is not implemented");
    out.append(field.write(call.budget, value));
  }
  return call.budget.string(std::move(out));
}

}  // namespace lamina::text::detail::jinja
