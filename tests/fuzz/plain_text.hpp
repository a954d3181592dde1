#pragma once

#include <cstdlib>
#include <string>
#include <string_view>

#include <lamina/core/printable.hpp>
#include <lamina/pipelines/plain_text.hpp>

namespace lamina::test {

/// The input is piped text, or what a message quotes.
inline void fuzz_plain_text(std::string_view input) {
  const std::string shown = printable(input);
  if (shown.find('\x1B') != std::string::npos || printable(shown) != shown) std::abort();
  if (decoded_text(input).find('\r') != std::string::npos) std::abort();
  plain_text(input);
}

}  // namespace lamina::test
