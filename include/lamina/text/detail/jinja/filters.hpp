#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <lamina/text/detail/jinja/json_writer.hpp>
#include <lamina/text/detail/jinja/list_filters.hpp>
#include <lamina/text/detail/jinja/literals.hpp>

// The filters of strings and numbers, and the table of all.
namespace lamina::text::detail::jinja {

inline std::optional<double> to_real(const Value& value) {
  value.require_defined();
  if (value.is(Kind::string)) return parse_number<double>(value.view());
  return value.is_number() ? std::optional(value.as_real()) : std::nullopt;
}

inline Value to_integer(Call& call) {
  const auto [fallback, given_base] = call.bind(0, "default", "base");
  if (call.self.is_whole()) return Value::integer(call.self.whole);
  if (call.self.is(Kind::string)) {
    const Integer base = given_base.integer_or(10);
    if (base < 2 || base > 36) throw Unsupported("int takes a base from 2 to 36");
    const std::string_view text = call.self.view();
    const auto whole =
        parse_number<Integer>(text.substr(base != 10 && base == base_of(text) ? 2 : 0), static_cast<int>(base));
    if (whole) return Value::integer(*whole);
  }
  const auto real = to_real(call.self);
  return real && std::isfinite(*real) ? Value::integer(truncated(*real)) : fallback.or_else(Value::integer(0));
}

inline Value round_number(Call& call) {
  const auto [precision, given_method] = call.bind(0, "precision", "method");
  const std::string_view method = given_method.absent() ? "common" : given_method.view();
  if (!is_one_of(method, "common ceil floor")) throw Fault("round's method must be common, ceil or floor");
  const Integer places = precision.integer_or(0);
  if (places < 0 || places > 300) throw Unsupported("round takes a precision from 0 to 300");
  const double number = call.self.as_real(), scale = std::pow(10.0, static_cast<double>(places));
  if (method != "common") {
    return Value::real((method == "ceil" ? std::ceil(number * scale) : std::floor(number * scale)) / scale + 0.0);
  }
  if (call.self.is_whole()) return Value::integer(call.self.whole);
  call.budget.spend(static_cast<std::size_t>(places));
  const std::string digits = spell_real(number, std::chars_format::fixed, static_cast<int>(places));
  return Value::real(parse_number<double>(digits).value_or(number));
}

inline Value indent(Call& call) {
  const auto [width, first, blank] = call.bind(0, "width", "first", "blank");
  const Text margin = indentation(width.or_else(Value::integer(4)));
  call.budget.scan(margin.size());
  const Values lines = lines_of(call.budget, Text(call.self.text()).append("\n"), false);
  Text out = first.truth() ? margin : Text();
  for (const Value& line : lines) {
    if (&line != lines.data()) out.append("\n").append(margin, 0, line.truth() || blank.truth() ? kNowhere : 0);
    out.append(line.text());
  }
  return call.like_self(std::move(out));
}

inline Value truncate_text(Call& call) {
  const auto [given_size, kill_words, given_end, leeway] = call.bind(0, "length", "killwords", "end", "leeway");
  Budget& budget = call.budget;
  const Value end = given_end.or_else(Value::constant("..."));
  const Integer size = given_size.integer_or(255), kept = calculate("-", size, Value::count(length(budget, end)).whole);
  if (kept < 0) throw Fault("truncate's length is less than that of its end");
  if (std::cmp_less_equal(length(budget, call.self), calculate("+", size, leeway.integer_or(5)))) return call.self;
  const Text start = slice(budget, call.self, {}, Value::integer(kept)).text();
  return budget.string(start.part(0, kill_words.truth() ? kNowhere : start.view().rfind(' ')).append(end.text()));
}

/// Unlike the method, the filter starts a word only after white space, a hyphen or an opening bracket.
inline Value title_words(Call& call) {
  const Value text = to_string(call.budget, call.alone());
  call.budget.spend(text.text().size() / 2);
  return call.budget.string(in_case(text.text(), [](char32_t last) {
    const bool starts =
        last == kNoCharacter || is_python_space(last) || std::u32string_view(U"-({[<").find(last) != kNowhere;
    return starts ? Case::upper : Case::lower;
  }));
}

inline Value count_words(Call& call) {
  const Value text = to_string(call.budget, call.alone());
  std::size_t count = 0;
  bool inside = false;
  for_each_char(text.view(), [&](std::string_view /*letter*/, char32_t code) {
    const bool was_inside = std::exchange(inside, code == '_' || is_alphanumeric(code));
    count += inside && !was_inside ? 1 : 0;
  });
  return Value::count(count);
}

inline Value format_filter(Call& call) {
  Budget& budget = call.budget;
  Dict named;
  for (const auto& [name, value] : call.arguments.named) budget.set(named, budget.string(Text(name)), value);
  const Value values =
      named.members.empty() ? budget.list(call.arguments.positional, Kind::tuple) : budget.dict(std::move(named));
  return format_percent(budget, to_string(budget, call.self), values);
}

inline const Builtin* find_filter(std::string_view name);

inline Value map_items(Call& call) {
  const Value filter = call.arguments.positional.empty() ? Value() : take_first_argument(call);
  if (call.arguments.positional.size() > kMaxNesting) throw Fault("map has too many arguments");  // Each can be a map.
  Values items = call.self.truth() ? items_of(call.budget, call.self) : Values();
  for (Value& value : items) {
    if (filter.absent()) {
      const auto [path, fallback] = call.bind(1, "attribute", "default");
      value = follow(call.budget, value, path, fallback);
    } else {
      value = run_builtin(find_filter(filter.view()), "filter", {call.budget, filter.view(), value, call.arguments});
    }
  }
  return call.budget.list(std::move(items), Kind::generator);
}

inline const Builtin* find_filter(std::string_view name) {
  static constexpr Builtin filters[] = {
      {"tojson", JsonWriter::filter},
      {"trim lower upper capitalize center",
       [](Call& call) {
         call.self = to_string(call.budget, call.self);
         if (call.name != "center") return call.name == "trim" ? strip(call) : change_case(call);
         call.arguments = {{call.bind(0, "width")[0].or_else(Value::integer(80))}};
         return justify(call);
       }},
      {"string", [](Call& call) { return to_string(call.budget, call.alone()); }},
      {"default d",
       [](Call& call) {
         const auto [fallback, if_false] = call.bind(0, "default_value", "boolean");
         const bool lacking = call.self.is(Kind::undefined) || (if_false.truth() && !call.self.truth());
         return lacking ? fallback.or_else(Value::constant("")) : call.self;
       }},
      {"safe", [](Call& call) { return call.budget.string(to_string(call.budget, call.alone()).text(), true); }},
      {"escape e", [](Call& call) { return to_safe(call.budget, call.alone()); }},
      {"replace",
       [](Call& call) {
         const auto [old, with, most] = call.bind(2, "old", "new", "count");
         Budget& budget = call.budget;
         return budget.string(replaced(budget, to_string(budget, call.self).text(), to_string(budget, old).view(),
                                       to_string(budget, with).text(), most.integer_or(-1)));
       }},
      {"map", map_items},
      {"title", title_words},
      {"indent", indent},
      {"truncate", truncate_text},
      {"wordcount", count_words},
      {"format", format_filter},
      {"int", to_integer},
      {"round", round_number},
      {"float",
       [](Call& call) {
         const auto [fallback] = call.bind(0, "default");
         const auto real = to_real(call.self);
         return real ? Value::real(*real) : fallback.or_else(Value::real(0));
       }},
      {"abs",
       [](Call& call) {
         return calculate("*", call.alone(), Value::integer(std::signbit(call.self.as_real()) ? -1 : 1));
       }},
      {"attr",
       [](Call& call) {
         const Value wanted = call.only("name");
         return own_attribute(call.budget, call.self, wanted).or_else(missing(call.self, wanted));
       }},
  };
  const Builtin* found = find_builtin(filters, name);
  return found != nullptr ? found : find_list_filter(name);
}

}  // namespace lamina::text::detail::jinja
