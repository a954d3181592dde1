#pragma once

#include <lamina/pipelines/listen_family.hpp>
#include <lamina/pipelines/speechllm/detail/listener.hpp>
#include <lamina/pipelines/wav2vec2/detail/listener.hpp>
#include <lamina/pipelines/whisper/detail/listener.hpp>

namespace lamina {

/// The stock families that listen, on a backend: wav2vec2 and wavlm under a CTC head, speechllm, and whisper.
template <class B>
Families listen_families() {
  static_assert(Backend<B>);
  Families families{detail::ctc_family<B, Wav2Vec2<B>>(), detail::ctc_family<B, WavLm<B>>(),
                    detail::speechllm_family(detail::load_describer<B>)};
  if constexpr (Supports<B, op::Positions>) families.add(detail::whisper::family(detail::whisper::load_network<B>));
  return families;
}

}  // namespace lamina

#ifdef LAMINA_COMPILED
#include <lamina/backends/cpu.hpp>
extern template lamina::Families lamina::listen_families<lamina::Cpu>();
#endif
