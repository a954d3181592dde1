#pragma once

#include <lamina/pipelines/listen_families.hpp>
#include <lamina/pipelines/speechllm/detail/tools.hpp>
#include <lamina/pipelines/tools.hpp>
#include <lamina/pipelines/wav2vec2/detail/tools.hpp>
#include <lamina/pipelines/whisper/detail/tools.hpp>

namespace lamina::tools {

/// lamina::listen_families(), with the tools of tools.hpp. These also take an encoder that has no CTC head.
template <class B>
Families listen_families() {
  Families families{
      detail::ctc_family<B, Wav2Vec2<B>>().add(detail::encoder_tools<B, Wav2Vec2<B>>("wav2vec2-base", {})),
      detail::ctc_family<B, WavLm<B>>().add(
          detail::encoder_tools<B, WavLm<B>>("wavlm-large", detail::speech_encoder_config({}))),
      detail::speechllm_family(detail::load_describer<B>).add(detail::speechllm_tools<B>())};
  if constexpr (Supports<B, op::Positions>) {
    families.add(detail::whisper::family(detail::whisper::load_network<B>).add(detail::whisper::tools_job<B>()));
  }
  return families;
}

}  // namespace lamina::tools

#ifdef LAMINA_COMPILED
extern template lamina::Families lamina::tools::listen_families<lamina::Cpu>();
#endif
