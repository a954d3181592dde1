#pragma once

#include <array>
#include <chrono>
#include <clocale>
#include <cstddef>
#include <ctime>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <lamina/text/detail/jinja/operators.hpp>

// The functions that every template can call.
namespace lamina::text::detail::jinja {

/// Python's dict(...).
inline Dict gather(Call& call) {
  Budget& budget = call.budget;
  if (call.arguments.positional.size() > 1) throw Fault(call.name, " takes at most one argument without a name");
  Dict dict;
  for (const Value& source : call.arguments.positional) {
    for (const Value& entry : source.is(Kind::dict) ? pairs_of(budget, source) : items_of(budget, source)) {
      const Values pair = items_of(budget, entry);
      entry.require(pair.size() == 2, "a key and a value");
      budget.set(dict, pair[0], pair[1]);
    }
  }
  for (const auto& [name, value] : call.arguments.named) budget.set(dict, budget.string(Text(name)), value);
  return dict;
}

inline Value count_range(Call& call) {
  constexpr std::size_t most = 100'000;  // As in Jinja's sandbox.
  const auto [first, second, third] = call.bind(1, "start", "stop", "step");
  const Integer stop = second.or_else(first).as_integer(), step = third.integer_or(1);
  if (step == 0) throw Fault("the step of a range cannot be zero");
  Values items;
  for (Integer at = second.absent() ? 0 : first.as_integer(); step > 0 ? at < stop : at > stop;) {
    if (items.size() == most) throw Fault("a range is longer than the limit of ", most, " items");
    items.push_back(Value::integer(at));
    if (__builtin_add_overflow(at, step, &at)) break;
  }
  return call.budget.list(std::move(items));
}

/// The local time, with English names. Python's datetime.now() has microseconds, and no time zone.
inline Value format_now(Call& call) {
  const Value given = call.only("format");
  const std::string_view format = given.view();
  const auto now = std::chrono::system_clock::now();
  const auto micro = std::chrono::duration_cast<std::chrono::microseconds>(now.time_since_epoch()).count() % 1'000'000;
  std::string pattern = " ";  // So that only a failure gives nothing.
  for (std::size_t at = 0; at < format.size();) {
    const std::string_view part = format.substr(at, format[at] == '%' ? 2 : 1);
    if (part != "%z" && part != "%Z") pattern += part == "%f" ? concat(1'000'000 + micro).substr(1) : std::string(part);
    at += part.size();
  }
  const std::time_t seconds = std::chrono::system_clock::to_time_t(now);
  std::tm date{};
  ::localtime_r(&seconds, &date);
  const std::unique_ptr<std::remove_pointer_t<locale_t>, void (*)(locale_t)> english(
      ::newlocale(LC_ALL_MASK, "C", nullptr), [](locale_t locale) { ::freelocale(locale); });
  std::array<char, 1024> text{};
  call.budget.spend(text.size() / 8);
  const std::size_t size = ::strftime_l(text.data(), text.size(), pattern.c_str(), &date, english.get());
  if (size == 0) throw Fault("the date is longer than the limit of ", text.size(), " bytes");
  std::string bytes(text.data() + 1, size - 1), valid;
  move_characters(bytes, true, valid);
  const bool callers = !given.text().ranges_of_caller().empty();
  return call.budget.string(Text(valid, callers ? Author::caller : Author::markup));
}

inline Value make_joiner(Call& call) {
  const Value separator = call.bind(0, "sep")[0].or_else(Value::constant(", "));
  const auto next = [separator, used = false](Arguments& /*arguments*/) mutable {
    return std::exchange(used, true) ? separator : Value::constant("");
  };
  return call.budget.object({next}, separator.nesting);
}

inline const Builtin* find_function(std::string_view name) {
  static constexpr Builtin functions[] = {
      {"namespace", [](Call& call) { return call.budget.space(gather(call)); }},
      {"dict", [](Call& call) { return call.budget.dict(gather(call)); }},
      {"range", count_range},
      {"strftime_now", format_now},
      {"joiner", make_joiner},
      {"raise_exception",
       [](Call& call) -> Value {
         throw Fault("the template refuses the conversation: ", to_string(call.budget, call.only("message")).view());
       }},
      {"cycler lipsum", [](Call& call) -> Value { throw Unsupported("'", call.name, "' is not implemented"); }},
  };
  return find_builtin(functions, name);
}

}  // namespace lamina::text::detail::jinja
