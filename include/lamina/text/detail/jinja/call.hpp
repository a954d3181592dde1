#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

#include <lamina/text/detail/jinja/budget.hpp>

namespace lamina::text::detail::jinja {

/// A call of a filter, test, method or function. `self` is the value that is filtered, tested or asked.
struct Call {
  Budget& budget;
  std::string_view name;
  Value self;
  Arguments arguments;

  /// The arguments in the order of their `names`. The first `required` must be there, and the others may be absent.
  template <class... Names>
  std::array<Value, sizeof...(Names)> bind(std::size_t required = 0, Names... names) const {
    std::array<Value, sizeof...(Names)> values;
    fill(values, std::array<std::string_view, sizeof...(Names)>{names...}, required);
    return values;
  }

  /// `self`, for a call that takes no arguments.
  const Value& alone() const {
    bind();
    return self;
  }

  Value only(const char* parameter) const { return bind(1, parameter)[0]; }

  /// A string that is as safe as `self`.
  Value like_self(Text text) const { return budget.string(std::move(text), self.safe); }

 private:
  void fill(std::span<Value> values, std::span<const std::string_view> names, std::size_t required) const {
    if (arguments.positional.size() > names.size()) throw Fault(name, " takes at most ", names.size(), " arguments");
    std::copy(arguments.positional.begin(), arguments.positional.end(), values.begin());
    for (const auto& [keyword, value] : arguments.named) {
      const auto at = static_cast<std::size_t>(std::find(names.begin(), names.end(), keyword) - names.begin());
      if (at == names.size() || !values[at].absent()) throw Fault(name, " got an unexpected argument '", keyword, "'");
      values[at] = value;
    }
    for (std::size_t at = 0; at < values.size(); ++at) {
      if (at < required && values[at].absent()) throw Fault(name, " needs the argument '", names[at], "'");
    }
  }
};

struct Builtin {
  std::string_view names;  ///< With a space between those that share the function.
  Value (*run)(Call&);

  /// Pays for reading the strings that are passed. A function pays for any other work itself.
  Value operator()(Call call) const {
    const auto pay = [&](const Value& value) { call.budget.scan(value.is(Kind::string) ? value.text().size() : 0); };
    pay(call.self);
    for (const Value& value : call.arguments.positional) pay(value);
    for (const auto& named : call.arguments.named) pay(named.second);
    return run(call);
  }
};

/// Whether `word` is one of `words`, which have spaces between them.
inline bool is_one_of(std::string_view word, std::string_view words) {
  for (std::size_t at = 0; at < words.size();) {
    const std::size_t end = std::min(words.find(' ', at), words.size());
    if (words.substr(at, end - at) == word) return true;
    at = end + 1;
  }
  return false;
}

inline const Builtin* find_builtin(std::span<const Builtin> table, std::string_view name) {
  for (const Builtin& builtin : table) {
    if (is_one_of(name, builtin.names)) return &builtin;
  }
  return nullptr;
}

}  // namespace lamina::text::detail::jinja
