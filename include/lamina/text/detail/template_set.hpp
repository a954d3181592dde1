#pragma once

#include <map>
#include <string>
#include <utility>

#include <lamina/text/detail/jinja/template.hpp>
#include <lamina/text/detail/template_files.hpp>

namespace lamina::text::detail {

/// A folder's parsed templates, with the variables that transformers gives them. It throws jinja's faults.
class TemplateSet {
 public:
  TemplateSet(const TemplateSources& sources, SpecialTokens tokens) : tokens_(std::move(tokens)) {
    for (const auto& [name, source] : sources) {
      if (name != "default" && name != "tool_use") continue;
      if (source.text.empty()) throw jinja::Unsupported(source.origin, ": the chat template is empty");
      templates_.try_emplace(name, source.text, source.origin);
    }
    lacks_default_ = concat(sources.begin()->second.origin, ": there is no chat template named \"default\"");
    if (templates_.empty()) throw jinja::Unsupported(lacks_default_);
  }

  /// `request` is a dict of variables.
  jinja::Text render(jinja::Budget& budget, const jinja::Value& request) const {
    using jinja::Value;
    jinja::Scope variables;
    for (const auto& [name, spelling] : tokens_) variables.set(name, Value::constant(spelling));
    variables.set("tools", Value::none());
    variables.set("documents", Value::none());
    variables.set("add_generation_prompt", Value::boolean(true));
    for (const auto& [name, value] : request.dict().members) variables.set(name.view(), value);
    auto chosen = variables.find("tools")->given() ? templates_.find("tool_use") : templates_.end();
    if (chosen == templates_.end()) chosen = templates_.find("default");
    if (chosen == templates_.end()) throw jinja::Fault(lacks_default_, ", and \"tool_use\" needs tools");
    return chosen->second.render(variables, budget);
  }

  /// Gives a special token a spelling, unless the folder's files have.
  void suggest(const std::string& name, const std::string& spelling) { tokens_.try_emplace(name, spelling); }

  /// What the templates call Role::observation.
  std::string_view observation = "tool";

 private:
  std::map<std::string, jinja::Template> templates_;
  SpecialTokens tokens_;
  std::string lacks_default_;
};

}  // namespace lamina::text::detail
