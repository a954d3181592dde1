#pragma once

#include <cstddef>
#include <utility>

#include <lamina/text/detail/jinja/filters.hpp>
#include <lamina/text/detail/jinja/functions.hpp>
#include <lamina/text/detail/jinja/scope.hpp>
#include <lamina/text/detail/jinja/syntax.hpp>

namespace lamina::text::detail::jinja {

/// Finds the values of expressions. Interpreter adds the statements.
class Evaluator {
 protected:
  /// `line` follows the work, so that the caller knows where a Fault arose.
  Evaluator(Budget& budget, int& line) : budget_(budget), line_(line) {}
  ~Evaluator() = default;

  /// The value of a node that holds statements: a macro, or a block's output.
  virtual Value evaluate_body(const Node& node, Scope& scope) = 0;

  Value evaluate(const Node& node, Scope& scope) {
    if (node.is(Form::nothing)) return {};
    const int outer_line = std::exchange(line_, node.line);
    const Level level(depth_, kMaxDepth);
    budget_.spend(1 + node.name.size() / 16);
    Value value = dispatch(node, scope);
    line_ = outer_line;  // Not after a Fault, which keeps the line of the innermost node.
    return value;
  }

  Budget& budget_;
  int& line_;
  int depth_ = 0;

 private:
  Value dispatch(const Node& node, Scope& scope) {
    switch (node.form) {
      case Form::constant:
        return node.value;
      case Form::variable:
        return variable(node.name, scope);
      case Form::list:
      case Form::tuple:
      case Form::dict:
        return collection(node, scope);
      case Form::attribute:
        return attribute(budget_, evaluate(node[0], scope), node.value);
      case Form::item:
      case Form::slice:
      case Form::binary:
      case Form::unary:
        return operate(node, scope);
      case Form::call:
      case Form::filter:
      case Form::test:
        return call(node, scope);
      case Form::logical:
      case Form::conditional:
        return choose(node, scope);
      case Form::comparison:
        return Value::boolean(holds(node, scope));
      default:
        return evaluate_body(node, scope);
    }
  }

  Value variable(const std::string& name, const Scope& scope) {
    if (const Value* found = scope.find(name)) return *found;
    if (const Builtin* function = find_function(name)) return bound(budget_, *function, name);
    return Value::undefined(concat('\'', name.substr(0, 40), "' is undefined"));
  }

  Values operands(const Node& node, Scope& scope) {
    Values values;
    values.reserve(node.children.size());
    for (const Node& child : node.children) values.push_back(evaluate(child, scope));
    return values;
  }

  Value collection(const Node& node, Scope& scope) {
    Values items = operands(node, scope);
    if (!node.is(Form::dict)) return budget_.list(std::move(items), node.is(Form::list) ? Kind::list : Kind::tuple);
    Dict dict;
    for (std::size_t at = 0; at < items.size(); at += 2) budget_.set(dict, items[at], items[at + 1]);
    return budget_.dict(std::move(dict));
  }

  Value operate(const Node& node, Scope& scope) {
    const Values values = operands(node, scope);
    if (node.is(Form::item)) return item(budget_, values[0], values[1]);
    if (node.is(Form::slice)) return slice(budget_, values[0], values[1], values[2], values[3]);
    if (node.is(Form::binary)) return combine(budget_, node.name, values[0], values[1]);
    if (node.name == "not") return Value::boolean(!values[0].truth());
    return calculate("*", values[0], Value::integer(node.name == "-" ? -1 : 1));
  }

  Value choose(const Node& node, Scope& scope) {
    const Value first = evaluate(node[0], scope);
    if (node.is(Form::logical)) return first.truth() == (node.name == "or") ? first : evaluate(node[1], scope);
    const Node& chosen = node[first.truth() ? 1 : 2];
    return chosen.is(Form::nothing) ? Value::undefined("an 'if' is false and has no 'else'") : evaluate(chosen, scope);
  }

  bool holds(const Node& chain, Scope& scope) {
    Value left = evaluate(chain[0], scope);
    for (std::size_t at = 1; at < chain.children.size(); ++at) {
      Value right = evaluate(chain[at][0], scope);
      if (!compare(budget_, chain[at].name, left, right)) return false;
      left = std::move(right);
    }
    return true;
  }

  void add_argument(const Node& node, Scope& scope, Arguments& arguments) {
    if (!node.is(Form::keyword)) return arguments.positional.push_back(evaluate(node, scope));
    const Value value = evaluate(node[0], scope);
    if (node.name == "*") {
      for (const Value& one : items_of(budget_, value)) arguments.positional.push_back(one);
      budget_.expect_items(arguments.positional.size());
    } else if (node.name == "**") {
      for (const auto& [key, member] : value.dict().members) {
        // A name has no author, so the caller's keys could come back from `kwargs` as the template's own text.
        const bool is_name = trim_start(key.view(), is_name_character).empty();
        if (!is_name) throw Fault("'**' needs keys of letters, digits and underscores");
        budget_.spend(4 + key.view().size());
        arguments.named.emplace_back(key.view(), member);
      }
    } else {
      budget_.scan(node.name.size());
      arguments.named.emplace_back(node.name, value);
    }
  }

  Value call(const Node& node, Scope& scope) {
    const Value subject = evaluate(node[0], scope);
    Arguments arguments;
    for (std::size_t at = 1; at < node.children.size(); ++at) add_argument(node[at], scope, arguments);
    if (node.is(Form::call)) return subject.object().call(arguments);
    const bool is_test = node.is(Form::test);
    return run_builtin(is_test ? find_test(node.name) : find_filter(node.name), is_test ? "test" : "filter",
                       {budget_, node.name, subject, std::move(arguments)});
  }
};

}  // namespace lamina::text::detail::jinja
