#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include <lamina/text/detail/jinja/evaluator.hpp>
#include <lamina/text/detail/jinja/loop.hpp>

namespace lamina::text::detail::jinja {

/// Runs the statements of a template.
class Interpreter final : Evaluator {
 public:
  static Text run(const Node& root, const Scope& variables, Budget& budget, int& line) {
    Interpreter interpreter(budget, line);
    Scope scope(&variables);
    Text out;
    interpreter.execute(root, scope, out);
    return out;
  }

 private:
  enum class Flow { onward, next_turn, leave_loop };

  Interpreter(Budget& budget, int& line) : Evaluator(budget, line) {}

  Flow execute(const Node& node, Scope& scope, Text& out) {
    line_ = node.line;
    const Level level(depth_, kMaxDepth);
    budget_.spend();
    switch (node.form) {
      case Form::output:
        write(evaluate(node[0], scope), out);
        return Flow::onward;
      case Form::assignment:
        assign(node[0], evaluate(node[1], scope), scope);
        return Flow::onward;
      case Form::branches:
        for (std::size_t at = 0; at < node.children.size(); at += 2) {
          if (evaluate(node[at], scope).truth()) return execute(node[at + 1], scope, out);
        }
        return Flow::onward;
      case Form::loop:
        return run_loop(node, evaluate(node[1], scope), 1, scope, out);
      case Form::scope:
        return run_scope(node, scope, out);
      case Form::jump:
        return node.name == "break" ? Flow::leave_loop : Flow::next_turn;
      default:
        for (const Node& statement : node.children) {
          if (const Flow flow = execute(statement, scope, out); flow != Flow::onward) return flow;
        }
        return Flow::onward;
    }
  }

  void write(const Value& value, Text& out) {
    const Value text = to_string(budget_, value);
    budget_.spend(text.text().size() / 4);  // Each macro that is running has an output, and only steps bound them all.
    out.append(text.text());
  }

  void assign(const Node& target, const Value& value, Scope& scope) {
    budget_.scan(target.name.size());
    if (target.is(Form::variable)) return scope.set(target.name, value);
    if (target.is(Form::attribute)) return budget_.set(evaluate(target[0], scope).space(), target.value, value);
    const Values items = items_of(budget_, value);
    if (items.size() != target.children.size()) {
      throw Fault("cannot unpack ", items.size(), " values into ", target.children.size(), " variables");
    }
    for (std::size_t at = 0; at < items.size(); ++at) assign(target[at], items[at], scope);
  }

  Flow run_scope(const Node& node, Scope& outer, Text& out) {
    Scope inner(&outer);
    for (std::size_t at = 0; at + 1 < node.children.size(); ++at)
      assign(node[at][0], evaluate(node[at][1], outer), inner);
    return execute(node.children.back(), inner, out);
  }

  Flow run_loop(const Node& node, const Value& items, std::size_t depth, Scope& outer, Text& out) {
    const auto condition = [&](const Value& value) {
      if (node[2].is(Form::nothing)) return true;
      Scope trial(&outer);
      assign(node[0], value, trial);
      return evaluate(node[2], trial).truth();
    };
    const auto recurse = [&](Arguments& arguments) {
      if (node.name != "recursive") throw Fault("only a loop that is marked 'recursive' can be called");
      Text inner;
      const Call call{budget_, "loop", Value(), arguments};
      run_loop(node, call.only("iterable"), depth + 1, outer, inner);
      return budget_.string(std::move(inner));
    };
    Loop loop(budget_, items, condition, depth);
    bool finished_a_turn = false;
    {
      Scope whole(&outer);
      const auto describe = [&](std::string_view name) { return loop.attribute(name, whole.lifetime()); };
      whole.set("loop", budget_.object({recurse, describe, whole.lifetime()}));
      while (loop.advance()) {
        Scope turn(&whole);
        assign(node[0], loop.current(), turn);
        const Flow flow = execute(node[3], turn, out);
        if (flow == Flow::leave_loop) break;
        finished_a_turn = finished_a_turn || flow == Flow::onward;
      }
    }
    Scope last(&outer);
    return finished_a_turn ? Flow::onward : execute(node[4], last, out);  // In Jinja, a turn that jumps does not count.
  }

  Value evaluate_body(const Node& node, Scope& scope) override {
    const auto call = [this, &node, &scope](Arguments& arguments) {
      Scope inner(&scope);
      pass(node, arguments, inner);
      Text out;
      execute(node[0], inner, out);
      return budget_.string(std::move(out));
    };
    if (node.is(Form::function)) return budget_.object({call, {}, scope.lifetime()});
    Arguments none;
    return call(none);
  }

  /// Sets the parameters of `macro` in its scope.
  void pass(const Node& macro, Arguments& arguments, Scope& scope) {
    Dict named;
    for (const auto& [name, value] : arguments.named) budget_.set(named, budget_.string(Text(name)), value);
    Values others;  // The names that no parameter has taken.
    for (const auto& member : named.members) others.push_back(member.first);
    const auto take_named = [&](const std::string& name) {
      budget_.spend((1 + others.size()) * (1 + name.size() / 16));
      const auto found =
          std::find_if(others.begin(), others.end(), [&](const Value& key) { return key.view() == name; });
      if (found == others.end()) return Value();
      Value value = *budget_.find(named, *found);
      others.erase(found);
      return value;
    };
    const Values& positional = arguments.positional;
    auto next = positional.begin();
    for (std::size_t at = 1; at < macro.children.size(); ++at) {
      const Node& parameter = macro[at];
      if (parameter.name == "*") {
        scope.set("varargs", budget_.list({std::exchange(next, positional.end()), positional.end()}, Kind::tuple));
      } else if (parameter.name == "**") {
        Dict rest;
        for (const Value& key : std::exchange(others, {})) budget_.set(rest, key, *budget_.find(named, key));
        scope.set("kwargs", budget_.dict(std::move(rest)));
      } else {
        const bool declared = parameter.is(Form::keyword);
        budget_.scan(parameter.name.size());
        Value value = declared && next != positional.end() ? *next++ : take_named(parameter.name);
        if (declared && value.absent()) value = evaluate(parameter[0], scope);
        if (value.absent())
          value = Value::undefined(concat("the argument '", parameter.name.substr(0, 40), "' is missing"));
        scope.set(parameter.name, value);
      }
    }
    if (next != positional.end()) throw Fault("the macro '", macro.name, "' got too many arguments");
    if (!others.empty())
      throw Fault("the macro '", macro.name, "' got an unexpected argument '", others[0].view(), "'");
  }
};

}  // namespace lamina::text::detail::jinja
