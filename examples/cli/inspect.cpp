// `inspect`: binds a model to a checkpoint's headers, and shows how they fit.
#include <algorithm>
#include <list>
#include <string_view>

#include <nlohmann/json.hpp>

#include <lamina/pipelines/tools.hpp>

#include "common.hpp"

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
      node.leaf = concat("  ", name_of(info.dtype), " ", describe(info.shape));
    } else {
      node.insert(key.substr(head.size() + 1), info);
    }
  }

  /// What follows a node's name. Lone children join their parent's line, and equal numbered ones are shown once.
  std::string render(const std::string& indent) const {
    if (children.size() == 1 && leaf.empty())
      return concat('.', children.front().name, children.front().render(indent));
    return concat(leaf, '\n', render_children(indent + "  "));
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
      text += concat(indent, last == first ? first->name : concat('{', first->name, "..", last->name, '}'), body);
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
    const auto [folder, options] = common_.locate_model(tools::check);
    const auto families = common_.families();
    const tools::Inspection found = tools::inspect(families, folder, options);
    const BindReport& report = found.report;
    if (json_) {
      std::vector<std::string> mismatched;
      mismatched.reserve(report.mismatched.size());
      for (const auto& [key, reason] : report.mismatched) mismatched.push_back(key);
      const nlohmann::json json{{"family", found.family},    {"tensors", found.tensors}, {"bytes", found.bytes},
                                {"missing", report.missing}, {"unused", report.unused},  {"mismatched", mismatched}};
      print(json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
    } else {
      Tree tree;
      for (const auto& binding : report.bound) tree.insert(printable(binding.key), binding.info);
      print(concat(found.family, ": ", found.tensors, " tensors, ", found.bytes, " bytes\n", tree.render_children("")));
    }
    if (!report.ok()) throw BindError(folder.string(), report);
    return 0;
  }

  Common common_;
  bool json_ = false;
};

const bool kInspectAdded = add_command<Inspect>("inspect", "Check a checkpoint's keys and shapes against its model");

}  // namespace
}  // namespace lamina::cli
