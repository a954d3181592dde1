// `inspect`: binds a model to a checkpoint's headers, and shows how they fit.
#include <algorithm>
#include <list>
#include <string_view>

#include <lamina/checkpoint/checkpoint.hpp>

#include "family.hpp"

namespace lamina::cli {
namespace {

/// Keys split at their dots, in the order in which the model asked for them.
struct Tree {
  std::string name;
  std::string leaf;
  std::list<Tree> children;

  void insert(std::string_view key, const TensorInfo& info) {
    const std::string_view head = key.substr(0, key.find('.'));
    auto child = std::find_if(children.rbegin(), children.rend(), [&](const Tree& at) { return at.name == head; });
    Tree& node = child != children.rend() ? *child : children.emplace_back(Tree{std::string(head)});
    if (head.size() == key.size()) {
      node.leaf = detail::concat("  ", name_of(info.dtype), " ", describe(info.shape));
    } else {
      node.insert(key.substr(head.size() + 1), info);
    }
  }

  /// What follows a node's name. Lone children join their parent's line, and equal numbered ones are shown once.
  std::string render(const std::string& indent) const {
    if (children.size() == 1 && leaf.empty())
      return detail::concat('.', children.front().name, children.front().render(indent));
    return detail::concat(leaf, '\n', render_children(indent + "  "));
  }

  std::string render_children(const std::string& indent) const {
    const auto numbered = [](const Tree& node) {
      return node.name.find_first_not_of("0123456789") == std::string::npos;
    };
    std::string text;
    for (auto first = children.begin(); first != children.end();) {
      const std::string body = first->render(indent);
      auto last = first;
      auto next = std::next(first);
      for (; next != children.end() && numbered(*first) && numbered(*next) && next->render(indent) == body; ++next)
        last = next;
      text += detail::concat(
          indent, last == first ? first->name : detail::concat('{', first->name, "..", last->name, '}'), body);
      first = next;
    }
    return text;
  }
};

class Inspect : public Command {
  void declare(Flags& flags) override {
    common_.declare(flags);
    flags.flag("--json", json_, "Prints one JSON object");
  }

  int run() override {
    const std::filesystem::path folder = resolve(common_.model);
    const Family& family = family_of(common_, folder);
    const WeightSource source = open_checkpoint(folder);
    const BindReport report = family.inspect(common_, folder, source);
    Index bytes = 0;
    for (const auto& [key, tensor] : source.tensors) bytes += tensor.info().bytes();
    if (json_) {
      std::vector<std::string> mismatched;
      mismatched.reserve(report.mismatched.size());
      for (const auto& [key, reason] : report.mismatched) mismatched.push_back(key);
      const detail::Json json{{"family", family.name},   {"tensors", source.tensors.size()},
                              {"bytes", bytes},          {"missing", report.missing},
                              {"unused", report.unused}, {"mismatched", mismatched}};
      print(json.dump(2) + "\n");
    } else {
      Tree tree;
      for (const auto& binding : report.bound) tree.insert(binding.key, binding.info);
      print(detail::concat(family.name, ": ", source.tensors.size(), " tensors, ", bytes, " bytes\n",
                           tree.render_children("")));
    }
    if (!report.ok()) throw BindError(source.origin, report);
    return 0;
  }

  Common common_;
  bool json_ = false;
};

const bool kAdded = add_command<Inspect>("inspect", "Check a checkpoint's keys and shapes against its model");

}  // namespace
}  // namespace lamina::cli
