#pragma once

#include <algorithm>
#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include <lamina/text/detail/jinja/access.hpp>
#include <lamina/text/detail/jinja/tests.hpp>

// The filters that go through the items of a value.
namespace lamina::text::detail::jinja {

/// Follows an `attribute` argument, such as "function.name" or 0. With none, it gives `value`.
inline Value follow(Budget& budget, Value value, const Value& path, const Value& fallback = {}) {
  if (!path.given()) return value;
  if (!path.is(Kind::string)) return item(budget, value, path);
  for (std::string_view rest = path.view();;) {
    const std::string_view name = rest.substr(0, rest.find('.'));
    std::string_view digits = name;
    const bool is_index = !name.empty() && name.find_first_not_of("0123456789") == kNowhere;
    value = item(budget, value, is_index ? Value::integer(Field::take_number(digits)) : budget.string(Text(name)));
    if (value.is(Kind::undefined) && fallback.given()) value = fallback;
    if (name.size() == rest.size()) return value;
    rest.remove_prefix(name.size() + 1);
  }
}

/// What filters compare an item by. They ignore case unless they are told not to.
inline Value sort_key(Budget& budget, const Value& value, const Value& path, const Value& case_sensitive) {
  Value key = follow(budget, value, path);
  if (case_sensitive.truth() || !key.is(Kind::string)) return key;
  budget.spend(key.text().size() / 2);
  return budget.string(lowered(key.text()));
}

inline Value take_first_argument(Call& call) {
  Values& positional = call.arguments.positional;
  if (positional.empty()) throw Fault(call.name, " needs an argument");
  Value first = positional.front();
  positional.erase(positional.begin());
  return first;
}

/// select, reject, selectattr and rejectattr.
inline Value select_items(Call& call) {
  const Value path = call.name.ends_with("attr") ? take_first_argument(call) : Value();
  const Value test = call.arguments.positional.empty() ? Value() : take_first_argument(call);
  Values kept;
  for (const Value& value : call.self.truth() ? items_of(call.budget, call.self) : Values()) {
    Value verdict = follow(call.budget, value, path);
    if (!test.absent()) {
      verdict = run_builtin(find_test(test.view()), "test", {call.budget, test.view(), verdict, call.arguments});
    }
    if (verdict.truth() == call.name.starts_with("select")) kept.push_back(value);
  }
  return call.budget.list(std::move(kept), Kind::generator);
}

inline Value sort_items(Call& call) {
  const auto arguments = call.bind(0, "reverse", "case_sensitive", "attribute");
  Budget& budget = call.budget;
  Values paths{arguments[2]};
  if (paths[0].is(Kind::string))
    paths = Builtin{"", split}({budget, "split", paths[0], {{Value::constant(",")}}}).items();
  return budget.list(sorted(budget, items_of(budget, call.self), arguments[0].truth(), [&](const Value& value) {
    Values keys;
    for (const Value& path : paths) keys.push_back(sort_key(budget, value, path, arguments[1]));
    return budget.list(std::move(keys));
  }));
}

inline Value sort_dict(Call& call) {
  const auto arguments = call.bind(0, "case_sensitive", "by", "reverse");
  const std::string_view by = arguments[1].absent() ? "key" : arguments[1].view();
  if (by != "key" && by != "value") throw Fault("dictsort sorts by 'key' or by 'value'");
  Budget& budget = call.budget;
  return budget.list(sorted(budget, pairs_of(budget, call.self), arguments[2].truth(), [&](const Value& pair) {
    return sort_key(budget, pair.items()[by == "key" ? 0 : 1], {}, arguments[0]);
  }));
}

inline Value unique_items(Call& call) {
  const auto [case_sensitive, path] = call.bind(0, "case_sensitive", "attribute");
  std::set<std::string> seen;
  Values kept;
  for (const Value& value : items_of(call.budget, call.self)) {
    if (seen.insert(call.budget.identity(sort_key(call.budget, value, path, case_sensitive))).second)
      kept.push_back(value);
  }
  return call.budget.list(std::move(kept), Kind::generator);
}

/// min and max.
inline Value extreme_item(Call& call) {
  const auto [case_sensitive, path] = call.bind(0, "case_sensitive", "attribute");
  Value best = Value::undefined("the sequence is empty"), best_key;
  for (const Value& value : items_of(call.budget, call.self)) {
    const Value key = sort_key(call.budget, value, path, case_sensitive);
    if (!best_key.absent() && !compare(call.budget, call.name == "min" ? "<" : ">", key, best_key)) continue;
    best = value;
    best_key = key;
  }
  return best;
}

/// first and last.
inline Value end_item(Call& call) {
  const Value& self = call.alone();
  const bool first = call.name == "first", generator = self.is(Kind::generator);
  self.require(first || !generator, "something that can be reversed");
  const Value all = generator ? self : iterate(call.budget, self);
  if (all.list().taken == all.items().size()) return Value::undefined("the sequence is empty");
  return generator ? all.items()[all.list().taken++] : first ? all.items().front() : all.items().back();
}

inline Value batch_items(Call& call) {
  const auto [count, fill] = call.bind(1, "linecount", "fill_with");
  count.require(count.as_integer() > 0, "a count above zero");
  const auto size = static_cast<std::size_t>(count.whole);
  Values rows, row;
  for (const Value& value : items_of(call.budget, call.self)) {
    if (row.size() == size) rows.push_back(call.budget.list(std::exchange(row, {})));
    row.push_back(value);
  }
  if (!row.empty() && fill.given()) {
    call.budget.expect_items(size);
    call.budget.spend(size);
    row.resize(size, fill);
  }
  if (!row.empty()) rows.push_back(call.budget.list(std::move(row)));
  return call.budget.list(std::move(rows), Kind::generator);
}

inline const Builtin* find_list_filter(std::string_view name) {
  static constexpr Builtin filters[] = {
      {"length count", [](Call& call) { return Value::count(length(call.budget, call.alone())); }},
      {"list", [](Call& call) { return call.budget.list(items_of(call.budget, call.alone())); }},
      {"select reject selectattr rejectattr", select_items},
      {"first last", end_item},
      {"sort", sort_items},
      {"dictsort", sort_dict},
      {"unique", unique_items},
      {"min max", extreme_item},
      {"batch", batch_items},
      {"items",
       [](Call& call) {
         const bool nothing = call.alone().is(Kind::undefined);
         return call.budget.list(nothing ? Values() : pairs_of(call.budget, call.self), Kind::generator);
       }},
      {"join",
       [](Call& call) {
         const auto [separator, path] = call.bind(0, "d", "attribute");
         Values items = items_of(call.budget, call.self);
         for (Value& value : items) value = to_string(call.budget, follow(call.budget, value, path));
         return call.budget.string(joined(call.budget, items, to_string(call.budget, separator).text()));
       }},
      {"reverse",
       [](Call& call) {
         if (call.alone().is(Kind::string)) return slice(call.budget, call.self, {}, {}, Value::integer(-1));
         Values items = items_of(call.budget, call.self);
         std::reverse(items.begin(), items.end());
         return call.budget.list(std::move(items), call.self.is(Kind::generator) ? Kind::list : Kind::generator);
       }},
      {"sum",
       [](Call& call) {
         const auto [path, start] = call.bind(0, "attribute", "start");
         Value sum = start.or_else(Value::integer(0));
         for (const Value& value : items_of(call.budget, call.self)) {
           sum = combine(call.budget, "+", sum, follow(call.budget, value, path));
         }
         return sum;
       }},
  };
  return find_builtin(filters, name);
}

}  // namespace lamina::text::detail::jinja
