#pragma once

#include <algorithm>
#include <utility>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/text/detail/pipeline.hpp>
#include <lamina/text/prompt.hpp>

namespace lamina::text {

LAMINA_BODY Prompt::Prompt(const Tokenizer& tokenizer, std::vector<TokenId> reserved)
    : pipeline_(tokenizer.pipeline_.get()), plain_{.ranges = {}, .reserved = std::move(reserved)} {}

LAMINA_BODY Prompt& Prompt::markup(std::string_view text) {
  text_ += text;
  return *this;
}

LAMINA_BODY Prompt& Prompt::control(std::string_view token) {
  const auto id = pipeline_->vocabulary.find_added(token);
  if (!id) throw ConfigError(pipeline_->file, ": the chat format needs the added token \"", token, "\"");
  if (std::find(plain_.reserved.begin(), plain_.reserved.end(), *id) == plain_.reserved.end()) {
    plain_.reserved.push_back(*id);
  }
  return markup(token);
}

LAMINA_BODY Prompt& Prompt::content(std::string_view text) {
  if (!text.empty()) plain_.ranges.push_back({text_.size(), text_.size() + text.size()});
  return markup(text);
}

LAMINA_BODY Prompt& Prompt::bos() { return named(pipeline_->bos, "bos_token"); }

LAMINA_BODY Prompt& Prompt::eos() { return named(pipeline_->eos, "eos_token"); }

LAMINA_BODY Prompt& Prompt::named(std::optional<TokenId> id, std::string_view key) {
  const auto* entry = id ? pipeline_->vocabulary.at(*id) : nullptr;
  if (entry == nullptr)
    throw ConfigError(pipeline_->file, ": the chat format needs ", key, " in tokenizer_config.json");
  return control(entry->token);
}

LAMINA_BODY std::vector<TokenId> Prompt::encode() const {
  detail::require_utf8(text_, "the chat format's output");
  std::vector<TokenId> ids;
  pipeline_->encode(text_, plain_, ids);
  return ids;
}

}  // namespace lamina::text
