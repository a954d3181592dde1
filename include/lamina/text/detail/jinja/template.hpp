#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <lamina/text/detail/jinja/interpreter.hpp>
#include <lamina/text/detail/jinja/parser.hpp>

namespace lamina::text::detail::jinja {

/// A fault's message, which can quote the template or the conversation, made fit for a terminal.
inline std::string readable(const Fault& fault) {
  std::string message;
  for_each_char(std::string_view(fault.what()).substr(0, 600), [&](std::string_view /*bytes*/, char32_t code) {
    append_char(message, is_printable(code) ? code : U' ');
  });
  return message;
}

/// A parsed template. Immutable, so threads can share one. Its faults start with `origin` and the line.
class Template {
 public:
  /// Throws Unsupported, whatever is wrong.
  Template(std::string_view source, std::string origin) : origin_(std::move(origin)) {
    if (source.size() > kMaxSourceBytes)
      throw Unsupported(origin_, ": larger than the limit of ", kMaxSourceBytes, " bytes");
    require_utf8(source, origin_);
    int line = 1;
    try {
      root_ = Parser::parse(source, line);
    } catch (const Fault& fault) {
      throw Unsupported(locate(fault, line));
    }
  }

  Text render(const Scope& variables, Budget& budget) const {
    int line = 1;
    try {
      return Interpreter::run(root_, variables, budget, line);
    } catch (const Unsupported& fault) {
      throw Unsupported(locate(fault, line));
    } catch (const Fault& fault) {
      throw Fault(locate(fault, line));
    }
  }

 private:
  std::string locate(const Fault& fault, int line) const {
    return concat(origin_, ": line ", line, ": ", readable(fault));
  }

  std::string origin_;
  Node root_;
};

}  // namespace lamina::text::detail::jinja
