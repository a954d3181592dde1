#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/text/detail/jinja/lexer.hpp>
#include <lamina/text/detail/jinja/syntax.hpp>

namespace lamina::text::detail::jinja {

/// Jinja's expressions, by recursive descent.
class ExpressionParser {
 protected:
  using Type = Token::Type;

  ExpressionParser(std::string_view source, int& line) : tokens_(Lexer::tokens(source, line)), line_(line) {
    line_ = peek().line;
  }

  const Token& peek(std::size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }

  const Token& take() {
    const Token& token = peek();
    ++at_;
    line_ = token.line;
    return token;
  }

  /// Whether a token is one of the names or symbols in `words`.
  bool sees(std::string_view words, std::size_t ahead = 0) const {
    const Token& token = peek(ahead);
    return (token.type == Type::name || token.type == Type::symbol) && is_one_of(token.spelling, words);
  }

  bool skip(std::string_view word) { return sees(word) && !take().spelling.empty(); }

  [[noreturn]] void refuse(std::string_view expected) {
    const Token& found = take();
    if (found.type == Type::end) throw Fault("expected ", expected, ", found the end of the template");
    throw Fault("expected ", expected, ", found '", found.spelling.substr(0, 40), "'");
  }

  void expect(std::string_view word) {
    if (!skip(word)) refuse(concat('\'', word, '\''));
  }

  std::string name() {
    if (peek().type != Type::name) refuse("a name");
    return take().spelling;
  }

  template <class... Children>
  Node node(Form form, std::string label = {}, Children... children) const {
    Node made{form, line_, std::move(label)};
    (made.add(std::move(children)), ...);
    return made;
  }

  Node constant(Value value) const { return {Form::constant, line_, {}, std::move(value)}; }

  /// Whether a list in brackets goes on. It takes the comma before any item but the `first`, and the bracket at the
  /// end.
  bool has_more(std::string_view close, bool first) {
    if (!first && !sees(close)) expect(",");
    return !skip(close);
  }

  /// An expression, or several with commas between them.
  Node tuple(bool conditional = true) {
    Node first = expression(conditional);
    if (!sees(",")) return first;
    Node all = node(Form::tuple, {}, std::move(first));
    while (skip(",") && !sees(") }} %}")) all.add(expression(conditional));
    return all;
  }

  Node expression(bool conditional = true) {
    const Level level(nesting_, kMaxNesting);
    Node result = binary(0);
    while (conditional && skip("if")) {
      Node condition = binary(0);
      Node otherwise = skip("else") ? expression() : Node();
      result = node(Form::conditional, {}, std::move(condition), std::move(result), std::move(otherwise));
    }
    return result;
  }

  Node filter(Node subject) {
    Node result = node(Form::filter, name(), std::move(subject));
    if (skip("(")) arguments(result);
    return result;
  }

  Node attribute_of(Node object) {
    Node result = node(Form::attribute, {}, std::move(object));
    result.value = Value::constant(name());
    return result;
  }

  int nesting_ = 0;

 private:
  /// The operators, from those that bind least. All group to the left, even `**`.
  static constexpr std::array<std::string_view, 8> kRanks{"or",  "and", "not",      "== != < <= > >= in",
                                                          "+ -", "~",   "* / // %", "**"};
  static constexpr std::size_t kNotRank = 2, kComparisonRank = 3;

  Node binary(std::size_t rank) {
    if (rank == kRanks.size()) return filtered(unary());
    if (rank == kComparisonRank) return comparison();
    if (rank == kNotRank) {
      if (!skip("not")) return comparison();
      const Level level(nesting_, kMaxNesting);
      return node(Form::unary, "not", binary(rank));
    }
    Node left = binary(rank + 1);
    while (sees(kRanks[rank])) {
      Node both = node(rank < kNotRank ? Form::logical : Form::binary, take().spelling, std::move(left));
      both.add(binary(rank + 1));
      left = std::move(both);
    }
    return left;
  }

  Node comparison() {
    const auto goes_on = [&] { return sees(kRanks[kComparisonRank]) || (sees("not") && sees("in", 1)); };
    Node first = binary(kComparisonRank + 1);
    if (!goes_on()) return first;
    Node chain = node(Form::comparison, {}, std::move(first));
    while (goes_on()) {
      std::string op = skip("not") ? "not " : "";
      op += take().spelling;
      chain.add(node(Form::keyword, op, binary(kComparisonRank + 1)));
    }
    return chain;
  }

  Node unary() {
    if (!sees("- +")) return postfix(primary());
    const Level level(nesting_, kMaxNesting);
    const std::string op = take().spelling;
    return node(Form::unary, op, unary());
  }

  Node primary() {
    if (peek().type == Type::number) return constant(take().number);
    if (peek().type == Type::string) {
      std::string text;
      while (peek().type == Type::string) text += take().spelling;
      return constant(Value::constant(text));
    }
    if (sees("true True false False")) return constant(Value::boolean(is_one_of(take().spelling, "true True")));
    if (skip("none") || skip("None")) return constant(Value::none());
    if (peek().type == Type::name) return node(Form::variable, take().spelling);
    if (skip("(")) {
      Node inner = sees(")") ? node(Form::tuple) : tuple();
      expect(")");
      return inner;
    }
    if (!sees("[ {")) refuse("an expression");
    Node items = node(take().spelling == "[" ? Form::list : Form::dict);
    while (has_more(items.is(Form::list) ? "]" : "}", items.children.empty())) {
      items.add(expression());
      if (items.is(Form::list)) continue;
      expect(":");
      items.add(expression());
    }
    return items;
  }

  Node postfix(Node result) {
    while (sees(". [ (")) {
      const char opening = take().spelling[0];
      if (opening == '(') {
        result = node(Form::call, {}, std::move(result));
        arguments(result);
      } else if (opening == '[') {
        result = subscript(std::move(result));
      } else if (peek().type == Type::number) {
        result = node(Form::item, {}, std::move(result), constant(take().number));
      } else {
        result = attribute_of(std::move(result));
      }
    }
    return result;
  }

  Node subscript(Node object) {
    Node result = node(Form::item, {}, std::move(object));
    result.add(sees(":") ? Node() : expression());
    if (sees(":")) result.form = Form::slice;
    while (result.is(Form::slice) && result.children.size() < 4)
      result.add(skip(":") && !sees(": ]") ? expression() : Node());
    expect("]");
    return result;
  }

  /// Adds to `call` the arguments that follow an opening bracket.
  void arguments(Node& call) {
    for (bool first = true; has_more(")", first); first = false) {
      const bool named = peek().type == Type::name && sees("=", 1);
      if (!named && !sees("* **")) {
        call.add(expression());
        continue;
      }
      const std::string keyword = take().spelling;
      if (named) take();
      call.add(node(Form::keyword, keyword, expression()));
    }
  }

  Node filtered(Node result) {
    while (sees("| is")) result = take().spelling == "|" ? filter(std::move(result)) : test(std::move(result));
    return result;
  }

  Node test(Node subject) {
    const bool negated = skip("not");
    Node result = node(Form::test, name(), std::move(subject));
    const bool is_operand = peek().type == Type::symbol ? sees("[ {") : !sees("else or and");
    if (skip("(")) {
      arguments(result);
    } else if (is_operand) {
      result.add(postfix(primary()));
    }
    if (negated) return node(Form::unary, "not", std::move(result));
    return result;
  }

  std::vector<Token> tokens_;
  std::size_t at_ = 0;
  int& line_;
};

}  // namespace lamina::text::detail::jinja
