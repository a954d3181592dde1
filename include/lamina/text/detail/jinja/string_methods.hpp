#pragma once

#include <algorithm>
#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include <lamina/text/detail/jinja/formatting.hpp>
#include <lamina/text/detail/jinja/sequences.hpp>

// The methods of Python's str. Where names share a function, it tells them apart by `call.name`.
namespace lamina::text::detail::jinja {

inline Value strip(Call& call) {
  const auto [characters] = call.bind(0, "chars");
  std::set<char32_t> unwanted;
  if (characters.given()) for_each_char(characters.view(), [&](auto, char32_t code) { unwanted.insert(code); });
  const bool spaces = !characters.given();
  const auto drop = [&](char32_t code) { return spaces ? is_python_space(code) : unwanted.contains(code); };
  std::string_view kept = call.self.view();
  if (call.name != "rstrip") kept = trim_start(kept, drop);
  if (call.name != "lstrip") kept = trim_end(kept, drop);
  return call.like_self(call.self.text().part(kept));
}

/// Where the first or the last `wanted` starts in `text`, in linear time.
inline std::size_t search(std::string_view text, std::string_view wanted, bool last) {
  if (!last) return find_bytes(text, wanted);
  // Windows that double in size keep the cost in proportion to the distance from the end.
  const std::string backwards(wanted.rbegin(), wanted.rend());
  for (std::size_t size = 2 * wanted.size() + 16;; size *= 2) {
    const std::string tail(text.rbegin(), text.rbegin() + static_cast<std::ptrdiff_t>(std::min(size, text.size())));
    if (const std::size_t at = find_bytes(tail, backwards); at != kNowhere) return text.size() - at - wanted.size();
    if (size >= text.size()) return kNowhere;
  }
}

inline Value split(Call& call) {
  const auto [separator, most] = call.bind(0, "sep", "maxsplit");
  if (separator.given() && separator.view().empty()) throw Fault("the separator is empty");
  const bool backwards = call.name == "rsplit";
  const auto skip = [&](std::string_view text, auto drop) {
    return backwards ? trim_end(text, drop) : trim_start(text, drop);
  };
  Values parts;
  std::string_view rest = call.self.view();
  for (Integer left = std::max<Integer>(most.integer_or(-1), -1);; --left) {
    std::string_view part;
    if (separator.given()) {
      const std::size_t at = left == 0 ? kNowhere : search(rest, separator.view(), backwards);
      if (at == kNowhere) break;
      part = rest.substr(0, at);
      rest.remove_prefix(at + separator.view().size());
      if (backwards) std::swap(part, rest);
    } else {
      rest = skip(rest, is_python_space);
      if (left == 0 || rest.empty()) break;
      const std::string_view beyond = skip(rest, [](char32_t code) { return !is_python_space(code); });
      part = rest.substr(backwards ? beyond.size() : 0, rest.size() - beyond.size());
      rest = beyond;
    }
    parts.push_back(call.like_self(call.self.text().part(part)));
  }
  if (separator.given() || !rest.empty()) parts.push_back(call.like_self(call.self.text().part(rest)));
  if (backwards) std::reverse(parts.begin(), parts.end());
  return call.budget.list(std::move(parts));
}

inline Values lines_of(Budget& budget, const Text& text, bool keep_ends) {
  constexpr std::u32string_view breaks = U"\n\r\v\f\x1C\x1D\x1E\x85\u2028\u2029";
  Values lines;
  for (std::string_view rest = text.view(); !rest.empty();) {
    const std::string_view end = trim_start(rest, [&](char32_t code) { return breaks.find(code) == kNowhere; });
    const std::size_t mark = end.empty() ? 0 : end.starts_with("\r\n") ? 2 : first_char(end).size;
    lines.push_back(budget.string(text.part(rest.substr(0, rest.size() - end.size() + (keep_ends ? mark : 0)))));
    rest = end.substr(mark);
  }
  return lines;
}

inline Value partition(Call& call) {
  const Value separator = call.only("sep");
  if (separator.view().empty()) throw Fault("the separator is empty");
  const Text& text = call.self.text();
  const bool last = call.name == "rpartition";
  const std::size_t at = search(text.view(), separator.view(), last);
  const std::size_t begin = at != kNowhere ? at : last ? 0 : text.size();
  const std::size_t end = begin + (at != kNowhere ? separator.view().size() : 0);
  return call.budget.list(
      {call.like_self(text.part(0, begin)), call.like_self(text.part(begin, end)), call.like_self(text.part(end))},
      Kind::tuple);
}

/// Replaces the first `most` of `old`, or all if that is negative.
inline Text replaced(Budget& budget, const Text& text, std::string_view old, const Text& with, Integer most) {
  Text out;
  std::size_t done = 0, from = 0;
  for (Integer count = 0; count != most && from <= text.size(); ++count) {
    const std::size_t found = find_bytes(text.view().substr(from), old);
    if (found == kNowhere) break;
    budget.spend();
    out.append(text, done, from + found).append(with);
    from = done = from + found + old.size();
    if (old.empty()) from += from < text.size() ? first_char(text.view().substr(from)).size : 1;
  }
  return out.append(text, done);
}

/// The methods that look for something between two optional bounds.
inline Value look_for(Call& call) {
  const auto [wanted, start, end] = call.bind(1, "sub", "start", "end");
  Budget& budget = call.budget;
  const Value window = start.given() || end.given() ? slice(budget, call.self, start, end) : call.self;
  const std::string_view text = window.view();
  if (call.name.ends_with("swith")) {
    for (const Value& affix : wanted.is(Kind::tuple) ? wanted.items() : Values{wanted}) {
      budget.scan(affix.view().size());
      const bool found = call.name == "endswith" ? text.ends_with(affix.view()) : text.starts_with(affix.view());
      if (found) return Value::boolean(true);
    }
    return Value::boolean(false);
  }
  if (call.name == "count") {
    if (wanted.view().empty()) return Value::count(count_characters(text) + 1);
    return Value::count((text.size() - replaced(budget, window.text(), wanted.view(), {}, -1).size()) /
                        wanted.view().size());
  }
  const std::size_t at = search(text, wanted.view(), call.name.starts_with('r'));
  if (at == kNowhere && call.name.ends_with("index")) throw Fault("the substring is not found");
  if (at == kNowhere) return Value::integer(-1);
  const std::size_t skipped = start.given() ? length(budget, slice(budget, call.self, {}, start)) : 0;
  return Value::count(skipped + count_characters(text.substr(0, at)));
}

inline Value change_case(Call& call) {
  const Text& text = call.alone().text();
  call.budget.spend(text.size() / 2);
  if (call.name == "lower") return call.like_self(lowered(text));
  if (call.name == "upper") return call.like_self(in_case(text, [](char32_t /*previous*/) { return Case::upper; }));
  if (call.name == "capitalize") {
    return call.like_self(
        in_case(text, [](char32_t last) { return last == kNoCharacter ? Case::title : Case::lower; }));
  }
  return call.like_self(
      in_case(text, [](char32_t last) { return last != kNoCharacter && is_cased(last) ? Case::lower : Case::title; }));
}

inline Value classify(Call& call) {
  const std::string_view text = call.alone().view(), name = call.name;
  const auto all = [&](auto holds) { return trim_start(text, holds).empty(); };
  if (name == "isascii") return Value::boolean(all([](char32_t code) { return code < 0x80; }));
  if (name.ends_with("lower") || name.ends_with("upper")) {
    const auto wanted = name.ends_with("lower") ? is_lower : is_upper;
    return Value::boolean(all([&](char32_t code) { return wanted(code) || !is_cased(code); }) &&
                          !all([](char32_t code) { return !is_cased(code); }));
  }
  return Value::boolean(!text.empty() && all(name == "isspace"   ? is_python_space
                                             : name == "isalpha" ? is_letter
                                             : name == "isalnum" ? is_alphanumeric
                                                                 : is_decimal));
}

inline Value justify(Call& call) {
  const auto [width, given_fill] = call.bind(1, "width", "fillchar");
  const Text fill = given_fill.absent() ? Text(call.name == "zfill" ? "0" : " ") : given_fill.text();
  given_fill.require(count_characters(fill.view()) == 1, "one character to fill with");
  const Text& text = call.self.text();
  const Integer size = std::max<Integer>(width.as_integer(), 0);
  if (call.name == "center") {
    // Python gives an odd character of filling to the left if the width is odd.
    const bool lean = size % 2 == 1 && count_characters(text.view()) % 2 == 0;
    return call.like_self(padded(padded(text, size - (lean ? 1 : 0), '^', fill), size, '>', fill));
  }
  const bool has_sign = call.name == "zfill" && (text.view().starts_with('-') || text.view().starts_with('+'));
  const std::size_t sign = has_sign ? 1 : 0;
  const Text rest = padded(text.part(sign), size - (has_sign ? 1 : 0), call.name == "ljust" ? '<' : '>', fill);
  return call.like_self(text.part(0, sign).append(rest));
}

inline Text joined(Budget& budget, const Values& strings, const Text& separator) {
  Text out;
  for (const Value& item : strings) {
    budget.spend();
    if (&item != strings.data()) out.append(separator);
    out.append(item.text());
  }
  return out;
}

inline const Builtin* find_string_method(std::string_view name) {
  static constexpr Builtin methods[] = {
      {"strip lstrip rstrip", strip},
      {"split rsplit", split},
      {"startswith endswith find rfind index rindex count", look_for},
      {"lower upper capitalize title", change_case},
      {"partition rpartition", partition},
      {"islower isupper isspace isalpha isalnum isdigit isdecimal isnumeric isascii", classify},
      {"center ljust rjust zfill", justify},
      {"format", format_braces},
      {"replace",
       [](Call& call) {
         const auto [old, with, most] = call.bind(2, "old", "new", "count");
         const Value put = call.self.safe ? to_safe(call.budget, with) : with;
         return call.like_self(replaced(call.budget, call.self.text(), old.view(), put.text(), most.integer_or(-1)));
       }},
      {"join",
       [](Call& call) {
         Values items = items_of(call.budget, call.only("iterable"));
         for (Value& item : items) item = call.self.safe ? to_safe(call.budget, item) : item;
         return call.like_self(joined(call.budget, items, call.self.text()));
       }},
      {"splitlines",
       [](Call& call) {
         return call.budget.list(lines_of(call.budget, call.self.text(), call.bind(0, "keepends")[0].truth()));
       }},
      {"removeprefix removesuffix",
       [](Call& call) {
         const Value affix = call.only("affix");
         std::string_view kept = call.self.view();
         if (call.name == "removeprefix" && kept.starts_with(affix.view())) kept.remove_prefix(affix.view().size());
         if (call.name == "removesuffix" && kept.ends_with(affix.view())) kept.remove_suffix(affix.view().size());
         return call.like_self(call.self.text().part(kept));
       }},
      {"casefold encode expandtabs format_map isidentifier isprintable istitle maketrans swapcase translate",
       [](Call& call) -> Value { throw Unsupported("the method '", call.name, "' is not implemented"); }},
  };
  return find_builtin(methods, name);
}

}  // namespace lamina::text::detail::jinja
