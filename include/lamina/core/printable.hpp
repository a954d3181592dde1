#pragma once

#include <string>
#include <string_view>

#include <lamina/core/detail/utf8_char.hpp>

namespace lamina {

/// `text` as a terminal can show it without obeying it. Each byte of a control character or of bad UTF-8 becomes
/// `\xNN`. Tabs and line ends stay. The messages of errors and notices have been through this; a model's text has not.
[[gnu::noinline]] inline std::string printable(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string shown;
  while (!text.empty()) {
    const auto [kind, size, code] = detail::first_char(text);
    const bool layout = code == '\t' || code == '\n' || text.starts_with("\r\n");
    const bool control = (code < ' ' && !layout) || (code >= 0x7F && code < 0xA0);
    for (const unsigned char byte : text.substr(0, size)) {
      if (control || kind != detail::Utf8Char::Kind::whole) {
        shown += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
      } else {
        shown += static_cast<char>(byte);
      }
    }
    text.remove_prefix(size);
  }
  return shown;
}

}  // namespace lamina
