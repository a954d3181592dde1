#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/text/detail/chat_request.hpp>
#include <lamina/text/detail/pipeline.hpp>

namespace lamina::text::detail {

/// What a template writes for a short conversation. Empty if it refuses that, with and without a list of tools.
inline std::string try_template(const TemplateSet& templates, const std::vector<Message>& messages) {
  ChatOptions options{.add_generation_prompt = false};
  for (;;) {
    try {
      jinja::Budget budget(jinja::kMaxSteps / 100);
      const jinja::Value request = ChatRequest(budget, messages, options, templates.observation).variables();
      return std::string(templates.render(budget, request).view());
    } catch (const jinja::Fault&) {
      if (!options.variables.try_emplace("tools", "[]").second) return {};
    }
  }
}

/// Most templates call a tool's result "tool". Those of GLM before 4.5 drop such a message, or misspell its marker.
inline void name_observations(TemplateSet& templates) {
  const auto marks_it = [&](std::string_view name) {
    templates.observation = name;
    const std::string text =
        try_template(templates, {{Role::user, "a"}, {Role::assistant, "b"}, {Role::observation, "c"}});
    return contains(text, "[gMASK]") && contains(text, "<|observation|>");
  };
  if (marks_it("tool") || !marks_it("observation")) templates.observation = "tool";
}

/// Learns which tokens a template ends an answer and marks turns with, by running it on short conversations.
class TemplateProbe {
 public:
  TemplateProbe(const TemplateSet& templates, const Pipeline& pipeline) : pipeline_(pipeline) {
    const Message question{Role::user, std::string(kQuestion)}, answer{Role::assistant, std::string(kAnswer)};
    finished_ = try_template(templates, {question, answer});
    continued_ = try_template(templates, {{Role::system, "Sy5tem"}, question, answer, question});
    if (continued_.empty()) continued_ = try_template(templates, {question, answer, question});
  }

  /// All that the template wrote.
  std::string sample() const { return finished_ + continued_; }

  /// The added token that follows a last answer. Where none does, the one that follows an earlier answer, which may
  /// open the next turn. The order matters: some templates end earlier answers with a token that is no stop.
  std::optional<TokenId> end_of_answer() const {
    const std::optional<TokenId> last = after_answer(finished_);
    return last ? last : after_answer(continued_);
  }

  /// The added tokens around the turns. Before the question and before the answer, none counts after the one that opens
  /// the turn: a system prompt or the start of an answer can hold tokens such as `<think>`, which a message may hold
  /// too.
  std::vector<TokenId> turn_markers() const {
    const std::string_view text = continued_;
    const std::size_t answer = std::min(text.find(kAnswer), text.size());
    const std::size_t question = std::min(text.find(kQuestion), answer);
    std::vector<TokenId> markers = added_tokens(text.substr(answer));
    const auto add_opening = [&](std::string_view part, std::optional<TokenId> opens_nothing) {
      for (const TokenId id : added_tokens(part)) {
        markers.push_back(id);
        if (id != opens_nothing) return;
      }
    };
    const bool bos_opens_turns = std::ranges::find(markers, pipeline_.bos.value_or(-1)) != markers.end();
    add_opening(text.substr(0, question), bos_opens_turns ? std::nullopt : pipeline_.bos);
    add_opening(text.substr(question, answer - question), after_answer(finished_));
    return markers;
  }

 private:
  static constexpr std::string_view kQuestion = "Que5tion", kAnswer = "An5wer";

  std::optional<TokenId> after_answer(std::string_view text) const {
    const std::size_t at = text.rfind(kAnswer);
    if (at == std::string_view::npos) return std::nullopt;
    const std::vector<TokenId> ids = encode(trim_start(text.substr(at + kAnswer.size()), is_python_space));
    return !ids.empty() && is_added(ids.front()) ? std::optional(ids.front()) : std::nullopt;
  }

  std::vector<TokenId> added_tokens(std::string_view text) const {
    std::vector<TokenId> ids = encode(text);
    std::erase_if(ids, [&](TokenId id) { return !is_added(id); });
    return ids;
  }

  std::vector<TokenId> encode(std::string_view text) const {
    std::vector<TokenId> ids;
    pipeline_.encode(text, {}, ids);
    return ids;
  }

  /// Some vocabularies add runs of spaces or plain words as tokens, which mark nothing.
  bool is_added(TokenId id) const {
    const Vocabulary::Entry* entry = pipeline_.vocabulary.at(id);
    if (entry == nullptr || pipeline_.vocabulary.find_added(entry->token) != id) return false;
    return entry->special || entry->token.find_first_of("<[") != std::string::npos;
  }

  const Pipeline& pipeline_;
  std::string finished_, continued_;
};

}  // namespace lamina::text::detail
