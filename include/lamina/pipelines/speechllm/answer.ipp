#pragma once

#include <algorithm>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/strings.hpp>
#include <lamina/pipelines/speechllm/answer.hpp>

namespace lamina {
namespace detail {

/// A quoted name and its colon, from `begin` up to `end`.
struct FieldHead {
  std::size_t begin = 0;
  std::size_t end = 0;
  std::string_view name;
};

/// The first at or after `from`, which is 0 or the end of another; an empty one at the end of the text if none.
inline FieldHead next_field_head(std::string_view text, std::size_t from) {
  const auto in_name = [](char c) {
    return (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_' || c == ' ';
  };
  for (std::size_t open = from; (open = text.find_first_of("\"'", open)) < text.size(); ++open) {
    const std::size_t close = std::find_if_not(text.begin() + open + 1, text.end(), in_name) - text.begin();
    if (close == open + 1 || close == text.size() || text[close] != text[open]) continue;
    const std::size_t colon = text.find_first_not_of(' ', close + 1);
    const bool parted = from == 0 || std::string_view("{,\n\"'").find(text[text.find_last_not_of(" \t", open - 1)]) !=
                                         std::string_view::npos;
    if (parted && colon < text.size() && text[colon] == ':')
      return {open, colon + 1, text.substr(open + 1, close - open - 1)};
  }
  return {text.size(), text.size()};
}

/// `text` is all from a colon up to the next name.
inline std::string field_value(std::string_view text) {
  text = trim(text);
  if (!text.starts_with('"') && !text.starts_with('\''))
    return std::string(trim(text.substr(0, text.find_first_of(",}\n"))));
  std::string value;
  for (std::size_t at = 1; at < text.size(); ++at) {
    if (text[at] == text[0]) {
      // The model does not escape quotes, so one closes the value only where nothing but the next field can follow.
      const std::string_view rest = trim(text.substr(at + 1), " \t\r\n,");
      const bool cut_name = rest.starts_with(text[0]) && rest.find_first_of(" ,}") == std::string_view::npos;
      if (rest.empty() || rest.starts_with('}') || cut_name) break;
    }
    const bool escape = text[at] == '\\' && text.find_first_of("\"'\\", at + 1) == at + 1;
    value += text[escape ? ++at : at];
  }
  return value;
}

}  // namespace detail

LAMINA_BODY std::vector<SpeechField> parse_speech_fields(std::string_view answer) {
  std::vector<SpeechField> fields;
  for (detail::FieldHead head = detail::next_field_head(answer, 0); !head.name.empty();) {
    const detail::FieldHead next = detail::next_field_head(answer, head.end);
    if (std::ranges::count(fields, head.name, &SpeechField::name) == 0) {
      fields.push_back({std::string(head.name), detail::field_value(answer.substr(head.end, next.begin - head.end))});
    }
    head = next;
  }
  return fields;
}

}  // namespace lamina
