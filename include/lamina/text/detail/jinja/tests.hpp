#pragma once

#include <string_view>

#include <lamina/text/detail/jinja/operators.hpp>
#include <lamina/text/detail/jinja/string_methods.hpp>

// What follows `is`.
namespace lamina::text::detail::jinja {

template <Kind Wanted>
Value is_of_kind(Call& call) {
  return Value::boolean(call.alone().is(Wanted));
}

inline Value compare_with(Call& call, std::string_view op) {
  return Value::boolean(compare(call.budget, op, call.self, call.only("other")));
}

inline Value leaves(Call& call, const Value& divisor, Integer remainder) {
  return Value::boolean(equal(call.budget, combine(call.budget, "%", call.self, divisor), Value::integer(remainder)));
}

inline const Builtin* find_test(std::string_view name) {
  static constexpr Builtin tests[] = {
      {"defined", [](Call& call) { return Value::boolean(!call.alone().is(Kind::undefined)); }},
      {"undefined", is_of_kind<Kind::undefined>},
      {"none", is_of_kind<Kind::none>},
      {"string", is_of_kind<Kind::string>},
      {"mapping", is_of_kind<Kind::dict>},
      {"boolean", is_of_kind<Kind::boolean>},
      {"integer", is_of_kind<Kind::integer>},
      {"float", is_of_kind<Kind::real>},
      {"number", [](Call& call) { return Value::boolean(call.alone().is_number()); }},
      {"true false",
       [](Call& call) {
         return Value::boolean(call.alone().is(Kind::boolean) && call.self.truth() == (call.name == "true"));
       }},
      {"iterable", [](Call& call) { return Value::boolean(is_iterable(call.alone())); }},
      {"sequence",
       [](Call& call) {
         return Value::boolean(is_iterable(call.alone()) && !call.self.is(Kind::view) &&
                               !call.self.is(Kind::generator));
       }},
      {"callable",
       [](Call& call) { return Value::boolean(call.alone().is(Kind::object) || call.self.is(Kind::undefined)); }},
      {"escaped", [](Call& call) { return Value::boolean(call.alone().safe); }},
      {"eq equalto ==", [](Call& call) { return compare_with(call, "=="); }},
      {"ne !=", [](Call& call) { return compare_with(call, "!="); }},
      {"lt lessthan <", [](Call& call) { return compare_with(call, "<"); }},
      {"le <=", [](Call& call) { return compare_with(call, "<="); }},
      {"gt greaterthan >", [](Call& call) { return compare_with(call, ">"); }},
      {"ge >=", [](Call& call) { return compare_with(call, ">="); }},
      {"in", [](Call& call) { return compare_with(call, "in"); }},
      {"sameas",
       [](Call& call) {
         const Value other = call.only("other");
         return Value::boolean(call.self.kind == other.kind && call.self.content == other.content &&
                               equal(call.budget, call.self, other));
       }},
      {"odd even", [](Call& call) { return leaves(call, Value::integer(2), call.name == "odd" ? 1 : 0); }},
      {"divisibleby", [](Call& call) { return leaves(call, call.only("num"), 0); }},
      {"lower upper",
       [](Call& call) {
         call.self = to_string(call.budget, call.self);
         return classify(call);
       }},
  };
  return find_builtin(tests, name);
}

/// Runs the filter or test that `call` names. `found` is the result of looking for it.
inline Value run_builtin(const Builtin* found, std::string_view what, Call call) {
  if (found == nullptr) throw Unsupported("the ", what, " '", call.name.substr(0, 40), "' is not implemented");
  call.budget.spend(4);
  return (*found)(std::move(call));
}

}  // namespace lamina::text::detail::jinja
