#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/text/detail/jinja/text.hpp>

namespace lamina::text::detail::jinja {

struct Arguments;
struct Dict;
struct List;
struct Object;

using Integer = std::int64_t;

/// Python's types. `space` is Jinja's namespace. A `view` is a dict's keys, values or items. A `generator` is what
/// filters such as `select` give: it is always true, has no length, and can be read once.
enum class Kind { undefined, none, boolean, integer, real, string, list, tuple, view, generator, dict, space, object };

/// A value of a template. Copies share their content, which only a namespace or a generator ever changes.
struct Value {
  Kind kind = Kind::undefined;
  bool safe = false;  ///< A string from `safe` or `escape`, which escapes for HTML whatever is added to it.
  int nesting = 0;
  Integer whole = 0;
  double fraction = 0;
  std::shared_ptr<void> content = {};

  static Value none() { return {.kind = Kind::none}; }
  static Value boolean(bool value) { return {.kind = Kind::boolean, .whole = value ? 1 : 0}; }
  static Value integer(Integer value) { return {.kind = Kind::integer, .whole = value}; }
  static Value count(std::size_t value) { return integer(static_cast<Integer>(value)); }
  static Value real(double value) { return {.kind = Kind::real, .fraction = value}; }
  /// A string that no budget pays for, such as a literal.
  static Value constant(std::string_view bytes) {
    return {.kind = Kind::string, .content = std::make_shared<Text>(bytes)};
  }
  /// `why` is the message if the value is used for more than a test or an empty output.
  static Value undefined(std::string why) { return {.content = std::make_shared<std::string>(std::move(why))}; }

  bool is(Kind wanted) const { return kind == wanted; }
  bool is_whole() const { return is(Kind::boolean) || is(Kind::integer); }
  bool is_number() const { return is_whole() || is(Kind::real); }
  bool is_sequence() const { return is(Kind::list) || is(Kind::tuple); }
  bool has_items() const { return is_sequence() || is(Kind::view) || is(Kind::generator); }
  /// A default Value stands for an argument that was left out.
  bool absent() const { return is(Kind::undefined) && !content; }
  bool given() const { return !absent() && !is(Kind::none); }
  Value or_else(const Value& fallback) const { return absent() ? fallback : *this; }

  std::string_view type() const {
    constexpr std::string_view names[] = {"Undefined", "NoneType",  "bool",      "int",  "float",     "str",     "list",
                                          "tuple",     "dict view", "generator", "dict", "Namespace", "function"};
    return names[static_cast<std::size_t>(kind)];
  }

  void require_defined() const {
    if (is(Kind::undefined)) throw Fault(content ? *static_cast<std::string*>(content.get()) : "a value is undefined");
  }
  void require(bool holds, std::string_view expected) const {
    if (holds) return;
    require_defined();
    throw Fault("expected ", expected, ", found ", type());
  }

  Integer as_integer() const {
    require(is_whole(), "an integer");
    return whole;
  }
  Integer integer_or(Integer fallback) const { return given() ? as_integer() : fallback; }
  double as_real() const {
    require(is_number(), "a number");
    return is(Kind::real) ? fraction : static_cast<double>(whole);
  }
  const Text& text() const { return as<Text>(is(Kind::string), "a string"); }
  std::string_view view() const { return text().view(); }
  List& list() const { return as<List>(has_items(), "a list"); }
  const std::vector<Value>& items() const;
  const Dict& dict() const { return as<Dict>(is(Kind::dict), "a dict"); }
  Dict& space() const { return as<Dict>(is(Kind::space), "a namespace"); }
  const Object& object() const;

  bool truth() const;

 private:
  template <class Content>
  Content& as(bool holds, std::string_view expected) const {
    require(holds, expected);
    return *static_cast<Content*>(content.get());
  }
};

using Values = std::vector<Value>;

struct List {
  Values items;
  std::size_t taken = 0;  ///< The items that a generator has given.
};

/// Keeps the order in which its keys came. Budget reads and writes it.
struct Dict {
  std::vector<std::pair<Value, Value>> members;
  std::map<std::string, std::size_t> places;  ///< By Budget::identity of the key.
};

struct Arguments {
  Values positional = {};
  std::vector<std::pair<std::string, Value>> named = {};
};

/// A function, a macro, a method with its value, or `loop`.
struct Object {
  std::function<Value(Arguments&)> call;
  std::function<Value(std::string_view)> attribute = {};
  /// The functions of a macro or a loop refer to the block that made it, and may run only while this lives.
  std::optional<std::weak_ptr<void>> block = {};
};

inline const Values& Value::items() const { return list().items; }

inline const Object& Value::object() const {
  const Object& found = as<Object>(is(Kind::object), "a function");
  if (found.block && found.block->expired()) throw Unsupported("a macro or loop is used after the end of its block");
  return found;
}

inline bool Value::truth() const {
  if (is(Kind::undefined) || is(Kind::none)) return false;
  if (is_number()) return as_real() != 0;
  if (is(Kind::string)) return !text().empty();
  if (is(Kind::dict)) return !dict().members.empty();
  return is(Kind::generator) || !has_items() || !items().empty();
}

}  // namespace lamina::text::detail::jinja
