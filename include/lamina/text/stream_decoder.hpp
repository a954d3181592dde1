#pragma once

#include <string>
#include <utility>

#include <lamina/core/types.hpp>
#include <lamina/text/detail/decode_state.hpp>
#include <lamina/text/tokenizer.hpp>

namespace lamina::text {

/// Decodes ids as they arrive. Each piece is whole UTF-8 characters, and the pieces joined equal Tokenizer::decode.
class StreamDecoder {
 public:
  /// Stands at the start of a text.
  explicit StreamDecoder(Tokenizer tokenizer, const DecodeOptions& options = {})
      : tokenizer_(std::move(tokenizer)), options_(options) {}

  /// The text that `id` completes, which may be none.
  std::string push(TokenId id);

  /// U+FFFD if the ids ended inside a character, and otherwise nothing. The decoder then starts a new text.
  std::string finish();

 private:
  Tokenizer tokenizer_;
  DecodeOptions options_;
  detail::DecodeState state_;
};

}  // namespace lamina::text

#ifndef LAMINA_COMPILED
#include <lamina/text/stream_decoder.ipp>
#endif
