#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/text/detail/jinja/value.hpp>

namespace lamina::text::detail::jinja {

/// What a node is. The comments list its children.
enum class Form {
  nothing,      // A part that was left out.
  constant,     // Its `value`.
  variable,     // Its `name`.
  list,         // The items.
  tuple,        // The items.
  dict,         // A key, its value, and so on.
  attribute,    // The object. `value` is the name.
  item,         // The object and the key.
  slice,        // The object, start, stop and step.
  call,         // The function, and the arguments.
  filter,       // The subject, and the arguments.
  test,         // The subject, and the arguments.
  keyword,      // The value of the argument or parameter `name`, which may be "*" or "**".
  unary,        // The operand of `name`.
  binary,       // The operands of `name`.
  logical,      // The operands of "and" or "or".
  comparison,   // The first operand, and a keyword for each operator with its right operand.
  conditional,  // The condition, the result if it holds, and the result if not.
  captured,     // A block, whose output is the value.
  function,     // The body of the macro `name`, and a keyword for each parameter with its default. A variable
                // among them can be passed only by name.

  block,       // The statements.
  scope,       // Assignments whose values are found outside it, and then a block.
  output,      // The expression.
  branches,    // A condition, its block, and so on. The condition of `else` is a constant.
  loop,        // The target, the items, the condition, the body and the `else` block. `name` may be "recursive".
  assignment,  // The target and the value.
  jump,        // `name` is "break" or "continue".
};

struct Node {
  Form form = Form::nothing;
  int line = 0;
  std::string name = {};
  Value value = {};
  std::vector<Node> children = {};
  int depth = 0;

  /// Walking and freeing a tree recurse, so its depth has a limit.
  Node& add(Node child) {
    depth = std::max(depth, child.depth + 1);
    if (depth > kMaxDepth) throw Fault("an expression is deeper than the limit of ", kMaxDepth, " levels");
    children.push_back(std::move(child));
    return *this;
  }

  const Node& operator[](std::size_t at) const { return children[at]; }
  bool is(Form wanted) const { return form == wanted; }

  bool mentions(std::string_view variable) const {
    return (is(Form::variable) && name == variable) ||
           std::any_of(children.begin(), children.end(), [&](const Node& child) { return child.mentions(variable); });
  }
};

}  // namespace lamina::text::detail::jinja
