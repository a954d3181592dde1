#pragma once

#include <vector>

#include <lamina/core/detail/linkage.hpp>
#include <lamina/pipelines/moshi/detail/tools.hpp>

namespace lamina::detail {

LAMINA_BODY MoshiInputs::MoshiInputs(const MoshiConfig& config, const ForwardRequest& request)
    : user(frames_in(request, "user_codes")) {
  const Shape shape = request.shape("user_codes", 2);
  if (shape[0] != config.codebooks) {
    throw InputError(request.inputs_path, ": user_codes is ", describe(shape), "; expected ", config.codebooks,
                     " codebooks");
  }
  if (!request.has("text_ids") && !request.has("audio_codes")) return;
  if (request.shape("text_ids", 1)[0] != shape[1] || request.shape("audio_codes", 2) != shape) {
    throw InputError(request.inputs_path, ": text_ids, audio_codes and user_codes must have the same frames");
  }
  const std::vector<TokenId> text = request.ids("text_ids", 1);
  std::vector<TokenId> own = frames_in(request, "audio_codes");
  const auto feed = [&](const std::vector<TokenId>& stream, Index at, Index entries) {
    if (at >= 0) check_id(stream[at], entries);
    forced.push_back(at >= 0 ? stream[at] : static_cast<TokenId>(entries));
  };
  for (Index step = 0; step <= shape[1]; ++step) {
    feed(text, step - 1, config.vocab_size);
    for (const std::vector<TokenId>* codes : {&own, &user}) {
      for (Index codebook = 0; codebook < config.codebooks; ++codebook) {
        feed(*codes, (step - (codebook == 0 ? 1 : 2)) * config.codebooks + codebook, config.audio_vocab_size);
      }
    }
  }
}

}  // namespace lamina::detail
