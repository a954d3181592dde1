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

/// Learns which tokens a template ends an answer and marks turns with, by running it on short conversations.
class TemplateProbe {
 public:
  TemplateProbe(const TemplateSet& templates, const Pipeline& pipeline) : templates_(templates), pipeline_(pipeline) {
    const Message question{Role::user, std::string(kQuestion)}, answer{Role::assistant, std::string(kAnswer)};
    finished_ = render({question, answer});
    continued_ = render({{Role::system, "Sy5tem"}, question, answer, question});
    if (continued_.empty()) continued_ = render({question, answer, question});
  }

  /// All that the template wrote.
  std::string sample() const { return finished_ + continued_; }

  /// The added token that follows a last answer. Where none does, the one that follows an earlier answer, which may
  /// open the next turn. The order matters: some templates end earlier answers with a token that is no stop.
  std::optional<TokenId> end_of_answer() const {
    for (const std::string_view text : {std::string_view(finished_), std::string_view(continued_)}) {
      const std::size_t at = text.rfind(kAnswer);
      if (at == std::string_view::npos) continue;
      const std::vector<TokenId> ids = encode(trim_start(text.substr(at + kAnswer.size()), is_python_space));
      if (!ids.empty() && is_added(ids.front())) return ids.front();
    }
    return std::nullopt;
  }

  /// The added tokens around the turns. Before the question and before the answer only the first counts: a system
  /// prompt or the start of an answer can hold tokens such as `<think>`, which a message may hold too.
  std::vector<TokenId> turn_markers() const {
    const std::string_view text = continued_;
    const std::size_t answer = std::min(text.find(kAnswer), text.size());
    const std::size_t question = std::min(text.find(kQuestion), answer);
    std::vector<TokenId> markers;
    const auto collect = [&](std::string_view part, bool only_first) {
      for (const TokenId id : encode(part)) {
        if (!is_added(id)) continue;
        markers.push_back(id);
        if (only_first) return;
      }
    };
    collect(text.substr(0, question), true);
    collect(text.substr(question, answer - question), true);
    collect(text.substr(answer), false);
    return markers;
  }

 private:
  static constexpr std::string_view kQuestion = "Que5tion", kAnswer = "An5wer";

  /// Empty if the template refuses the conversation, with and without a list of tools.
  std::string render(const std::vector<Message>& messages) const {
    ChatOptions options{.add_generation_prompt = false};
    for (;;) {
      try {
        jinja::Budget budget(jinja::kMaxSteps / 100);
        return std::string(templates_.render(budget, ChatRequest(budget, messages, options).variables()).view());
      } catch (const jinja::Fault&) {
        if (!options.variables.try_emplace("tools", "[]").second) return {};
      }
    }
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

  const TemplateSet& templates_;
  const Pipeline& pipeline_;
  std::string finished_, continued_;
};

}  // namespace lamina::text::detail
