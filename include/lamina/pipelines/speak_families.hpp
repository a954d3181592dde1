#pragma once

#include <lamina/pipelines/maya3/detail/speaker.hpp>
#include <lamina/pipelines/speak_family.hpp>

namespace lamina {

/// The stock text-to-speech family on a backend: maya3.
template <class B>
Families speak_families() {
  static_assert(Backend<B>);
  return {detail::tts::maya3_family(detail::tts::load_synthesizer<B>, detail::tts::encode_speaker<B>)};
}

}  // namespace lamina

#ifdef LAMINA_COMPILED
#include <lamina/backends/cpu.hpp>
extern template lamina::Families lamina::speak_families<lamina::Cpu>();
#endif
