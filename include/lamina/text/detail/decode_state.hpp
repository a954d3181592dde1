#pragma once

#include <string>

#include <lamina/core/types.hpp>

namespace lamina::text::detail {

/// How far the decoding of one text has come.
struct DecodeState {
  std::string pending;        ///< The bytes of a character that is not whole yet.
  std::string held;           ///< Text whose spaces the next tokens may yet clean up.
  bool started = false;       ///< Whether a token has been seen.
  bool keeps_spaces = false;  ///< Whether the caller has turned the clean-up off.
  Index stripped = 0;         ///< How many leading marks the decoder's Strip step has removed.
};

}  // namespace lamina::text::detail
