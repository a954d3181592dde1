#pragma once

#include <lamina/core/detail/linkage.hpp>
#include <lamina/text/chat_template.hpp>
#include <lamina/text/detail/chat_request.hpp>
#include <lamina/text/detail/template_files.hpp>
#include <lamina/text/detail/template_probe.hpp>
#include <lamina/text/detail/template_set.hpp>

namespace lamina::text {

LAMINA_BODY bool detail::has_chat_template(const std::filesystem::path& folder) {
  return !read_template_sources(folder).empty();
}

LAMINA_BODY ChatTemplate::ChatTemplate(const std::filesystem::path& folder) : ChatTemplate(folder, folder) {}

LAMINA_BODY ChatTemplate::ChatTemplate(const std::filesystem::path& folder,
                                       const std::filesystem::path& tokenizer_folder) {
  for (const std::filesystem::path& path : {folder, tokenizer_folder}) detail::check_folder(path);
  const detail::TemplateSources sources = detail::read_template_sources(folder);
  if (sources.empty()) throw UnknownChatFormat(folder, ": has no chat template");
  const auto tokens = detail::read_special_tokens(tokenizer_folder);
  const auto templates =
      detail::with_public_errors([&] { return std::make_shared<detail::TemplateSet>(sources, tokens); });
  detail::name_observations(*templates);
  templates_ = templates;
}

LAMINA_BODY std::string ChatTemplate::render(std::span<const Message> messages, const ChatOptions& options) const {
  return std::string(detail::render_request(*templates_, messages, options, templates_->observation).view());
}

LAMINA_BODY std::string ChatTemplate::render_json(std::string_view request) const {
  return std::string(detail::render_request(*templates_, request).view());
}

}  // namespace lamina::text
