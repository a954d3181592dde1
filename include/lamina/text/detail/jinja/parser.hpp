#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <lamina/text/detail/jinja/expression_parser.hpp>

namespace lamina::text::detail::jinja {

/// Jinja's statements, with `break`, `continue` and transformers' `generation`.
class Parser : ExpressionParser {
 public:
  /// `line` follows the work, so that the caller knows where a Fault arose.
  static Node parse(std::string_view source, int& line) { return Parser(source, line).statements(""); }

 private:
  Parser(std::string_view source, int& line) : ExpressionParser(source, line) {}

  /// Reads up to a tag that starts with one of `ends`, and leaves that word. With no `ends`, it reads all.
  Node statements(std::string_view ends) {
    const Level level(nesting_, kMaxNesting);
    Node all = node(Form::block);
    while (peek().type != Type::end) {
      if (peek().type == Type::text) {
        all.add(node(Form::output, {}, constant(Value::constant(take().spelling))));
      } else if (skip("{{")) {
        all.add(node(Form::output, {}, tuple()));
        expect("}}");
      } else {
        expect("{%");
        if (sees(ends)) return all;
        all.add(statement());
        expect("%}");
      }
    }
    if (!ends.empty()) refuse(concat('\'', ends.substr(ends.rfind(' ') + 1), '\''));
    return all;
  }

  /// Closes the tag that is open, and reads the statements after it.
  Node body(std::string_view ends) {
    skip(":");
    expect("%}");
    return statements(ends);
  }

  /// A body that no jump can leave, with the word that ends it.
  Node closed_body(std::string_view end) {
    const bool in_loop = std::exchange(in_loop_, false);
    Node inside = body(end);
    in_loop_ = in_loop;
    take();
    return inside;
  }

  Node statement() {
    const std::string word = name();
    if (word == "if") return branches();
    if (word == "for") return loop();
    if (word == "set") return assignment();
    if (word == "with" || word == "generation") return scope(word);
    if (word == "print") return node(Form::output, {}, expression());
    if (word == "filter") return node(Form::output, {}, captured(filter(Node()), "endfilter"));
    if (word == "call") return call_block();
    if (word == "macro") {
      Node variable = node(Form::variable, name());
      expect("(");
      Node macro = function(variable.name, parameters(), "endmacro");
      return node(Form::assignment, {}, std::move(variable), std::move(macro));
    }
    if (word == "break" || word == "continue") {
      if (!in_loop_) throw Fault("'", word, "' is not directly inside a loop");
      return node(Form::jump, word);
    }
    if (word.starts_with("end") || word == "else" || word == "elif") throw Fault("'", word, "' is not expected here");
    throw Unsupported("the tag '", word, "' is not implemented");
  }

  Node branches() {
    Node all = node(Form::branches);
    do {
      all.add(tuple(false));
      all.add(body("elif else endif"));
    } while (skip("elif"));
    if (skip("else")) all.add(constant(Value::boolean(true))).add(body("endif"));
    take();
    return all;
  }

  /// A name, a namespace's attribute, or several targets to unpack into.
  Node target() {
    const Level level(nesting_, kMaxNesting);
    Node all = node(Form::tuple);
    do {
      if (skip("(")) {
        all.add(target());
        expect(")");
      } else {
        Node variable = node(Form::variable, name());
        all.add(skip(".") ? attribute_of(std::move(variable)) : std::move(variable));
      }
      if (all.children.size() == 1 && !sees(",")) return std::move(all.children[0]);
    } while (skip(",") && !sees("in = )"));
    return all;
  }

  Node loop() {
    Node result = node(Form::loop, {}, target());
    expect("in");
    result.add(tuple(false));
    result.add(skip("if") ? expression() : Node());
    if (skip("recursive")) result.name = "recursive";
    const bool in_loop = std::exchange(in_loop_, true);
    result.add(body("else endfor"));
    in_loop_ = in_loop;
    result.add(skip("else") ? body("endfor") : node(Form::block));
    take();
    return result;
  }

  Node assignment() {
    Node result = node(Form::assignment, {}, target());
    result.add(skip("=") ? tuple() : captured(Node(), "endset"));
    return result;
  }

  /// Reads any further filters and then a body, whose output takes the place of the first filter's subject.
  Node captured(Node filters, std::string_view end) {
    while (skip("|")) filters = filter(std::move(filters));
    return with_subject(std::move(filters), node(Form::captured, {}, closed_body(end)));
  }

  static Node with_subject(Node filters, Node subject) {
    if (filters.is(Form::nothing)) return subject;
    filters.add(with_subject(std::move(filters.children[0]), std::move(subject)));
    filters.children[0] = std::move(filters.children.back());
    filters.children.pop_back();
    return filters;
  }

  Node scope(const std::string& word) {
    Node result = node(Form::scope);
    while (word == "with" && !sees("%}")) {
      if (!result.children.empty()) expect(",");
      Node variable = target();
      expect("=");
      result.add(node(Form::assignment, {}, std::move(variable), expression()));
    }
    result.add(body("end" + word));
    take();
    return result;
  }

  /// What follows the opening bracket of a macro's parameters.
  Node parameters() {
    Node all;
    while (has_more(")", all.children.empty())) {
      const std::string parameter = name();
      all.add(node(Form::keyword, parameter, skip("=") ? expression() : Node()));
    }
    return all;
  }

  /// As in Jinja, a macro takes further arguments only if it mentions the variable that holds them.
  Node function(const std::string& label, Node declared, std::string_view end) {
    Node result = node(Form::function, label, closed_body(end));
    for (Node& parameter : declared.children) result.add(std::move(parameter));
    if (result[0].mentions("caller")) result.add(node(Form::variable, "caller"));
    if (result[0].mentions("varargs")) result.add(node(Form::keyword, "*"));
    if (result[0].mentions("kwargs")) result.add(node(Form::keyword, "**"));
    return result;
  }

  Node call_block() {
    Node declared = skip("(") ? parameters() : Node();
    Node call = expression();
    if (!call.is(Form::call)) throw Fault("'call' needs a call of a macro");
    call.add(node(Form::keyword, "caller", function("caller", std::move(declared), "endcall")));
    return node(Form::output, {}, std::move(call));
  }

  bool in_loop_ = false;
};

}  // namespace lamina::text::detail::jinja
