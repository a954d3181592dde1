#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <variant>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/text/chat.hpp>
#include <lamina/text/detail/load.hpp>
#include <lamina/text/detail/recognise.hpp>
#include <lamina/text/detail/template_probe.hpp>

namespace lamina::text {
namespace detail {

/// Tokenizes a template's output as one text, in which the caller's parts spell no control token.
inline std::vector<TokenId> encode_rendered(const Pipeline& pipeline, const jinja::Text& text,
                                            const std::vector<TokenId>& reserved) {
  std::vector<TokenId> ids;
  pipeline.encode(text.view(), {text.ranges_of_caller(), reserved}, ids);
  return ids;
}

}  // namespace detail

LAMINA_BODY Chat::Chat(Tokenizer tokenizer, const ChatTemplate& source)
    : tokenizer_(std::move(tokenizer)), name_("template") {
  const detail::Pipeline& pipeline = *tokenizer_.pipeline_;
  detail::TemplateSet templates = *source.templates_;
  // A tokenizer's class in transformers has defaults for these, which its files need not repeat.
  for (const auto& [key, id] : {std::pair("bos_token", pipeline.bos), std::pair("eos_token", pipeline.eos)}) {
    if (const auto* entry = id ? pipeline.vocabulary.at(*id) : nullptr) templates.suggest(key, entry->token);
  }
  templates_ = std::make_shared<const detail::TemplateSet>(std::move(templates));

  const detail::TemplateProbe probe(*templates_, pipeline);
  std::vector<std::string> stop_tokens;
  if (const auto relative = detail::format_of(probe.sample())) {
    name_ = std::visit([](const auto& known) { return known.name(); }, *relative);
    stop_tokens = std::visit([](const auto& known) { return known.stop_tokens(); }, *relative);
  }
  if (const auto end = probe.end_of_answer()) stop_tokens.push_back(pipeline.vocabulary.at(*end)->token);
  add_stops(stop_tokens);
  turn_ids_ = probe.turn_markers();
  turn_ids_.insert(turn_ids_.end(), stop_ids_.begin(), stop_ids_.end());
}

LAMINA_BODY Chat Chat::recognise(const std::filesystem::path& folder, Tokenizer tokenizer) {
  if (!detail::is_folder(folder)) throw FileError(folder, ": not a folder");
  if (detail::has_chat_template(folder)) return {std::move(tokenizer), ChatTemplate(folder)};
  const auto format = detail::format_of(tokenizer.pipeline_->vocabulary);
  if (!format) {
    throw UnknownChatFormat(folder, ": has no chat template, and no special tokens of a known chat format",
                            " (ChatML, Llama 3, Mistral, GLM-4)");
  }
  return std::visit([&](const auto& known) { return Chat(std::move(tokenizer), known); }, *format);
}

LAMINA_BODY std::vector<TokenId> Chat::encode(std::span<const Message> messages) const { return encode(messages, {}); }

LAMINA_BODY std::vector<TokenId> Chat::encode(std::span<const Message> messages, const ChatOptions& options) const {
  if (templates_) {
    const auto text = detail::render_request(*templates_, messages, options, templates_->observation);
    return detail::encode_rendered(*tokenizer_.pipeline_, text, turn_ids_);
  }
  const auto refuse = [&](bool asked, std::string_view what) {
    if (asked) throw InputError("the ", name_, " chat format does not implement ", what, "; a chat template can");
  };
  refuse(!options.tools.empty(), "tools");
  refuse(!options.variables.empty(), "template variables");
  refuse(!options.add_generation_prompt, "add_generation_prompt = false");
  if (messages.empty()) throw InputError("a conversation needs at least one message");
  for (std::size_t at = 0; at < messages.size(); ++at) {
    detail::require_utf8(messages[at].content, detail::concat("message ", at));
    refuse(!messages[at].tool_calls.empty() || !messages[at].fields.empty(), "a message's tool_calls or fields");
  }
  Prompt prompt(tokenizer_, stop_ids_);
  write_(prompt, messages);
  return prompt.encode();
}

LAMINA_BODY std::vector<TokenId> Chat::encode_json(std::string_view request) const {
  if (!templates_) throw InputError("the ", name_, " chat format does not take JSON; a chat template can");
  return detail::encode_rendered(*tokenizer_.pipeline_, detail::render_request(*templates_, request), turn_ids_);
}

LAMINA_BODY void Chat::add_stops(const std::vector<std::string>& stop_tokens) {
  const auto add_stop = [&](std::optional<TokenId> id) {
    if (id && std::find(stop_ids_.begin(), stop_ids_.end(), *id) == stop_ids_.end()) stop_ids_.push_back(*id);
  };
  for (const std::string& token : stop_tokens) add_stop(tokenizer_.find(token));
  add_stop(tokenizer_.eos());
}

LAMINA_BODY void Chat::find_tokens(const std::vector<std::string>& stop_tokens) {
  add_stops(stop_tokens);
  encode(std::array{Message{Role::user, "?"}});  // Finds a missing token now, and not in the first conversation.
}

}  // namespace lamina::text
