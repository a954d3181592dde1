#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include <lamina/text/detail/jinja/string_methods.hpp>

// `value.name` and `value[key]`, as Jinja's immutable sandbox has them.
namespace lamina::text::detail::jinja {

inline const Builtin* find_method(const Value& value, std::string_view name) {
  static constexpr Builtin of_dicts[] = {
      {"get",
       [](Call& call) {
         const auto [key, fallback] = call.bind(1, "key", "default");
         const Value* found = call.budget.find(call.self.dict(), key);
         return found != nullptr ? *found : fallback.or_else(Value::none());
       }},
      {"items", [](Call& call) { return call.budget.list(pairs_of(call.budget, call.alone()), Kind::view); }},
      {"keys values",
       [](Call& call) {
         Values items;
         for (const auto& [key, member] : call.alone().dict().members)
           items.push_back(call.name == "keys" ? key : member);
         return call.budget.list(std::move(items), Kind::view);
       }},
      {"copy", [](Call& call) { return call.alone(); }},
  };
  static constexpr Builtin of_lists[] = {
      {"count index",
       [](Call& call) {
         const Value wanted = call.only("value");
         std::size_t count = 0;
         for (std::size_t at = 0; at < call.self.items().size(); ++at) {
           if (!equal(call.budget, call.self.items()[at], wanted)) continue;
           if (call.name == "index") return Value::count(at);
           ++count;
         }
         if (call.name == "index") throw Fault("the value is not in the list");
         return Value::count(count);
       }},
      {"copy", [](Call& call) { return call.alone(); }},
  };
  if (value.is(Kind::string)) return find_string_method(name);
  if (value.is(Kind::dict)) return find_builtin(of_dicts, name);
  return value.is_sequence() ? find_builtin(of_lists, name) : nullptr;
}

/// `builtin` as a function that a template can hold and call.
inline Value bound(Budget& budget, const Builtin& builtin, std::string_view name, const Value& self = {}) {
  const auto call = [&budget, &builtin, spelling = std::string(name), self](Arguments& arguments) {
    return builtin({budget, spelling, self, std::move(arguments)});
  };
  return budget.object({call}, self.nesting);
}

/// What Python's getattr finds, which is never a member of a dict. The result is absent if there is nothing.
inline Value own_attribute(Budget& budget, const Value& value, const Value& name) {
  value.require_defined();
  if (value.is(Kind::space)) {
    const Value* found = budget.find(value.space(), name);
    return found != nullptr ? *found : Value();
  }
  if (value.is(Kind::object)) return value.object().attribute ? value.object().attribute(name.view()) : Value();
  budget.spend(4);
  if (const Builtin* method = find_method(value, name.view())) return bound(budget, *method, name.view(), value);
  if ((value.is(Kind::dict) && is_one_of(name.view(), "clear pop popitem setdefault update")) ||
      (value.is(Kind::list) && is_one_of(name.view(), "append clear extend insert pop remove reverse sort"))) {
    return Value::undefined(concat("a template may not change a ", value.type(), " with '", name.view(), "'"));
  }
  return {};
}

/// What Python's subscript finds. The result is absent if there is nothing.
inline Value own_item(Budget& budget, const Value& value, const Value& key) {
  value.require_defined();
  if (value.is(Kind::dict) && (key.nesting == 0 || key.is(Kind::tuple))) {
    const Value* found = budget.find(value.dict(), key);
    return found != nullptr ? *found : Value();
  }
  if (!key.is_whole() || !(value.is_sequence() || value.is(Kind::string))) return {};
  const auto size = static_cast<Integer>(length(budget, value));
  const Integer at = key.whole < 0 ? key.whole + size : key.whole;
  if (at < 0 || at >= size) return {};
  if (value.is_sequence()) return value.items()[static_cast<std::size_t>(at)];
  return slice(budget, value, Value::integer(at), Value::integer(at + 1));
}

inline Value missing(const Value& value, const Value& key) {
  const std::string name = key.is(Kind::string) ? concat('\'', key.view().substr(0, 40), '\'')
                           : key.is_whole()     ? concat(key.whole)
                                                : concat("of the type ", key.type());
  return Value::undefined(concat("the ", value.type(), " has no attribute or item ", name));
}

/// `value.name`. A method hides a member of the same name, so `schema.items` is never the schema's "items".
inline Value attribute(Budget& budget, const Value& value, const Value& name) {
  Value found = own_attribute(budget, value, name);
  if (found.absent()) found = own_item(budget, value, name);
  return found.absent() ? missing(value, name) : found;
}

/// `value[key]`.
inline Value item(Budget& budget, const Value& value, const Value& key) {
  Value found = own_item(budget, value, key);
  if (found.absent() && key.is(Kind::string)) found = own_attribute(budget, value, key);
  return found.absent() ? missing(value, key) : found;
}

}  // namespace lamina::text::detail::jinja
