#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/text/detail/jinja/call.hpp>
#include <lamina/text/detail/jinja/literals.hpp>

namespace lamina::text::detail::jinja {

struct Token {
  /// `text` lies outside the tags. The delimiters of tags are symbols.
  enum class Type { text, name, symbol, string, number, end };

  Type type;
  int line;
  std::string spelling = {};
  Value number = {};
};

/// Cuts a template into tokens, with Jinja's options trim_blocks and lstrip_blocks.
class Lexer {
 public:
  /// `line` follows the work, so that the caller knows where a Fault arose.
  static std::vector<Token> tokens(std::string_view source, int& line) {
    std::string text = replace_all(replace_all(source, "\r\n", "\n"), "\r", "\n");
    if (text.ends_with('\n')) text.pop_back();
    Lexer lexer(text, line);
    while (!lexer.rest_.empty()) lexer.read_text_and_tag();
    lexer.add(Token::Type::end, "");
    return std::move(lexer.tokens_);
  }

 private:
  Lexer(std::string_view source, int& line) : source_(source), rest_(source), line_(line) {}

  void add(Token::Type type, std::string_view spelling) { tokens_.push_back({type, line_, std::string(spelling)}); }

  /// Moves on to `rest`, a tail of the source.
  void move_to(std::string_view rest) {
    line_ += static_cast<int>(std::count(rest_.begin(), rest_.end() - std::ssize(rest), '\n'));
    rest_ = rest;
  }

  static std::string_view after_spaces(std::string_view text) { return trim_start(text, is_python_space); }

  /// What follows the opening of the tag that starts `tag`, with its sign.
  static std::string_view inside(std::string_view tag) {
    return tag.substr(tag.size() > 2 && (tag[2] == '-' || tag[2] == '+') ? 3 : 2);
  }

  /// If `text` starts with `close` or a signed form of it, what follows the white space that this removes.
  static std::optional<std::string_view> after_close(std::string_view text, std::string_view close, bool trims) {
    if (text.starts_with(close)) return text.substr(trims && text.substr(2).starts_with('\n') ? 3 : 2);
    if (text.empty() || !text.substr(1).starts_with(close)) return std::nullopt;
    if (text[0] == '-') return after_spaces(text.substr(3));
    return text[0] == '+' && trims ? std::optional(text.substr(3)) : std::nullopt;
  }

  /// If `tag` starts with a block that holds only `word`, what follows that block.
  static std::optional<std::string_view> after_block(std::string_view tag, std::string_view word, bool trims) {
    const std::string_view code = after_spaces(inside(tag));
    if (!tag.starts_with("{%") || !code.starts_with(word)) return std::nullopt;
    return after_close(after_spaces(code.substr(word.size())), "%}", trims);
  }

  /// Adds the next `size` bytes, less the white space that the tag after them removes.
  void read_text(std::size_t size) {
    std::string_view text = rest_.substr(0, size);
    const std::string_view tag = rest_.substr(size), sign = tag.size() > 2 ? tag.substr(2, 1) : "";
    if (sign == "-") {
      text = trim_end(text, is_python_space);
    } else if (!tag.empty() && !tag.starts_with("{{") && sign != "+") {
      const std::size_t margin = text.rfind('\n') + 1, done = source_.size() - rest_.size();
      const bool starts_line = margin > 0 || done == 0 || source_[done - 1] == '\n';
      if (starts_line && after_spaces(text.substr(margin)).empty()) text = text.substr(0, margin);
    }
    if (!text.empty()) add(Token::Type::text, text);
    move_to(tag);
  }

  void read_text_and_tag() {
    std::size_t at = 0;
    while (at < rest_.size() && !(rest_[at] == '{' && is_one_of(rest_.substr(at, 2), "{{ {% {#"))) ++at;
    read_text(at);
    if (rest_.empty()) return;
    if (rest_.starts_with("{#")) return skip_comment();
    if (const auto body = after_block(rest_, "raw", false)) return read_raw(*body);
    const std::string_view close = rest_.starts_with("{{") ? "}}" : "%}";
    add(Token::Type::symbol, rest_.substr(0, 2));
    move_to(inside(rest_));
    read_code(close);
  }

  void skip_comment() {
    const std::string_view comment = inside(rest_);
    const std::size_t end = comment.find("#}");
    if (end == kNowhere) throw Fault("a comment is not closed");
    const bool has_sign = end > 0 && (comment[end - 1] == '-' || comment[end - 1] == '+');
    move_to(*after_close(comment.substr(end - (has_sign ? 1 : 0)), "#}", true));
  }

  void read_raw(std::string_view body) {
    move_to(body);
    for (std::size_t at = body.find("{%"); at != kNowhere; at = body.find("{%", at + 1)) {
      if (const auto after = after_block(body.substr(at), "endraw", true)) {
        read_text(at);
        return move_to(*after);
      }
    }
    throw Fault("'raw' has no 'endraw'");
  }

  void read_code(std::string_view close) {
    for (int brackets = 0;;) {
      move_to(after_spaces(rest_));
      if (rest_.empty()) throw Fault("a tag is not closed with '", close, "'");
      if (const auto after = brackets == 0 ? after_close(rest_, close, close == "%}") : std::nullopt) {
        add(Token::Type::symbol, close);
        return move_to(*after);
      }
      std::string_view rest = rest_;
      const Utf8Char next = first_char(rest);
      if (next.code == '\'' || next.code == '"') {
        add(Token::Type::string, take_string(rest));
      } else if (is_digit(next.code)) {
        const bool after_dot = source_[source_.size() - rest.size() - 1] == '.';
        tokens_.push_back({Token::Type::number, line_, "a number", take_number(rest, after_dot)});
      } else if (is_name_character(next.code)) {
        rest = trim_start(rest, is_name_character);
        add(Token::Type::name, rest_.substr(0, rest_.size() - rest.size()));
      } else {
        const std::string_view symbol =
            rest.substr(0, is_one_of(rest.substr(0, 2), "// ** == != <= >=") ? 2 : next.size);
        brackets += contains("([{", symbol) ? 1 : contains(")]}", symbol) && brackets > 0 ? -1 : 0;
        add(Token::Type::symbol, symbol);
        rest.remove_prefix(symbol.size());
      }
      move_to(rest);
    }
  }

  std::string_view source_, rest_;
  int& line_;
  std::vector<Token> tokens_;
};

}  // namespace lamina::text::detail::jinja
