#pragma once

#include <algorithm>
#include <cstddef>
#include <ctime>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include <lamina/text/chat_formats.hpp>
#include <lamina/text/detail/chat_template.hpp>
#include <lamina/text/detail/vocabulary.hpp>

namespace lamina::text::detail {

using BuiltInFormat = std::variant<ChatMl, Llama3, Zephyr, Mistral, Glm4>;

/// What follows the last `part` in the last string that has one.
inline std::string text_after(const ChatTemplate& source, std::string_view part) {
  const std::string_view text = source.last_string_with(part);
  return std::string(text.empty() ? text : text.substr(text.rfind(part) + part.size()));
}

/// As `strftime("%d %b %Y")` in the C locale.
inline std::string today() {
  const std::time_t now = std::time(nullptr);
  std::tm date{};
  ::localtime_r(&now, &date);
  constexpr std::string_view months = "JanFebMarAprMayJunJulAugSepOctNovDec";
  return concat(date.tm_mday < 10 ? "0" : "", date.tm_mday, ' ',
                months.substr(3 * static_cast<std::size_t>(date.tm_mon), 3), ' ', date.tm_year + 1900);
}

inline std::optional<BuiltInFormat> as_chatml(const ChatTemplate& source) {
  if (!source.has_only_markers({"<|im_start|>", "<|im_end|>"})) return std::nullopt;
  // Templates that build turns in ways that the options below cannot express.
  for (const char* code : {"eos_token", "strftime_now", "|trim", ".strip()", "%macro", "%-macro"}) {
    if (source.has_code(code)) return std::nullopt;
  }
  ChatMl format{.default_system = std::string(source.string_set_to("system_message")),
                .reply_start = text_after(source, "<|im_start|>assistant\n"),
                .bos = source.has_code("bos_token"),
                .drop_reasoning = source.has_code(".split('</think>')"),
                .tool_response = source.has_string("<tool_response>")};
  if (const std::string turn = text_after(source, "<|im_start|>system\n"); !turn.empty()) {
    format.default_system = turn.substr(0, turn.find("<|im_end|>"));
    if (turn != format.default_system + "<|im_end|>\n") return std::nullopt;
  }
  return format;
}

inline std::optional<BuiltInFormat> as_llama3(const ChatTemplate& source) {
  if (!source.has_only_markers({"<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>",
                                "<|eom_id|>", "<|python_tag|>"})) {
    return std::nullopt;
  }
  const bool has_default_system =
      !text_after(source, "system<|end_header_id|>\n\n").empty() || !source.string_set_to("system_message").empty();
  if (has_default_system) return std::nullopt;
  if (!source.has_string("Today Date: ")) return Llama3{};
  const std::string date = source.has_code("strftime_now") ? today() : std::string(source.string_set_to("date_string"));
  return Llama3{.preamble = concat(source.last_string_with("Cutting Knowledge Date: "), "Today Date: ", date, "\n\n")};
}

inline std::optional<BuiltInFormat> as_mistral(const ChatTemplate& source) {
  if (!source.has_only_markers({"[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]", "[TOOL_CALLS]",
                                "[TOOL_RESULTS]", "[/TOOL_RESULTS]"})) {
    return std::nullopt;
  }
  const Mistral format{
      .open = std::string(source.last_string_with("[INST]")),
      .close = std::string(source.last_string_with("[/INST]")),
      .before_answer = source.has_code("' '+message['content']") || source.has_code("{{-' '}}") ? " " : "",
      .after_answer = source.has_code("eos_token+' '") ? " " : "",
      .trim_answer = source.has_code("|trim+eos_token"),
      .system_last = source.has_code("loop.lastandsystem_message") || source.has_code("[-1])andsystem_message")};
  if (replace_all(format.open + format.close, " ", "") != "[INST][/INST]") return std::nullopt;
  return format;
}

/// A marker that a format does not have means a relative of it, which would get a subtly wrong prompt.
inline std::optional<BuiltInFormat> format_of(const ChatTemplate& source) {
  if (source.has_string("<|im_start|>") && source.has_string("<|im_end|>")) return as_chatml(source);
  if (source.has_string("<|start_header_id|>")) return as_llama3(source);
  if (source.has_string("[INST]") && source.has_code("eos_token")) return as_mistral(source);
  if (!source.has_only_markers({"<|system|>", "<|user|>", "<|assistant|>", "<|observation|>"})) return std::nullopt;
  if (source.has_string("[gMASK]<sop>") && !source.has_string("<think>")) return Glm4{};
  if (source.has_code("'<|user|>\n'+message['content']+eos_token") && !source.has_code("bos_token")) return Zephyr{};
  return std::nullopt;
}

/// For a checkpoint that has no template.
inline std::optional<BuiltInFormat> format_of(const Vocabulary& vocabulary) {
  const auto has = [&](std::initializer_list<std::string_view> tokens) {
    return std::all_of(tokens.begin(), tokens.end(),
                       [&](auto token) { return vocabulary.find_added(token).has_value(); });
  };
  if (has({"<|im_start|>", "<|im_end|>"})) return ChatMl{};
  if (has({"<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"})) return Llama3{};
  if (has({"[gMASK]", "<sop>", "<|user|>", "<|assistant|>"})) return Glm4{};
  if (has({"[INST]", "[/INST]"})) return Mistral{};
  return std::nullopt;
}

}  // namespace lamina::text::detail
