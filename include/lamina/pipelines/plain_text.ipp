#pragma once

#include <lamina/core/detail/json.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/core/detail/strings.hpp>
#include <lamina/pipelines/plain_text.hpp>

namespace lamina {

LAMINA_BODY std::string decoded_text(std::string_view bytes, std::string_view what) {
  constexpr std::string_view mark = "\uFEFF";
  std::string decoded = detail::decode_text(bytes);
  detail::require_utf8(decoded, what);
  if (decoded.find('\0') != std::string::npos)
    throw InputError(what, " is not plain text in UTF-8 or UTF-16: it contains the control character 0");
  if (decoded.starts_with(mark)) decoded.erase(0, mark.size());
  return detail::replace_all(detail::replace_all(decoded, "\r\n", "\n"), "\r", "\n");
}

LAMINA_BODY std::string plain_text(std::string_view bytes, std::string_view what) {
  using detail::replace_all;
  std::string typed;
  for (const char byte : replace_all(replace_all(decoded_text(bytes, what), "\uFEFF", ""), "\u00A0", " ")) {
    const auto code = static_cast<unsigned char>(byte);
    if (code < ' ' && !detail::is_python_space(code)) {
      throw InputError(what, " is not plain text: it contains the control character ", int{code});
    }
    if (byte == '\n') typed.erase(typed.find_last_not_of(" \t") + 1);
    typed += byte;
  }
  return typed;
}

}  // namespace lamina
