#pragma once

#include <lamina/core/detail/linkage.hpp>
#include <lamina/text/detail/pipeline.hpp>
#include <lamina/text/stream_decoder.hpp>

namespace lamina::text {

LAMINA_BODY std::string StreamDecoder::push(TokenId id) {
  std::string text;
  state_.keeps_spaces = !options_.clean_up_spaces;
  tokenizer_.pipeline_->decode(state_, id, options_.skip_special_tokens, text);
  return text;
}

LAMINA_BODY std::string StreamDecoder::finish() { return tokenizer_.pipeline_->detokenizer.finish(state_); }

}  // namespace lamina::text
