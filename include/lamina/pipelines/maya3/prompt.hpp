#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/core/function_ref.hpp>
#include <lamina/pipelines/maya3/script.hpp>
#include <lamina/pipelines/maya3/voices.hpp>

namespace lamina {
namespace maya3 {

/// What prompts need of a tokenizer. text::Tokenizer is one.
template <class T>
concept TextEncoder = requires(const T tokenizer, std::string_view text) {
  { tokenizer.encode(text) } -> std::convertible_to<std::vector<TokenId>>;
  { tokenizer.find(text) } -> std::convertible_to<std::optional<TokenId>>;
};

/// What write_script needs beside the text and the voice.
struct ScriptOptions {
  std::string language;    ///< Empty for language_of(text).
  Index positions = 2046;  ///< The most rows of a prompt and its frames together.
};

/// The language of the Indic script that a text has most of, or "en" if it has none. Devanagari gives "hi" and Bengali
/// "bn", so Marathi and Assamese must be asked for.
std::string language_of(std::string_view text);

}  // namespace maya3

namespace detail::tts {

/// A TextEncoder of any type.
struct AnyEncoder {
  FunctionRef<std::vector<TokenId>(const std::string& text)> encode;
  FunctionRef<std::optional<TokenId>(std::string_view token)> find;
};

maya3::Script compose_script(const Maya3Config& config, const AnyEncoder& tokenizer, const maya3::Voice& voice,
                             std::string_view text, const maya3::ScriptOptions& options);

}  // namespace detail::tts

namespace maya3 {

/// Cuts a text into pieces, and gives each its prompt and its length limits. Whatever is wrong with the text or the
/// voice is found here, before the model runs.
template <TextEncoder Tokenizer>
Script write_script(const Maya3Config& config, const Tokenizer& tokenizer, const Voice& voice, std::string_view text,
                    const ScriptOptions& options = {}) {
  const auto encode = [&](const std::string& part) -> std::vector<TokenId> { return tokenizer.encode(part); };
  const auto find = [&](std::string_view token) -> std::optional<TokenId> { return tokenizer.find(token); };
  return detail::tts::compose_script(config, {encode, find}, voice, text, options);
}

}  // namespace maya3
}  // namespace lamina

#ifndef LAMINA_COMPILED
#include <lamina/pipelines/maya3/prompt.ipp>
#endif
