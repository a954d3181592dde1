#pragma once

#include <string>
#include <vector>

#include <lamina/checkpoint/detail/saved_keys.hpp>
#include <lamina/core/detail/linkage.hpp>
#include <lamina/pipelines/wav2vec2/detail/listener.hpp>

namespace lamina::detail {

LAMINA_BODY bool has_ctc_head(const std::filesystem::path& folder, const WeightSource& source) {
  const auto names = ConfigFile::read(folder / "config.json").list<std::string>("architectures");
  return saved_key::is_held(source.tensors, "lm_head.weight") || (!names.empty() && names.front().ends_with("ForCTC"));
}

LAMINA_BODY TranscriberOptions ctc_windows(const std::filesystem::path& folder, const ListenOptions& listen) {
  refuse_describing(listen, "a CTC model");
  refuse_language_and_timestamps(listen, "a CTC model");
  if (!has_ctc_head(folder, open_checkpoint(folder))) {
    throw InputError(folder, ": this encoder has no CTC head, so it gives no text; `forward` writes its hidden states");
  }
  const double window = listen.window_seconds.value_or(TranscriberOptions{}.window_seconds);
  return {window, window / 5};
}

}  // namespace lamina::detail
